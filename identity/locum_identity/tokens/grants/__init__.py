"""The grants of the token endpoint, one to a file."""
