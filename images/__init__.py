"""One folder for each image: its Dockerfile, and what a host needs to stand in for it."""
