"""Skip a test that this machine cannot run, and wait for what takes a moment."""

import importlib.util
import os
import time

import pytest

import harness
from harness import sandbox

# For a test that takes `kind` or `start`, when the sandbox is not its point.
one_sandbox = pytest.mark.parametrize("kind", ["embedded"], indirect=True)


def absent(reason):
    """Skip on a user's machine. CI has everything, so there it is a failure."""
    if os.environ.get("HARNESS_TEST_EVERYTHING"):
        pytest.fail(reason)
    pytest.skip(reason)


def needs(library):
    """For the extras, which `make test` does not install."""
    if not importlib.util.find_spec(library):
        absent(f"{library} is not installed: make test-everything")


def available(name):
    try:
        return sandbox.backend(name)
    except harness.SandboxError as error:
        absent(str(error))


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result
