"""Tell the formats apart, and cut a file into a text for each of its structures."""

import itertools
import json
import re
from typing import Any

_SYMBOLS = r"[ \t]*[A-Za-z][^\n]*\n"
# What follows a POSCAR's title: the scale, the cell, perhaps the elements, and the counts.
POSCAR_HEAD = re.compile(
    r"^[ \t]*[-+.\d]\S*+[ \t]*(?:[!#][^\n]*)?\n(?:[ \t]*[-+.\d]\S*[ \t]+\S+[ \t]+\S[^\n]*\n){3}"
    rf"(?P<symbols>(?:{_SYMBOLS}){{0,10}})"
    r"(?P<counts>(?:[ \t]*\d[\d \t]*+(?:[!#][^\n]*)?\n){1,10})",
    re.M,
)
_COUNT = re.compile(r"^[ \t]*\d+[ \t]*$(?:\n[^\n]*)?", re.M)  # of an XYZ frame, with its comment
_BLOCK = re.compile(r"^;|^[ \t]*data_", re.M | re.I)
_CRYSTAL_TAG = re.compile(r"^[ \t]*_(cell|atom_site)[_.]", re.M | re.I)
_OTHER_TAG = re.compile(r"^[ \t]*_(?!chemical|symmetry|space_group)|data_global", re.M | re.I)
_FENCE = re.compile(r"^[ \t]*(?:```|~~~)[`~]*[ \t]*[\w.+-]*[ \t]*$\n?", re.M)
_JSON_SIGN = r"""["'](lattice(_vectors)?|frac_coords|poscar)["']\s*:|_cell_length_a"""
_CELLS = {"lattice", "lattice_vectors", "lengths"}
# The keys under which a record keeps its structure, and a document its records.
_REPLIES = ("completion", "response", "generated_text")  # of a language model
WRAPPERS = ("structure", "LeMatStructs", "cif_string", "cif", "poscar", "attributes", *_REPLIES)
_LISTS = ("structures", "entries", "data", "samples", "crystals")
_DECIMAL = re.compile(r"[-+]?\d*\.?\d*")


