"""A shop whose customers look after their own orders."""
