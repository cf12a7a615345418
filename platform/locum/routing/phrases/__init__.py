"""How people speak of what a read yields, and where a message does so."""
