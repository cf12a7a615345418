"""Guards on prompts and replies. They lower risk, and no promise rests on them."""
