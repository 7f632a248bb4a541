"""Tune a simulated atomic force microscope over real scans, and measure what it records."""

from harness import Environment

from .tasks import load

environment = Environment(load=load, splits=("train", "test"), default=("test",))
