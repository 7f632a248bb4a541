"""The figures of docs/performance.md. A time is set against another from this same run."""

import argparse
import importlib
import os
import sys

from rows import Row

import harness

# By name: the module and the function that give the rows, and what they measure.
USUAL = {
    "long": ("long", "rows", "the store and the memory of a long episode, and of its images"),
    "in-flight": ("flight", "in_flight", "model calls under way with default settings"),
    "busy": ("flight", "busy", "256 episodes against a model that takes 4 s"),
    "call": ("flight", "call", "the CPU of a model call"),
    "input": ("flight", "big_input", "memory with 16 workers and a 50 MB input"),
    "episodes": ("speed", "episodes", "episodes a second, against the Docker SDK"),
    "startup": ("startup", "rows", "the CPU of an episode that pymatgen grades"),
    "matcher": ("genbench", "rows", "genbench's matcher"),
}
LONGER = {
    "rate-limit": ("flight", "rate_limit", "a provider that refuses calls past 16 at once"),
    "step": ("speed", "step", "one step"),
    "reset": ("speed", "reset", "a reset with a spare sandbox"),
    "grading": ("speed", "grading", "the wait for a pymatgen grader"),
    "smoke": ("speed", "smoke", "the smoke suite, with and without deferred imports"),
    "endurance": ("speed", "endurance", "time and memory after 5,000 episodes"),
}
OPTIONAL = {
    "ray": ("flight", "ray", "the driver's CPU, on the cluster at $RAY_ADDRESS"),
    "harbor": ("peers", "harbor", "episodes a second, against Harbor"),
    "inspect": ("peers", "inspect", "episodes a second, against Inspect AI"),
}
PARTS = USUAL | LONGER | OPTIONAL


def arguments() -> argparse.Namespace:
    groups = {"by default": USUAL, "also with --large": LONGER, "only by name": OPTIONAL}
    listed = (
        f"{title}:\n" + "".join(f"  {name:12}{about}\n" for name, (*_, about) in parts.items())
        for title, parts in groups.items()
    )
    plain = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(None, None, __doc__, "\n".join(listed), formatter_class=plain)
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--large", action="store_true", help="larger sizes, and more rounds")
    given = parser.parse_args()
    if unknown := set(given.parts) - PARTS.keys():
        parser.error(f"unknown part {min(unknown)}: choose from {', '.join(PARTS)}")
    return given


def main() -> int:
    """1 if a part could not be measured. A missed target is only reported."""
    given, code = arguments(), 0
    os.environ.setdefault("HARNESS_ROOT", "host")
    print("| Measure | Ours | Against | Ratio | Target |\n|---|---|---|---|---|", flush=True)
    for name in given.parts or (USUAL | LONGER if given.large else USUAL):
        module, function, _ = PARTS[name]
        try:
            for row in getattr(importlib.import_module(module), function)(given.large):
                print(Row(*row), flush=True)
        except (SystemExit, harness.HarnessError) as error:
            print(f"{name}: {error}", file=sys.stderr)
            code = 1
    return code


if __name__ == "__main__":
    sys.exit(main())
