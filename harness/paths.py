"""Where the harness keeps things on the host."""

import os
from pathlib import Path

import platformdirs


def cache_dir() -> Path:
    """$HARNESS_CACHE, or the user's cache folder. It may not exist yet."""
    return Path(os.environ.get("HARNESS_CACHE") or platformdirs.user_cache_dir("mat-harness"))


def data_dir() -> Path:
    """$HARNESS_DATA, or `data` in the cache, as an absolute path."""
    return Path(os.environ.get("HARNESS_DATA") or cache_dir() / "data").expanduser().absolute()
