"""How far the chosen readings explain the words of a message."""
