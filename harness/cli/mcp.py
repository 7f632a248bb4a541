"""`harness mcp`."""
