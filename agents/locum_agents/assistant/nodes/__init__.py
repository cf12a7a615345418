"""The nodes of the graph, one to a file."""
