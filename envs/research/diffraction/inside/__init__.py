"""The libraries, their beamline and their grader."""
