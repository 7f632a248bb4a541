"""Keep licensed text on the sandbox's side of the channel.

What never reaches the host is in no observation, model request, token id, stored run or export.
This stops ordinary use (cat, grep, a copy in the workspace), not an agent that encodes the text.

A `withhold.toml` describes one kind of file, with the keys of `Rule`. Those of our images hold in
every sandbox, because such a file can be mounted into any image. One beside a task's Dockerfile,
or at the top of a mounted folder, holds in that task's sandboxes.
"""

import functools
import importlib
import itertools
import os
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pydantic

from harness.errors import UsageError
from harness.messages import one_line
from harness.sandbox.images import recipes

MAX_ENTRIES, MAX_BYTES = 200_000, 2 << 30  # of one mount, and of its files that one rule names

Mounts = tuple[tuple[str, Path], ...]

_SHORTEST_LINE = 12  # a shorter one could be anybody's
_PREFIX = re.compile(r"(?:\S+?[:-])??(?:\d+[:-])|\S+?:|\d+ |[<>+-]")  # of grep, cat -n and diff
_PICTURES = (b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff", b"GIF8")
_OPENERS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
_NOTHING = re.compile(r"(?!)")


class Rule(pydantic.BaseModel, frozen=True, extra="forbid"):
    """How to know one kind of licensed file. The lines of each mounted one are withheld."""

    name: str = pydantic.Field(pattern=r"^[\w .-]+$")
    files: re.Pattern[str]  # found in the name of such a file
    signs: tuple[str, ...] = ()  # words that show a text to be from such a file
    tables: re.Pattern[str] = _NOTHING  # withheld by their form, even if no such file is mounted
    rows: re.Pattern[str] = _NOTHING  # starts a line that `tables` covers, so it is not remembered
    public: re.Pattern[str] = _NOTHING  # starts a line that may be shown, once single-spaced

    @property
    def mark(self) -> str:
        """What stands in the place of withheld text."""
        return f"[{self.name} contents withheld]"


@dataclass(frozen=True)
class _Watch:
    """One rule, and what one sandbox has of its files."""

    rule: Rule
    lines: frozenset[str]  # of the mounted files
    mounted: bool
    # Whether such a file has been named, which may be an input or part of the image. With neither
    # this nor a mount, only a text that shows one of the rule's signs is touched.
    named: bool = False

    def after(self, words: str) -> "_Watch":
        return replace(self, named=True) if self.rule.files.search(words) else self

    def text(self, text: str) -> str:
        if not (self.mounted or self.named or any(sign in text for sign in self.rule.signs)):
            return text
        mark = self.rule.mark
        text = "\n".join(mark if self._knows(line) else line for line in text.split("\n"))
        repeats = rf"{re.escape(mark)}(?:\s*{re.escape(mark)})+"
        return re.sub(repeats, mark, self.rule.tables.sub(mark, text))

    def _knows(self, line: str) -> bool:
        line = " ".join(line.split())
        prefix = _PREFIX.match(line[:400])
        return line in self.lines or bool(prefix and line[prefix.end() :].strip() in self.lines)

    def data(self, path: str, data: bytes) -> bytes | None:
        signed = any(sign.encode() in data for sign in self.rule.signs)
        if not (self.mounted or self.named or signed):
            return data
        try:
            text = data.decode()
        except UnicodeDecodeError:
            return None if signed or (self.mounted and not data.startswith(_PICTURES)) else data
        if self.mounted and self.rule.files.search(os.path.basename(path)):
            return None
        return self.text(text).encode()


@dataclass(frozen=True)
class Filter:
    """Removes licensed text from what one sandbox sends to the host."""

    watches: tuple[_Watch, ...]

    @property
    def mounted(self) -> list[str]:
        """The names of the kinds of licensed file that are mounted."""
        return [watch.rule.name for watch in self.watches if watch.mounted]

    def after(self, request: dict[str, Any]) -> "Filter":
        """The filter for the reply to this request, and for all later ones."""
        words = str([request.get(key) for key in ("command", "script", "path", "arguments")])
        if not any(watch.rule.files.search(words) for watch in self.watches):
            return self
        return Filter(tuple(watch.after(words) for watch in self.watches))

    def value(self, value: Any) -> Any:
        """A text or any JSON value, with a mark in place of each stretch of licensed text."""
        if isinstance(value, str):
            for watch in self.watches:
                value = watch.text(value)
        elif isinstance(value, list):
            return [self.value(one) for one in value]
        elif isinstance(value, dict):
            return {key: self.value(one) for key, one in value.items()}
        return value

    def file(self, path: str, data: bytes) -> tuple[bytes, bool]:
        """A file as it may be shown, and whether it is kept.

        Only a mark is left of a licensed file, and of binary data that may hold one.
        """
        for watch in self.watches:
            if (shown := watch.data(path, data)) is None:
                return watch.rule.mark.encode(), False
            data = shown
        return data, True

    def reply(self, op: str, reply: dict[str, Any], blob: bytes) -> tuple[dict[str, Any], bytes]:
        """The guest's reply to an operation whose result is shown or stored."""
        if op in ("bash", "tool", "run", "grade", "relay"):  # the relay filters its own blob
            return self.value(reply), blob
        if op != "finish":
            return reply, blob
        contents, offset = [], 0
        for record in (record for record in reply["produced"] if record["kept"]):
            data, record["kept"] = self.file(record["path"], blob[offset : offset + record["size"]])
            offset += record["size"]
            if record["kept"]:
                record["size"] = len(data)
                contents.append(data)
        return reply | {"launches": self.value(reply["launches"])}, b"".join(contents)


@functools.lru_cache(16)
def filter_for(mounts: Mounts, dockerfile: Path | None = None) -> Filter:
    """The filter that a sandbox starts with. It reads the mounted files once for each process.

    Raises UsageError for a rule that is not valid, and for a mount that is too large to search.
    """
    folders = [*map(recipes.folder, recipes.names()), *(source for _, source in mounts)]
    folders += [dockerfile.parent] if dockerfile else []
    paths = filter(os.path.isfile, (Path(folder, "withhold.toml") for folder in folders))
    return Filter(tuple(_watch(rule, mounts) for rule in dict.fromkeys(map(_rule, paths))))


def _rule(path: Path) -> Rule:
    try:
        return Rule.model_validate(tomllib.loads(path.read_text("utf-8-sig")))
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        raise UsageError(f"{path}: {first['loc'][0]}: {first['msg']}.") from None
    except (OSError, ValueError) as error:
        raise UsageError(one_line(f"{path} cannot be read: {error}")) from None


def _watch(rule: Rule, mounts: Mounts) -> _Watch:
    lines: set[str] = set()
    mounted = False
    for inside, source in mounts:
        room = MAX_BYTES
        for path in _candidates(rule, inside, Path(source)):
            mounted, data = True, _read(path, room + 1)
            if (room := room - len(data)) < 0:
                raise UsageError(f"{source} holds over {MAX_BYTES >> 30} GiB of {rule.name} files.")
            if b"\0" not in data:
                every = data.decode(errors="replace").split("\n")
                found = itertools.filterfalse(rule.rows.match, every)
                lines.update(" ".join(line.split()) for line in found)
    private = (one for one in lines if len(one) >= _SHORTEST_LINE and not rule.public.match(one))
    return _Watch(rule, frozenset(private), mounted)


def _candidates(rule: Rule, inside: str, source: Path) -> Iterator[Path]:
    if source.is_file() and any(map(rule.files.search, (source.name, os.path.basename(inside)))):
        yield source
    entries = ((top, name) for top, folders, files in os.walk(source) for name in folders + files)
    for folder, name in itertools.islice(entries, MAX_ENTRIES):
        if rule.files.search(name) and os.path.isfile(path := os.path.join(folder, name)):
            yield Path(path)
    if next(entries, None):
        raise UsageError(f"{source} holds over {MAX_ENTRIES} entries: mount a smaller folder.")


def _read(path: Path, limit: int) -> bytes:
    opener = importlib.import_module(_OPENERS.get(path.suffix.lower(), "io")).open
    try:
        with opener(path, "rb") as file:
            pieces = iter(lambda: file.read(1 << 20), b"")
            return b"".join(itertools.islice(pieces, (limit >> 20) + 1))
    except Exception:  # each decompressor has its own errors; the tables are still known by shape
        return b""
