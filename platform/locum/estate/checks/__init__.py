"""What must hold of an estate before it runs."""
