"""Install a preset's packages on the host, once, in a folder that sandboxes mount."""

import fcntl
import os
import platform
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from harness import UsageError, keys
from harness.messages import one_line, say
from harness.paths import cache_dir

_SECONDS = 1800
_GLIBC = ("manylinux_2_28", "manylinux_2_17", "manylinux2014")


def folder(name: str) -> Path:
    """The folder of this name in $HARNESS_AGENTS, or in the cache. It is made if it is absent."""
    path = Path(os.environ.get("HARNESS_AGENTS") or cache_dir() / "agents").expanduser() / name
    try:
        if not path.is_dir():
            path.mkdir(parents=True, exist_ok=True)
            path.chmod(0o755)
    except OSError as error:
        raise UsageError(f"Cannot make {path} ({error.strerror}): set HARNESS_AGENTS.") from None
    return path.resolve()


def install(pins: Sequence[str], target: Path, python: str = "3.11") -> None:
    """Unpack these wheels, and no others, into `target`, unless that exists. They are the ones for
    Linux and that `python`. None of their code runs on the host. Raises UsageError."""
    if target.is_dir():
        return
    top = target.parent.parent  # which no sandbox sees
    try:
        with open(top / f"{target.parent.name}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if target.is_dir():
                return
            say(f"Installing {pins[0]} into {target.parent}, once.")
            with tempfile.TemporaryDirectory(prefix=".partial-", dir=top) as scratch:
                _pip(pins, Path(scratch, "files"), python)
                Path(scratch, "files").rename(target)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise UsageError(one_line(f"Cannot install {pins[0]}: {error}")) from None


def _pip(pins: Sequence[str], target: Path, python: str) -> None:
    machine = platform.machine().replace("arm64", "aarch64")
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    command += ["--no-deps", "--only-binary=:all:", f"--python-version={python}"]
    command += [*(f"--platform={tag}_{machine}" for tag in _GLIBC), f"--target={target}", *pins]
    # With this umask the agent's user can read the files, whatever the user's own is.
    done = subprocess.run(command, capture_output=True, text=True, timeout=_SECONDS, umask=0o022)
    if done.returncode:
        raise OSError(keys.scrub(done.stderr.strip()[-600:], {}))
