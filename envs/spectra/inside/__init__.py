"""What runs in the sandboxes. RDKit is imported only where it is used: the host has none."""
