"""An agent's calls to the LLM endpoint, as the user of a turn."""
