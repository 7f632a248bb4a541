"""What runs in a written task's container. It uses only the standard library."""
