"""How people sign in: with a password, or at the company's provider."""
