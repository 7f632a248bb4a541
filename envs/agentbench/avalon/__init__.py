"""AgentBench's Avalon. It came after the paper, and has no weight in the overall score."""

from harness import Environment

from .tasks import load

environment = Environment(
    load=load, splits=("dev",), suites={"agentbench:dev": "dev"}, dataset="agentbench/avalon"
)
