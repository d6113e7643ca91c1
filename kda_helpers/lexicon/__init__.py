"""Multilingual lookup of questionnaire wording. The word lists are TOML files in `languages/`."""
