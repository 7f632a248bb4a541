"""AgentBench's operating-system tasks."""

from harness import Environment

from .tasks import load

environment = Environment(
    load=load, splits=("dev", "test", "train"), default=("dev", "test"), dataset="agentbench"
)
