"""Plans of several steps with no chat model, from the kinds and phrases that skills declare."""
