"""Runs the notebooks and publishes the report."""
