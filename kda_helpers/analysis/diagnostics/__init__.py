"""Checks on the data and the models."""
