"""The grader of reports, which runs in the sandbox."""
