"""With no chat model, what a message takes from the turns before it."""
