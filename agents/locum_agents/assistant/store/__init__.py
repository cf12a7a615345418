"""Threads, their turns, and what they remember and wait for."""
