"""`locum import`: from what a company already has to entries of `locum.yaml`."""
