"""Read YAML and scripts as people really save them."""

import contextlib
import json
import re
from pathlib import Path
from typing import Any

import yaml

from harness import UsageError
from harness.tasks.yaml_limits import MAX_DEPTH, TooLarge, check_size

MAX_BYTES = 1 << 20


class Broken(Exception):
    """What is wrong with a question. The caller adds the file's name."""


class SizeLimit:
    """Bounds the text that is made from a file, which may name one large part many times."""

    def __init__(self, mib: int, subject: str) -> None:
        self._left = mib << 20
        self._refusal = f"{subject} hold over {mib} MiB, with each text counted wherever it is used"

    def spend(self, value: Any) -> None:
        """Count this value's text. Raises Broken once the total is over the limit."""
        self._left -= len(repr(value))
        if self._left < 0:
            raise Broken(self._refusal)


def read_text(path: Path) -> str:
    """The file's text, with Unix line endings. Raises Broken, naming the cause."""
    try:
        with open(path, "rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise Broken(f"cannot read {path.name}: {error.strerror}") from None
    if len(raw) > MAX_BYTES:
        raise Broken(f"{path.name} is over the limit of {MAX_BYTES >> 20} MiB")
    try:
        text = raw.decode(json.detect_encoding(raw))
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise Broken(f"line {line} of {path.name} is not UTF-8: save it as UTF-8") from None
    return re.sub(r"\r\n?", "\n", text)


class _Rules(yaml.composer.Composer):
    """Reads `1e-6` as a number, and leaves `No` (nobelium), `010` and dates as they were typed."""

    depth = 0
    repeats = False  # whether a key may be given twice, and then has its last value

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise Broken(f"it nests deeper than {MAX_DEPTH} levels")
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node

    def compose_mapping_node(self, anchor: Any) -> Any:
        node, seen = super().compose_mapping_node(anchor), set()
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise Broken(f"line {key.start_mark.line + 1} has a list or a mapping as a key")
            if key.value in seen and not self.repeats:
                raise Broken(f"line {key.start_mark.line + 1} repeats the key {key.value[:80]!r}")
            seen.add(key.value)
        return node


_TYPES = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9]{0,99})",
    "float": r"[-+]?(([0-9]+\.[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+)",
    "merge": r"<<",
}
_RESOLVERS = [(f"tag:yaml.org,2002:{k}", re.compile(f"(?:{v})$")) for k, v in _TYPES.items()]
# libyaml's parser is several times as fast, and Python's says better what is wrong.
_FAST, _CLEAR = (
    type(
        "Loader",
        (_Rules, base),
        {"yaml_implicit_resolvers": {None: _RESOLVERS}, "__init__": base.__init__},
    )
    for base in (getattr(yaml, "CSafeLoader", yaml.SafeLoader), yaml.SafeLoader)
)


def read_yaml(path: Path, repeats: bool = False) -> Any:
    """The file's document, also from within a code fence. Raises Broken, naming the line."""
    text = read_text(path)
    if fenced := re.fullmatch(r"(?s)\s*```\w*(\n.*\n)```\s*", text):  # copied from a chat
        text = fenced[1]
    with contextlib.suppress(yaml.YAMLError, ValueError):
        return _document(_FAST(text), repeats)
    try:
        return _document(_CLEAR(text), repeats)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 0
        cause = _unseen(text, line) or error.problem
        raise Broken(f"not valid YAML at line {line or '?'}: {cause}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise Broken(f"not valid YAML: {error}") from None


def _unseen(text: str, line: int) -> str | None:
    """A cause that an editor does not show. The parser may only trip on a later line."""
    for number, one in list(enumerate(text.split("\n")[:line], 1))[-3:]:
        if re.match(r" *\t", one):
            return f"line {number} is indented with a tab: use spaces"
        if re.match(r"[\w -]*:?\u00a0", one):
            return f"line {number} has a no-break space: type an ordinary one"
    return None


def _document(loader: Any, repeats: bool) -> Any:
    loader.anchors, loader.repeats, nodes = {}, repeats, []
    while loader.check_node():
        nodes += [node for node in [loader.get_node()] if node and node.value != ""]
    if len(nodes) > 1:
        raise Broken("it holds several YAML documents: keep one question in each folder")
    if not nodes:
        return None
    try:
        check_size(nodes[0])
    except TooLarge as problem:
        raise Broken(str(problem)) from None
    return loader.construct_document(nodes[0])


def find(folder: Path, *names: str) -> Path | None:
    """The entry with one of these names, in any letter case."""
    try:
        found = [p for p in folder.iterdir() if p.name.lower() in names] if folder.is_dir() else []
    except OSError as error:
        raise UsageError(f"Cannot read {folder}: {error.strerror}.") from None
    if len(found) > 1:
        raise UsageError(f"{folder} has both {found[0].name} and {found[1].name}: keep one.")
    return found[0] if found else None
