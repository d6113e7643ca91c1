"""Convert findings to renderer-independent blocks. All of the report's wording is in this package."""
