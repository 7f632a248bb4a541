"""What answers a program in the sandbox on its loopback: the run's model, and the task's tools."""
