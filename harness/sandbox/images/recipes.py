"""What an image is made from. Needs no engine, so the embedded sandbox can name an image too."""

import functools
import hashlib
import importlib.resources
import json
import platform
import re
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from harness.errors import UsageError
from harness.messages import suggest
from harness.sandbox.images.packages import NONE, Packages, apt_install

DEBIAN = "debian:12.11-slim"
MAX_CONTEXT_BYTES = 256 << 20
# Not even `COPY . .` may carry a question's answers into its image.
_NEVER_SENT = re.compile(
    r"question\.ya?ml|(solution|wrong([_-]\w+)?)\.sh|check\.py|expected\..*|(notes|source)\.md"
    r"|dockerfile|needs\.txt",
    re.IGNORECASE,
)
# Beside one of our images, these describe it, and are no part of what is built.
_DESCRIPTIONS = ("about.txt", "image.toml", "steps.dockerfile", "withhold.toml")


@dataclass(frozen=True)
class Settings:
    """The keys of an image's `image.toml`, which is optional. Paths start at the image's folder."""

    requirements: str = "requirements.txt"
    # Files and folders for /opt/startup, which is on PYTHONPATH. Its `bin` is on PATH.
    startup: list[str] = field(default_factory=list)
    environment: dict[str, str] = field(default_factory=dict)  # also on a host that stands in
    install: str = ""  # gives a host what needs.txt lists. With this, `harness doctor` checks that.
    uploads: bool = False  # whether a question that is uploaded to a server may use the image
    gpu: str = ""  # a Dockerfile on top of the image, with which its programs can use a GPU
    # Debian's packages for building the requirements that have wheels only for x86-64.
    compilers: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Foreign:
    """How one part of someone else's image is built. foreign.py describes the three."""

    part: Literal["plain", "adapter", "layer"]
    arguments: tuple[tuple[str, str], ...] = ()
    target: str | None = None
    seconds: float | None = None
    uses: "tuple[Recipe, ...]" = ()  # our images, which its Dockerfile names by their tags


@dataclass(frozen=True)
class Recipe:
    """All that goes into one image."""

    name: str
    origin: str  # how a message names it
    dockerfile: str
    files: dict[str, tuple[bytes, int]]  # the build context: {path: (contents, mode)}
    parent: "Recipe | None" = None  # its BASE; Debian if there is none
    foreign: Foreign | None = None

    @functools.cached_property
    def tag(self) -> str:
        """The image's name for Docker, which changes whenever anything in the recipe does."""
        parts = (self.parent.tag if self.parent else DEBIAN, self.dockerfile)
        digest = hashlib.sha256(repr(parts).encode())
        if self.foreign:
            digest.update(repr((self.foreign.arguments, self.foreign.target)).encode())
        for path, (data, mode) in sorted(self.files.items()):
            digest.update(repr((path, mode, len(data))).encode() + data)
        return f"mat-harness/{self.name}:{digest.hexdigest()[:16]}"


def folder(name: str = "") -> Path:
    """The folder of one of our images, or of them all."""
    return Path(str(importlib.resources.files("harness.images")), name)


def names() -> list[str]:
    """Our images, in alphabetical order."""
    return sorted(path.parent.name for path in folder().glob("*/needs.txt"))


def settings(name: str) -> Settings:
    """What the `image.toml` of one of our images says."""
    path = folder(name) / "image.toml"
    return Settings(**tomllib.loads(path.read_text()) if path.exists() else {})


def host_needs(name: str) -> tuple[str, ...]:
    """What the host must have to stand in for one of our images."""
    return tuple((folder(name) / "needs.txt").read_text().split())


def gpu_layer(name: str) -> Path | None:
    """The Dockerfile that lets this image use a GPU, if it is one of ours and has one."""
    path = settings(name).gpu if name in names() else ""
    return (folder(name) / path).resolve() if path else None


def startup(name: str) -> dict[str, Path]:
    """{name in /opt/startup: its source}, for one of our images or a host that stands in for it."""
    return {Path(path).name: (folder(name) / path).resolve() for path in settings(name).startup}


@functools.cache
def about(name: str) -> str:
    """What an agent is told of the programs in one of our images."""
    path = folder(name) / "about.txt"
    return " ".join(path.read_text().split()) if name in names() and path.exists() else ""


def check_name(name: str) -> None:
    """Raises UsageError unless this is one of our images or a Docker reference."""
    if name not in names() and not re.fullmatch(r"[\w.-]+[:/][\w./:@-]+", name):
        raise UsageError(
            f"Unknown image {name!r}: choose from {', '.join(names())}, or give a Docker reference "
            f"with its tag.{suggest(name, names())}"
        )


def recipe(name: str, dockerfile: Path | None = None, packages: Packages = NONE) -> Recipe:
    """One of our images or a Docker reference, or a Dockerfile that has that as its BASE.

    `packages` are installed on top of either.
    """
    check_name(name)
    if packages:
        base = recipe(name, dockerfile)
        return Recipe("packages", f"{name} with {packages}", packages.dockerfile(), {}, base)
    if dockerfile:
        files = _context(dockerfile.parent, _files_in(dockerfile.parent))
        text = dockerfile.read_text("utf-8-sig")
        return Recipe("custom", str(dockerfile), text, files, recipe(name))
    return _ours(name) if name in names() else Recipe("custom", name, f"FROM {name}\n", {})


def _ours(name: str) -> Recipe:
    """Without a Dockerfile of its own, it is put together from parts, whose layers images share."""
    home, stated = folder(name), settings(name)
    paths = {key: path for key, path in _files_in(home).items() if key not in _DESCRIPTIONS}
    parts = [folder() / "python.dockerfile"]
    if (requirements := home / stated.requirements).exists():
        paths["requirements.txt"] = requirements
        parts.append(folder() / "requirements.dockerfile")
    parts += home.glob("steps.dockerfile")
    if (home / "Dockerfile").exists():
        parts = [home / "Dockerfile"]
    if stated.startup:
        parts.append(folder() / "startup.dockerfile")
    for entry, source in startup(name).items():
        inner = _files_in(source) if source.is_dir() else {"": source}
        paths |= {str(Path("startup", entry, key)): path for key, path in inner.items()}
    steps = [part.read_text() for part in parts]
    if stated.compilers and platform.machine().lower() not in ("x86_64", "amd64"):
        steps.insert(1, f"RUN {apt_install(stated.compilers)}\n")
    if pairs := [f"{key}={json.dumps(value)}" for key, value in stated.environment.items()]:
        steps.append(f"ENV {' '.join(pairs)}\n")
    return Recipe(name, str(home), "\n".join(steps), _context(home, paths))


def _files_in(top: Path) -> dict[str, Path]:
    return {
        str(path.relative_to(top)): path
        for path in top.rglob("*")
        if path.is_file()
        and not path.is_symlink()
        and not _NEVER_SENT.fullmatch(path.name)
        and "__pycache__" not in path.parts
    }


def _context(top: Path, paths: dict[str, Path]) -> dict[str, tuple[bytes, int]]:
    if sum(path.stat().st_size for path in paths.values()) > MAX_CONTEXT_BYTES:
        raise UsageError(f"{top} holds over {MAX_CONTEXT_BYTES >> 20} MiB, too much to build.")
    return {
        key: (path.read_bytes(), 0o755 if path.stat().st_mode & 0o100 else 0o644)
        for key, path in paths.items()
    }
