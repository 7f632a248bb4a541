"""What the graders of several environments share."""
