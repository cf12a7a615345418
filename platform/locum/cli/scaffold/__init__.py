"""`locum new`, and the files that it writes."""
