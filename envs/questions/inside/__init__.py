"""The grader and its verifiers, which run in the sandbox."""
