"""The assistant's doors: its own HTTP API, and A2A."""
