"""Each person's own account at an outside system."""
