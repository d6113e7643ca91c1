"""Study settings, and the study file."""
