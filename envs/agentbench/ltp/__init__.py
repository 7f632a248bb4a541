"""AgentBench's lateral thinking puzzles."""

from harness import Environment

from ..suite import SUITES
from .tasks import DATASET, load

environment = Environment(load=load, splits=("dev", "test"), suites=SUITES, dataset=DATASET)
