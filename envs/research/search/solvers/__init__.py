"""The textbook method and our tuned one. Each sees only the files that an agent sees."""
