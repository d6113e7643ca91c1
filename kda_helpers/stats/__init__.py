"""Numerical routines on NumPy arrays, independent of file formats and study settings."""
