"""Measure an estate: its routing alone, or whole conversations."""
