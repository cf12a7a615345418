"""The token endpoint: its server, grants, policy and keys."""
