"""`harness serve`."""
