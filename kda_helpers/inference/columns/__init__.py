"""Infers each column's type, scale and missing codes."""
