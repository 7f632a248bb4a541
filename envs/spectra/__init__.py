"""Identify a hidden molecule from its NMR, infrared and mass spectra."""

from harness import Environment

from .records import DATASET
from .tasks import load

environment = Environment(
    load=load,
    splits=("level1", "level2", "subtasks1", "subtasks2", "train"),
    default=("level1", "level2"),
    dataset=DATASET,
)
