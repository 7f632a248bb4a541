"""What a task is, and how tasks are found, hashed and sent to a sandbox."""
