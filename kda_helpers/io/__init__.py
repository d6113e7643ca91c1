"""Readers that turn a file into a RawTable of cells, names and metadata. They do not interpret answers."""
