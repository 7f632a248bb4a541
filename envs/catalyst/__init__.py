"""Build crystals, slabs and adsorbates, and rank adsorption sites by a model's energies."""

from harness import Environment

from .tasks import load

environment = Environment(
    load=load, splits=("single", "chained", "train", "test"), default=("single", "chained")
)
