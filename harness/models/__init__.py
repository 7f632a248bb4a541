"""A language model whose every call is recorded, and the providers that answer it."""
