"""The web pages, and the OpenAI-compatible API. It keeps people's tokens on its own side."""
