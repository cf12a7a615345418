"""Carry a plan out, wave by wave."""
