"""The HTTP APIs, MCP and the web pages, over the same core and store."""
