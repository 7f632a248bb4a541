"""`harness view`."""
