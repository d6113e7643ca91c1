"""Descriptive statistics that need no model."""
