"""Skills that reason: a LangGraph graph, with the tools that its skill lists and no others."""
