"""What an image is made from. Needs no engine, so the embedded sandbox can name an image too."""

import functools
import hashlib
import importlib.resources
import re
from dataclasses import dataclass
from pathlib import Path

from harness.errors import UsageError
from harness.messages import suggest

DEBIAN = "debian:12.11-slim"
MAX_CONTEXT_BYTES = 256 << 20
# Not even `COPY . .` may carry a question's answers into its image.
_NEVER_SENT = re.compile(
    r"question\.ya?ml|(solution|wrong([_-]\w+)?)\.sh|check\.py|expected\..*|(notes|source)\.md"
    r"|dockerfile|needs\.txt",
    re.IGNORECASE,
)
# Built from another image's files. As a BASE, each change to those would repeat every step.
_FILES_OF = {"simulation": "vasp"}


@dataclass(frozen=True)
class Recipe:
    name: str
    origin: str  # how a message names it
    dockerfile: str
    files: dict[str, tuple[bytes, int]]  # the build context: {path: (contents, mode)}
    parent: "Recipe | None" = None  # its BASE; Debian if there is none

    @functools.cached_property
    def tag(self) -> str:
        parts = (self.parent.tag if self.parent else DEBIAN, self.dockerfile)
        digest = hashlib.sha256(repr(parts).encode())
        for path, (data, mode) in sorted(self.files.items()):
            digest.update(repr((path, mode, len(data))).encode() + data)
        return f"mat-harness/{self.name}:{digest.hexdigest()[:16]}"


def _folder() -> Path:
    return Path(str(importlib.resources.files("harness.images")))


def names() -> list[str]:
    return sorted(path.parent.name for path in _folder().glob("*/needs.txt"))


def _dockerfile(name: str) -> str:
    """An image's own; or else Python, its requirements and its further steps, as layers that
    such images share."""
    if (own := _folder() / name / "Dockerfile").exists():
        return own.read_text()
    parts = [_folder() / "python.dockerfile"]
    if (_folder() / _FILES_OF.get(name, name) / "requirements.txt").exists():
        parts.append(_folder() / "requirements.dockerfile")
    parts += (_folder() / name).glob("steps.dockerfile")
    return "\n".join(part.read_text() for part in parts)


def host_needs(name: str) -> tuple[str, ...]:
    """What the host must have to stand in for one of our images."""
    return tuple((_folder() / name / "needs.txt").read_text().split())


def host_environment(name: str) -> dict[str, str]:
    """What the image's Dockerfile sets for the simulation codes."""
    text = _dockerfile(name)
    return dict(re.findall(r"\b((?:ESPRESSO|LAMMPS|OMPI|HWLOC)_\w+)=(\S+)", text))


def startup_folder(name: str) -> Path | None:
    """Python code that the image puts on PYTHONPATH, and so must a host that stands in for it."""
    folder = _folder() / _FILES_OF.get(name, name) / "startup"
    return folder if folder.is_dir() else None


@functools.cache
def about(name: str) -> str:
    """What an agent is told of the programs in one of our images."""
    path = _folder() / name / "about.txt"
    return " ".join(path.read_text().split()) if name in names() and path.exists() else ""


def check_name(name: str) -> None:
    if name not in names() and not re.fullmatch(r"[\w.-]+[:/][\w./:@-]+", name):
        raise UsageError(
            f"Unknown image {name!r}: choose from {', '.join(names())}, or give a Docker reference "
            f"with its tag.{suggest(name, names())}"
        )


def recipe(name: str, dockerfile: Path | None = None) -> Recipe:
    """One of our images or a Docker reference, or a Dockerfile that has that as its BASE."""
    check_name(name)
    if dockerfile:
        parent = recipe(name)
        files = _context(dockerfile.parent, ours=False)
        return Recipe("custom", str(dockerfile), dockerfile.read_text("utf-8-sig"), files, parent)
    if name in names():
        files = _context(_folder() / _FILES_OF.get(name, name), ours=True)
        return Recipe(name, str(_folder() / name), _dockerfile(name), files)
    return Recipe("custom", name, f"FROM {name}\n", {})


def _context(folder: Path, ours: bool) -> dict[str, tuple[bytes, int]]:
    paths = [
        path
        for path in folder.rglob("*")
        if path.is_file()
        and not path.is_symlink()
        and not _NEVER_SENT.fullmatch(path.name)
        and not (ours and path.name in ("about.txt", "steps.dockerfile"))
        and "__pycache__" not in path.parts
    ]
    if sum(path.stat().st_size for path in paths) > MAX_CONTEXT_BYTES:
        raise UsageError(f"{folder} holds over {MAX_CONTEXT_BYTES >> 20} MiB, too much to build.")
    return {
        str(path.relative_to(folder)): (
            path.read_bytes(),
            0o755 if path.stat().st_mode & 0o100 else 0o644,
        )
        for path in paths
    }
