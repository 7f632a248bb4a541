"""Trajectories for trainers: exports of stored runs, and live rollouts."""

from harness.training.art import ArtRollouts, load_art
from harness.training.saving import save_run
from harness.training.trl import TrlRollouts

__all__ = ["ArtRollouts", "TrlRollouts", "load_art", "save_run"]
