"""The sandbox that is made of Linux namespaces, with no daemon."""
