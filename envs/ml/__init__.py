"""Build a data set of Materials Project energies, and train a model that predicts hidden ones."""

from harness import Environment

from .energies import DATASET
from .tasks import load

environment = Environment(load=load, splits=("train", "test"), default=("test",), dataset=DATASET)
