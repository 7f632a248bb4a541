"""AgentBench's Mind2Web. The user supplies the pages; the split `demo` is our own."""

from harness import Environment

from ..suite import SUITES
from .tasks import load

environment = Environment(load=load, splits=("demo", "dev", "test"), suites=SUITES)
