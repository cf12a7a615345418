"""Balances and credit limits."""
