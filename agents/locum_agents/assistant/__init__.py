"""The assistant: one graph in front of every specialist. It holds no domain scope and knows no domain."""
