"""Infers a codebook from a raw table: column types, scales, missing codes and roles."""
