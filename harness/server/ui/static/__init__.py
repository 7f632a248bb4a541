"""What the pages load. Nothing comes from another host."""
