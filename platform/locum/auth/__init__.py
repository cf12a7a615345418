"""Verify a token, exchange one, and hold the tokens of one turn."""
