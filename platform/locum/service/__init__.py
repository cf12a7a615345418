"""What every server shares: storage, HTTP pools, health and telemetry."""
