"""`harness verify`: the gate that a task must pass before its score can serve as a reward."""
