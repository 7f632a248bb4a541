"""Write our tasks in Harbor's format. docs/reference/convert.md says what carries over."""
