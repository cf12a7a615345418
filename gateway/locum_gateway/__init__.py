"""The LLM endpoint: the one road from agents to models."""
