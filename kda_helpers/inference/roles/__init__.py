"""Infers each column's role in the analysis."""
