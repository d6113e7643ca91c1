"""Builders of the tables and charts that several sections share."""
