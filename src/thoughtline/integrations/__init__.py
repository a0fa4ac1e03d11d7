"""Hand a tool to MCP or to an agent framework. Each module needs its own extra."""
