"""Build a data set of simulated formation energies, and train a model that predicts hidden ones."""

from harness import Environment

from .formulas import DATASET
from .tasks import load

environment = Environment(load=load, splits=("train", "test"), default=("test",), dataset=DATASET)
