"""AgentBench's digital card game, Aquawar."""

from harness import Environment

from ..suite import SUITES
from .tasks import load

environment = Environment(load=load, splits=("dev", "test"), suites=SUITES)
