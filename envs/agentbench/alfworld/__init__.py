"""AgentBench's house-holding tasks, played by the `alfworld` package."""

from harness import Environment

from ..suite import SUITES
from .tasks import load

environment = Environment(
    load=load, splits=("dev", "test"), suites=SUITES, dataset="agentbench/alfworld"
)
