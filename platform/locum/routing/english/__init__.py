"""Every word list and pattern of English, and the rules that read a message by them."""
