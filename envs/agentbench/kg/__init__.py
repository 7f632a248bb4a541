"""AgentBench's knowledge-graph tasks."""

from harness import Environment

from ..suite import SUITES
from .ontology import DATASET
from .tasks import load

environment = Environment(load=load, splits=("dev", "test"), suites=SUITES, dataset=DATASET)
