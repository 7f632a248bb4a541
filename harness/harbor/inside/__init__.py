"""What runs in a Harbor task's sandbox. It uses the standard library alone."""
