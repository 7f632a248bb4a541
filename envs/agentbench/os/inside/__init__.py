"""The grader, which runs in the sandbox."""
