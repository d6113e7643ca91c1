"""The value types that the layers exchange, and their serialized forms."""
