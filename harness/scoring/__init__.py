"""From a finished episode to a score."""
