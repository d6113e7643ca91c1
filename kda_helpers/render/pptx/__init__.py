"""Renders the PowerPoint deck."""
