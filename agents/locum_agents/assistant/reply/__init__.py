"""From the answers to what the user is told."""
