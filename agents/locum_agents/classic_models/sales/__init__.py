"""Orders: what they hold and where they stand."""
