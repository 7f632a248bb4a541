"""Read a final answer. This runs in any image, so it needs only the standard library."""
