"""The tools and the grader, which run in the sandbox."""
