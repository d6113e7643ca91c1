"""Questions that are asked of a sample and its results."""
