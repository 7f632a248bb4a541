"""Images that someone else has defined: built as written, and then adapted for the guest."""

import os
import re
import shlex
import stat
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from harness.errors import UsageError
from harness.sandbox.images import recipes
from harness.sandbox.images.recipes import MAX_CONTEXT_BYTES, Recipe

HOME = "/opt/harness"  # of all that we add. An agent that changes anything there scores 0.
PYTHON = f"{HOME}/python"
AS_USER = f"{PYTHON} -I -S {HOME}/as-user"
VARIABLE = "HARNESS_BASE_IMAGES"

_REFERENCE = re.compile(r"(?im)^([ \t]*(?:FROM[ \t]+(?:--\S+[ \t]+)*|COPY[ \t].*?--from=))(\S+)")
_STAGE = re.compile(r"(?im)^[ \t]*FROM[ \t].*[ \t]AS[ \t]+(\S+)")
_OURS = "mat-harness/"


@dataclass(frozen=True)
class Source:
    """What a `COPY --source=NUMBER` copies from: files that all have one mode."""

    mode: int
    texts: tuple[tuple[str, str], ...] | None = None  # by name; None stands for the context


@dataclass(frozen=True, kw_only=True)
class Build:
    """A Dockerfile and its context, which are built with nothing left out.

    A sandbox of it starts in the image's own working directory. It has the image's user,
    entrypoint and health check in HARNESS_USER, HARNESS_ENTRYPOINT and HARNESS_HEALTHCHECK.
    """

    dockerfile: str  # its text
    origin: str  # how a message names it
    context: Path | None = None
    sources: tuple[Source, ...] = ()
    arguments: tuple[tuple[str, str], ...] = ()
    target: str | None = None
    seconds: float = 600  # for the Dockerfile, and as long again for the layer
    # A Dockerfile of ours on top, which has the image as BASE, and its context.
    layer: str = ""
    layer_files: tuple[tuple[str, tuple[bytes, int]], ...] = ()


def plain(build: Build) -> Recipe:
    """The image as its author defined it, but for the bases that this machine replaces."""
    text, uses = _with_bases(build.dockerfile, dict(build.arguments))
    files = {name: _entry(path) for name, path in context(build).items()}
    for number, source in enumerate(build.sources):
        uses += (_holding(source, files, build.origin),)
        text = text.replace(f"COPY --source={number} ", f"COPY --from={uses[-1].tag} ")
    options = recipes.Foreign("plain", build.arguments, build.target, build.seconds, uses)
    return Recipe("foreign", build.origin, text, files, foreign=options)


def _holding(source: Source, context: dict[str, tuple[bytes, int]], origin: str) -> Recipe:
    """An image of just these files. A copy from an image keeps their modes."""
    files = {name: (text.encode(), 0) for name, text in source.texts} if source.texts else context
    files = {name: (data, stat.S_IFMT(mode) | source.mode) for name, (data, mode) in files.items()}
    text = "FROM scratch\nCOPY . /\n"
    return Recipe("foreign", origin, text, files, foreign=recipes.Foreign("plain"))


def recipe(build: Build) -> Recipe:
    """The image of a sandbox: the plain one, the adapter and the layer."""
    home = recipes.folder("foreign")
    files = {name: ((home / name).read_bytes(), 0o644) for name in ("adapt.sh", "as-user")}
    text, options = (home / "adapter.dockerfile").read_text(), recipes.Foreign("adapter")
    adapted = Recipe("foreign", build.origin, text, files, plain(build), options)
    if not build.layer:
        return adapted
    text, uses = _with_bases(build.layer, {"BASE": "scratch"}, only_ours=True)
    options = recipes.Foreign("layer", seconds=build.seconds, uses=uses)
    origin = "the layer for the task's tests and solution"
    return Recipe("foreign", origin, text, dict(build.layer_files), adapted, options)


def context(build: Build) -> dict[str, Path]:
    """What .dockerignore leaves of the context. Raises UsageError if that is too much."""
    if not build.context:
        return {}
    from docker.utils.build import exclude_paths

    rules = build.context / ".dockerignore"
    lines = rules.read_text("utf-8-sig", "replace").splitlines() if rules.is_file() else []
    patterns = [line.strip() for line in lines if line.strip() and not line.startswith("#")]
    paths = {name: build.context / name for name in exclude_paths(str(build.context), patterns)}
    if sum(path.lstat().st_size for path in paths.values()) > MAX_CONTEXT_BYTES:
        limit = MAX_CONTEXT_BYTES >> 20
        raise UsageError(f"{build.context} holds over {limit} MiB, too much to build.")
    return dict(sorted(paths.items()))


