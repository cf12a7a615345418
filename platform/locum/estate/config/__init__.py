"""What `locum.yaml` holds."""
