"""A turn from its start to its stored result."""
