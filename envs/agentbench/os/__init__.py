"""AgentBench's operating-system tasks."""

from harness import Environment

from ..suite import SUITES
from .tasks import DATASET, load

environment = Environment(
    load=load,
    splits=("dev", "test", "train"),
    default=("dev", "test"),
    suites=SUITES,
    dataset=DATASET,
)
