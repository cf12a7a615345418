"""Write a specialist: typed skills that return decisions."""
