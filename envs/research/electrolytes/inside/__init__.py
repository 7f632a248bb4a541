"""The electrolytes, their laboratory and their grader."""
