"""The secret from which test instances are drawn.

The generators are public and seeds are small numbers. Without a secret, an agent that knows the
source could build each seed's world in turn, and stop at the one that matches its data.
"""

import contextlib
import os
import secrets
import tempfile
from pathlib import Path

import platformdirs

VARIABLE = "HARNESS_RESEARCH_SALT"


def folder() -> Path:
    """Where this user's salt is kept. Not in the cache, since stored runs need it to replay."""
    return platformdirs.user_config_path("mat-harness") / "research"


def read() -> str:
    """The variable's value, or else this user's salt, which is made on first use."""
    if given := os.environ.get(VARIABLE, "").strip():
        return given
    path = folder() / "salt"
    if not path.exists():
        folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=folder()) as file:
            file.write(secrets.token_hex(16))
            file.flush()
            with contextlib.suppress(FileExistsError):  # of two first uses at once, one wins
                os.link(file.name, path)
    if not (kept := path.read_text().strip()):
        raise OSError(f"{path} is empty")
    return kept
