"""What runs in the sandbox, beside the server."""
