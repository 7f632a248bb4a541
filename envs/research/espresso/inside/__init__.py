"""The structures, the reference calculation and the grader."""
