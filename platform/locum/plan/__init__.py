"""A plan, its checker and its schedule. Playbooks, the matcher and a chat model all write one. No I/O lives here."""