def _entry(path: Path) -> tuple[bytes, int]:
    """A link goes as a link, so that none can bring in a file of the host's."""
    mode = path.lstat().st_mode
    if stat.S_ISLNK(mode):
        return os.fsencode(os.readlink(path)), stat.S_IFLNK | 0o777
    if stat.S_ISDIR(mode):
        return b"", stat.S_IFDIR | 0o755
    return path.read_bytes() if stat.S_ISREG(mode) else b"", 0o755 if mode & 0o100 else 0o644


def replacements() -> dict[str, str]:
    """{pattern: the image that stands in for those that match it}, from the environment."""
    pairs = [one.partition("=") for one in os.environ.get(VARIABLE, "").split(",") if one.strip()]
    for pattern, _, image in pairs:
        if not (pattern.strip() and image.strip()):
            raise UsageError(f"{VARIABLE} is PATTERN=IMAGE,PATTERN=IMAGE, and not {pattern!r}.")
        recipes.check_name(image.strip())
    return {pattern.strip(): image.strip() for pattern, _, image in pairs}


def bases(build: Build) -> dict[str, str | None]:
    """{each image that the Dockerfile names: what stands in for it here, if anything does}."""
    named = _named(build.dockerfile, dict(build.arguments))
    return {name: _stand_in(name) for name in named.values()}


def _stand_in(name: str) -> str | None:
    short = name.removeprefix("docker.io/").removeprefix("library/")
    forms = (name, short, short if ":" in short else f"{short}:latest")
    # Our own images are local already, so only a pattern that names them replaces them.
    is_ours = name.startswith(_OURS)
    pairs = [pair for pair in replacements().items() if pair[0].startswith(_OURS) or not is_ours]
    return next((new for old, new in pairs if any(fnmatchcase(one, old) for one in forms)), None)


def _named(text: str, arguments: dict[str, str]) -> dict[str, str]:
    """{a reference as it is written: the image that it means}, less the build's own stages."""
    declared = re.findall(r"(?im)^[ \t]*ARG[ \t]+(\w+)=[\"']?([^\s\"']*)", text)
    values = dict(reversed(declared)) | arguments
    own = {"scratch", *map(str.lower, _STAGE.findall(text))}

    def value(found: re.Match[str]) -> str:
        return values.get(found[1] or found[3]) or found[2] or ""

    written = (one for _, one in _REFERENCE.findall(text))
    named = {one: re.sub(r"\$\{(\w+)(?::-([^}]*))?\}|\$(\w+)", value, one) for one in written}
    return {k: v for k, v in named.items() if v and v.lower() not in own and not v.isdigit()}


def _with_bases(
    text: str, arguments: dict[str, str], only_ours: bool = False
) -> tuple[str, tuple[Recipe, ...]]:
    """The text with its bases replaced, and those of our images that it then names.

    `mat-harness/NAME`, without a tag, is always our image of that name.
    """
    new, uses = {}, []
    for written, name in _named(text, arguments).items():
        ours = name.startswith(_OURS) and name.removeprefix(_OURS) in recipes.names()
        image = name.removeprefix(_OURS) if ours else None if only_ours else _stand_in(name)
        if image in recipes.names():
            uses.append(recipes.recipe(image))
            image = uses[-1].tag
        new[written] = image or written
    return _REFERENCE.sub(lambda one: one[1] + new.get(one[2], one[2]), text), tuple(uses)


def adapter_arguments(config: dict[str, Any]) -> dict[str, str]:
    """What the adapter keeps of the configuration of the image beneath it."""
    return {
        "IMAGE_WORKDIR": config.get("WorkingDir") or "/",
        "IMAGE_USER": config.get("User") or "root",
        "IMAGE_ENTRYPOINT": shlex.join(config.get("Entrypoint") or ()),
        "IMAGE_HEALTHCHECK": health_command((config.get("Healthcheck") or {}).get("Test")),
    }


def health_command(test: list[str] | None) -> str:
    """Docker's form of a health check as a line for sh, or "" if there is none."""
    kind, *words = test or ["NONE"]
    return {"CMD": shlex.join(words), "CMD-SHELL": " ".join(words)}.get(kind, "")
