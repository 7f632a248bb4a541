"""Sandbox images: what each is made from, and how it is built."""
