"""Where the harness keeps things on the host."""

import os
from pathlib import Path

import platformdirs


def cache_dir() -> Path:
    return Path(os.environ.get("HARNESS_CACHE") or platformdirs.user_cache_dir("mat-harness"))


def data_dir() -> Path:
    return Path(os.environ.get("HARNESS_DATA") or cache_dir() / "data").expanduser().absolute()
