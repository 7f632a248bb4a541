"""The alloys, their calculator and their grader."""
