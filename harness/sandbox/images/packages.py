"""The PyPI and Debian packages that a task adds to its image."""

import importlib.metadata
import re
import shlex
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass

from harness.errors import UsageError

_DEBIAN_NAME = r"[a-z0-9][a-z0-9+.-]+(=[\w.+:~-]+)?"
_APT = (
    "apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "
    "{} && apt-get clean && rm -rf /var/lib/apt/lists/*"
)
# The variable, unlike its flag, does no harm to a pip that is too old to know it.
_PIP = "PIP_BREAK_SYSTEM_PACKAGES=1 python3 -m pip install --no-cache-dir {}"


@dataclass(frozen=True)
class Packages:
    """Sorted, so that tasks which name the same ones share an image. Make one with `checked`."""

    pip: tuple[str, ...] = ()
    apt: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.pip or self.apt)

    def __str__(self) -> str:
        return ", ".join((*self.pip, *self.apt))

    def dockerfile(self) -> str:
        """The steps that install them on top of BASE."""
        steps = ["ARG BASE", "FROM ${BASE}", "USER root"]
        if self.apt:
            steps.append(f"RUN {apt_install(self.apt)}")
        if self.pip:
            steps.append(f"RUN python3 -m pip --version || ({apt_install(['python3-pip'])})")
            steps.append("RUN " + _PIP.format(shlex.join(self.pip)))
        return "\n".join(steps) + "\n"

    def missing_here(self) -> list[str]:
        """Those that this machine lacks, which matters where it stands in for the image."""
        lacking = [one for one in self.pip if not _has_distribution(one)]
        return lacking + [one for one in self.apt if not _has_debian_package(one)]


NONE = Packages()


def apt_install(names: Sequence[str]) -> str:
    """The shell command that installs Debian's packages in a build."""
    return _APT.format(shlex.join(names))


def checked(pip: Sequence[str], apt: Sequence[str]) -> Packages:
    """Raises UsageError for anything but a package's name and version, such as an option."""
    if not (pip or apt):
        return NONE
    from packaging.requirements import InvalidRequirement, Requirement

    for name in pip:
        try:
            if not (isinstance(name, str) and name.isprintable()) or Requirement(name).url:
                raise InvalidRequirement
        except InvalidRequirement:
            raise UsageError(
                f"pip: {name!r} is not a package's name, as in 'numpy' or 'numpy==2.4.6'."
            ) from None
    for name in apt:
        if not (isinstance(name, str) and re.fullmatch(_DEBIAN_NAME, name)):
            raise UsageError(f"apt: {name!r} is not a package's name, as in 'jq' or 'jq=1.6-2.1'.")
    return Packages(tuple(sorted(set(pip))), tuple(sorted(set(apt))))


def _has_distribution(text: str) -> bool:
    from packaging.requirements import Requirement

    wanted = Requirement(text)
    if wanted.marker and not wanted.marker.evaluate():
        return True
    try:
        return wanted.specifier.contains(importlib.metadata.version(wanted.name), prereleases=True)
    except importlib.metadata.PackageNotFoundError:
        return False


def _has_debian_package(text: str) -> bool:
    name, _, version = text.partition("=")
    query = ["dpkg-query", "--show", "--showformat=${db:Status-Status} ${Version}\n", name]
    try:
        text = subprocess.run(query, capture_output=True, text=True, timeout=30).stdout
    except (OSError, subprocess.TimeoutExpired):
        return False
    found = (line.partition(" ") for line in text.splitlines())
    return any(state == "installed" and version in ("", own) for state, _, own in found)
