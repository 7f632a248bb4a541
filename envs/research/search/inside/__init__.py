"""The particles, their potentials and their grader."""
