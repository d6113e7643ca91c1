"""The sentences of the advice chapters, computed from their findings."""