def tidy(text: str) -> str:
    """Undoes what editors, web pages and tables do to a structure's text."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    # As pasting from a page leaves. pymatgen would drop such a minus sign, and keep the number.
    text = re.sub("[\u2010-\u2014\u2212]", "-", text.replace("\xa0", " "))
    if "\n" not in text.strip() and not text.lstrip().startswith(("{", "[")):
        text = text.replace("\\n", "\n")  # kept on one line, for a table
    return text


def format_of(text: str) -> str | None:
    """Of a tidy text, by how it starts: JSON, POSCAR, XYZ or CIF."""
    if POSCAR_HEAD.match(text, text.find("\n") + 1):  # first, as its title may be anything
        return "POSCAR"
    if text.lstrip().startswith(("{", "[")):
        return "JSON"
    if re.match(r"\s*\d+[ \t]*\n", text):
        return "XYZ"
    return "CIF" if re.search(r"(?im)^[ \t]*(data_|_cell_)", text) else None


def is_structure(text: str) -> bool:
    """Whether a text, or the start of one, is meant as a crystal."""
    return any(map(_is_crystal, _unfenced(tidy(text))))


def _unfenced(text: str) -> list[str]:
    """The pieces of a Markdown reply that hold structures, or else the whole text."""
    parts = _FENCE.split(text)
    if len(parts) == 1 or parts[0].count("\n;") % 2:  # a CIF's free text may hold a fence
        return [text]
    kept = [one for at, one in enumerate(parts) if (format_of if at % 2 else _is_crystal)(one)]
    return kept or [text]


def _is_crystal(text: str) -> bool:
    signs = {"JSON": _JSON_SIGN, "XYZ": "Lattice=", "CIF": _CRYSTAL_TAG.pattern}
    kind = format_of(text)
    return kind == "POSCAR" or bool(kind and re.search(signs[kind], text, re.M | re.I))


def split(text: str, is_line: bool = False) -> list[str]:
    """A tidy text's structures, sound or not. There is at least one. A line is one of a file's."""
    return [one for part in _unfenced(text) for one in _split(part, is_line)]


def _split(text: str, is_line: bool) -> list[str]:
    match format_of(text):
        case "CIF":
            # A block of notes, such as a paper's authors, is no structure.
            blocks = _cut(text, _block_starts(text))
            found = [
                one for one in blocks if _CRYSTAL_TAG.search(one) or not _OTHER_TAG.search(one)
            ]
        case "XYZ":
            found = _cut(text, [count.start() for count in _COUNT.finditer(text)])
        case "POSCAR":
            heads = POSCAR_HEAD.finditer(text)
            found = _cut(text, [text.rfind("\n", 0, max(one.start() - 1, 0)) + 1 for one in heads])
        case "JSON":
            found = _json_items(text, is_line)
        case _:
            found = []
    return found or [text]


def _cut(text: str, starts: list[int]) -> list[str]:
    """What comes before the first start goes with it."""
    return [text[a:b] for a, b in itertools.pairwise([0, *starts[1:], len(text)])]


def _block_starts(text: str) -> list[int]:
    starts, quoted = [], False
    for mark in _BLOCK.finditer(text):
        if mark[0] == ";":  # it opens or closes a field of free text
            quoted = not quoted
        elif not quoted:
            starts.append(mark.start())
    return starts


def _json_items(text: str, is_line: bool) -> list[str]:
    """Those of a document, or of each of its lines."""
    try:
        items = _unwrapped(json.loads(text), is_line)
    except (ValueError, RecursionError):
        lines = [line for line in text.split("\n") if line.strip()]
        # A damaged line gets its row, but one damaged document is not cut into its lines.
        records = sum(line.startswith("{") and line.rstrip().endswith("}") for line in lines)
        if len(lines) < 2 or not (2 * records > len(lines) or all(x[0] == "{" for x in lines)):
            return []
        return [one for line in lines for one in _json_items(line, is_line=True) or [line]]
    return [tidy(one) if isinstance(one, str) else json.dumps(one) for one in items]


def _unwrapped(value: Any, is_line: bool = False) -> list[Any]:
    """The structures in a list, in a record with other fields, or in a mapping from names."""
    if isinstance(value, list):
        return [_own(one) for one in value]
    if not isinstance(value, dict) or _own(value) is not value or _CELLS & value.keys():
        return [_own(value)]
    for key in _LISTS:
        if isinstance(value.get(key), list):
            return _unwrapped(value[key])
    named = [_own(one) for one in value.values()]
    # A line is one sample, and so is a model's reply. Their other fields are no failed samples.
    is_record = is_line or any(key in value for key in _REPLIES)
    return named if named and (all if is_record else any)(map(_looks_whole, named)) else [value]


def _own(record: Any) -> Any:
    """A key `structure` may hold words such as "rocksalt", with the crystal under another."""
    if not isinstance(record, dict) or {"lattice", "sites"} <= record.keys():
        return record
    keys = {key.lower(): key for key in record}
    held = (record[keys[key]] for key in map(str.lower, WRAPPERS) if key in keys)
    return next(filter(_looks_whole, held), record)


def _looks_whole(value: Any) -> bool:
    if isinstance(value, dict):
        return bool(_CELLS & value.keys())
    return isinstance(value, str) and is_structure(value)


def is_cut_in_a_number(text: str) -> bool:
    """Whether it stops partway through a coordinate, in a table whose numbers have one width."""
    *earlier, last = [line.split() for line in text[-5000:].split("\n")]
    if text[-1:].isspace() or not earlier or not 3 <= len(last) <= len(earlier[-1]):
        return False
    words = [*earlier[-1][len(last) - 3 : len(last)], *last[-3:]]
    if not all(map(_DECIMAL.fullmatch, words)):
        return False
    *whole, end = (len(word.partition(".")[2]) for word in words)
    # A writer that drops final zeros gives numbers of any width.
    padded = re.search(rf"\.\d{{{max(whole[0] - 1, 3)}}}0\s", text[-5000:])
    return bool(padded) and len(set(whole)) == 1 and end < whole[0] >= 4
