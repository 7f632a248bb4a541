"""The metals, the calculator that labels their cells, and the grader of potentials."""
