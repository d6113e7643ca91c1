"""Rankings, recommended actions and predicted gains."""
