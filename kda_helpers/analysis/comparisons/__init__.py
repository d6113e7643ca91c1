"""Comparisons between groups, waves and outcomes."""
