"""AgentBench's WebShop. The user supplies the products; the split `demo` is our own."""

from harness import Environment

from ..suite import SUITES
from .tasks import load

environment = Environment(load=load, splits=("demo", "dev", "test"), suites=SUITES)
