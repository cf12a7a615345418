"""Write a tool server, and call one over MCP."""
