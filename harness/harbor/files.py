"""A task's folders of tests, solutions and inputs."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from harness.harbor.config import Unsupported, text_of

MAX_BYTES = 48 << 20  # of the tests or the solution, which go to the sandbox in one message
MAX_FILES = 20_000
IGNORE = ".harborignore"

Files = dict[str, tuple[bytes, int]]  # {relative path: (contents, mode)}
_Rule = tuple[Path, re.Pattern[str], bool]  # its folder, what it matches, and whether it excludes


def within(path: Path, task: Path) -> Path:
    """`path`, unless it leads out of the task's folder, and so to the host's own files."""
    if not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(task)):
        raise Unsupported(f"Its {os.path.relpath(path, task)} leads out of the task's folder.")
    return path


def listed(folder: Path, task: Path, ignoring: bool = False) -> dict[str, Path]:
    """The files under `folder`, through links. With `ignoring`, .harborignore files apply."""
    found = {}
    for path in _walk(folder, task, [] if ignoring else None, ()) if folder.is_dir() else ():
        found[path.relative_to(folder).as_posix()] = path
        if len(found) > MAX_FILES:
            raise Unsupported(f"Its {folder.name}/ has over {MAX_FILES} files.")
    return found


def read(folder: Path, task: Path) -> Files:
    """What is sent of a folder of tests or of a solution."""
    paths = listed(folder, task, ignoring=True)
    if sum(path.stat().st_size for path in paths.values()) > MAX_BYTES:
        raise Unsupported(f"Its {folder.name}/ holds over {MAX_BYTES >> 20} MiB.")
    return {
        name: (path.read_bytes(), 0o755 if path.stat().st_mode & 0o100 else 0o644)
        for name, path in paths.items()
    }


def check_line_ends(found: Files, script: str) -> None:
    """Raises Unsupported if that script is among the files, and has Windows line ends."""
    if script in found and found[script][0].partition(b"\n")[0].endswith(b"\r"):
        raise Unsupported(f"Its {script} has Windows line ends, with which bash cannot run it.")


def _walk(
    folder: Path, task: Path, rules: list[_Rule] | None, above: tuple[Path, ...]
) -> Iterator[Path]:
    if (real := within(folder, task).resolve()) in above:
        raise Unsupported(f"Its {folder.relative_to(task)} is a link to a folder above it.")
    if rules is not None and (folder / IGNORE).is_file():
        lines = text_of(within(folder / IGNORE, task)).splitlines()
        rules = rules + [(folder, *_rule(one)) for one in lines if one.strip() and one[0] != "#"]
    for path in sorted(folder.iterdir()):
        if rules is not None and (path.name == IGNORE or _is_ignored(path, rules)):
            continue
        if path.is_dir():
            yield from _walk(path, task, rules, (*above, real))
        elif within(path, task).is_file():
            yield path


def _is_ignored(path: Path, rules: list[_Rule]) -> bool:
    for top, pattern, excludes in reversed(rules):
        if pattern.fullmatch(path.relative_to(top).as_posix() + ("/" if path.is_dir() else "")):
            return excludes
    return False


def _rule(line: str) -> tuple[re.Pattern[str], bool]:
    """A line in gitignore's syntax. It is matched with a path that ends in a slash for a folder."""
    text = re.sub(r"(?<!\\) +$", "", line.removeprefix("!"))
    start = "" if "/" in text.rstrip("/") else "(.*/)?"
    wildcards = {"**/": "(.*/)?", "/**": "/.+", "*": "[^/]*", "?": "[^/]"}
    parts = []
    for token in re.findall(r"(?<![^/])\*\*/|/\*\*$|\[[^]]+\]|\\.|\*+|.", text.strip("/")):
        if token[0] == "[" and len(token) > 1:
            parts.append(re.sub(r"^\[!", "[^", token))
        else:
            parts.append(wildcards.get("*" if set(token) == {"*"} else token, re.escape(token[-1])))
    try:
        pattern = re.compile(start + "".join(parts) + ("/" if text.endswith("/") else "/?"))
    except re.error:
        raise Unsupported(f"Its {IGNORE} has the malformed line {line!r}.") from None
    return pattern, not line.startswith("!")
