"""Materials campaigns: a goal, a budget that binds, and a score with no ceiling in reach."""

from harness import Environment

from .tasks import load

environment = Environment(load=load, splits=("train", "test"), default=("test",))
