"""The tasks of mat-harness as a `verifiers` environment: `vf-eval mat_tasks`."""

from harness.training.verifiers import Environment, Player, Tasks

__all__ = ["Environment", "Player", "Tasks"]
