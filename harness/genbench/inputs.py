"""Find the inputs. Each becomes a row of the result, whatever is wrong with it."""

import contextlib
import csv
import io
import itertools
import json
import math
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness.errors import UsageError
from harness.genbench import containers
from harness.genbench.containers import ARCHIVE, COMPRESSED, DATABASE, Scratch
from harness.genbench.inside import texts
from harness.genbench.inside.parsing import MAX_BYTES

COLUMNS = ("structure", "LeMatStructs", "cif_string", "cif")
_FORMULAS = (
    "formula",
    "pretty_formula",
    "formula_pretty",
    "reduced_formula",
    "full_formula",
    "chemical_formula",
)
MAX_TABLE_BYTES = 2 << 30
MAX_FILE_BYTES = 64 << 20
MAX_FILE_STRUCTURES = 200_000
_HEADER_LINES = 20
_SNIFFED_BYTES = 64 << 10
_STRUCTURE = re.compile(
    rf"(?i)(\.(m?cif|vasp|(ext)?xyz)|(^|[-_.])(pos|cont)car([-_.]?\d+)?){COMPRESSED}$"
)
_TABLE = re.compile(rf"(?i)\.[ct]sv{COMPRESSED}$")
_JSON = re.compile(rf"(?i)\.(json|jsonl|ndjson){COMPRESSED}$")
_MATTERGEN, _MATTERGEN_COPY = "generated_crystals.extxyz", re.compile(r"gen_\d+\.(cif|extxyz)")
# What is left of a name tells one run's files from another's. custodian adds the stages.
_VASP = re.compile(rf"(?i)(.*?)(pos|cont)car(.*?)(\.orig|\.relax\d{{1,9}})?{COMPRESSED}")
_MAX_NESTING = 2  # archives within archives
_PACKED = re.compile(r"(?i)\.(zst|7z|rar|aselmdb|pt|pkl|pickle|np[yz]|h5|xlsx?)$")
_UNPACK = "this kind of container is not read: unpack it into CIF, POSCAR or extended XYZ files"
_ALONE = "it is an archive or a database: give it to --cifs by itself"
_IS_TABLE = "it is a table: use --csv"
_HIDDEN = re.compile(r"^\.|^__MACOSX$")  # such as the copies in .ipynb_checkpoints
# {a file's name: why it is no input}
_NOT_INPUTS = {
    re.compile(r"(?i)(~|\.(bak|orig|old))$"): "it is a backup copy",
    _TABLE: _IS_TABLE,
    re.compile(
        r"^(CHG|CHGCAR|PARCHG|AECCAR.|LOCPOT|ELFCAR|XDATCAR)(\.gz)?$"
    ): "it is another of VASP's outputs",
    re.compile(r"(?i)^readme(\.(md|txt|rst))?$"): "it is a README",
    _PACKED: _UNPACK,
    ARCHIVE: _ALONE,
    DATABASE: _ALONE,
}


class _NoColumn(UsageError):
    """A table has no column of structures."""


@dataclass(frozen=True)
class Input:
    """One structure's file or text. `problem` says why it cannot be read, if that is known."""

    source: str
    content: Path | str
    problem: str | None = None
    formula: str = ""  # what its row in a table says that it is

    def text(self) -> str:
        """ValueError says why there is none."""
        if self.problem:
            raise ValueError(self.problem)
        if isinstance(self.content, str):
            return self.content
        if _PACKED.search(self.content.name):
            raise ValueError(_UNPACK)
        if ARCHIVE.search(self.content.name) or DATABASE.search(self.content.name):
            raise ValueError(_ALONE)
        if len(data := _bytes(self.content, MAX_FILE_BYTES + 1)) > MAX_FILE_BYTES:
            raise ValueError(f"it is over {MAX_FILE_BYTES >> 20} MiB: split it")
        return data.decode(json.detect_encoding(data), "replace")

    def separated(self) -> "list[Input]":
        """An input for each of its structures."""
        try:
            parts = texts.split(texts.tidy(self.text()))
        except ValueError as error:
            return [replace(self, problem=str(error))]
        if len(parts) > MAX_FILE_STRUCTURES:
            return [
                replace(self, problem=f"it has over {MAX_FILE_STRUCTURES} structures: split it")
            ]
        if len(parts) == 1:
            return [self]  # read again later, so that the files are never all in memory
        return [Input(f"{self.source}#{number}", part) for number, part in enumerate(parts, 1)]


@dataclass(frozen=True)
class Found:
    """The inputs, in the order of the result's rows."""

    inputs: list[Input]
    passed_over: dict[str, str] = field(default_factory=dict)  # {what else a folder holds: why}


def _bytes(path: Path, limit: int) -> bytes:
    if not os.path.isfile(path):
        raise ValueError("it is a folder" if os.path.isdir(path) else "there is no such file")
    try:
        with containers.decompressing(path) as file:
            return file.read(limit)
    except containers.DAMAGED as error:
        raise ValueError(f"it cannot be opened: {error}") from None


@contextlib.contextmanager
def _opened(path: Path, scratch: Scratch) -> Iterator[io.TextIOWrapper]:
    try:
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise UsageError(f"{path} is over {MAX_TABLE_BYTES >> 30} GiB: split it.")
        with open(scratch.decompressed(path) if path.is_file() else path, "rb") as file:
            if (start := file.peek(4)).startswith(b"PK\x03\x04"):
                raise UsageError(f"{path} is a workbook or an archive: save it as CSV.")
            encoding = json.detect_encoding(start)
            yield io.TextIOWrapper(file, encoding, errors="replace", newline="")
    except containers.DAMAGED as error:
        raise UsageError(f"Cannot read {path}: {getattr(error, 'strerror', 0) or error}.") from None


def from_cifs(path: Path, scratch: Scratch) -> Found:
    """The structures in a folder or an archive at any depth, in one file, or in listed files."""
    name = _printable(path.name)
    if path.is_dir() or ARCHIVE.search(name):
        found = Found([])
        _add_folder(found, path, "", scratch, _MAX_NESTING)
        if not found.inputs:
            others = "".join(f" {k}: {v}." for k, v in list(found.passed_over.items())[:5])
            raise UsageError(f"There is no .cif file or other structure under {path}.{others}")
        return found
    if _PACKED.search(name):
        raise UsageError(f"Cannot read {path}: {_UNPACK}.")
    if DATABASE.search(name) or _is_ases_json(path):
        return Found([Input(f"{name}#{n}", s) for n, s in enumerate(containers.records(path), 1)])
    if _TABLE.search(name):
        with contextlib.suppress(_NoColumn):  # it may list files
            return from_csv(path, scratch)
    alone = (
        path.is_file() and not _TABLE.search(name) and (_JSON.search(name) or _is_structure(path))
    )
    files = [Input(name, path)] if alone else _from_list(path, scratch)
    return Found([one for file in files for one in file.separated()])


def _is_ases_json(path: Path) -> bool:
    try:
        start = _bytes(path, _SNIFFED_BYTES) if path.suffix.lower() == ".json" else b""
    except ValueError:
        return False
    return bool(re.match(rb'\{"\d+": \{\n', start)) and b'"__ndarray__"' in start


def _is_structure(path: Path) -> bool:
    """By its name, so that a damaged one gets its row, or else by how it starts."""
    if _STRUCTURE.search(path.name):
        return True
    try:
        start = _bytes(path, _SNIFFED_BYTES)
    except ValueError:
        return False
    return texts.is_structure(start.decode(json.detect_encoding(start), "replace"))


def _add_folder(found: Found, root: Path, prefix: str, scratch: Scratch, depth: int) -> None:
    """`root` may be an archive. One within it is opened only if no structure lies beside it, as
    it then most likely holds a copy. So is an archive's one table."""
    if packed := not root.is_dir():
        root, left_out = scratch.unpack(root)
        found.passed_over.update({_printable(prefix + k): why for k, why in left_out.items()})
    entries = sorted(_walk(root))
    taken = {folder for path, reason in entries if not reason for folder in path.parents}
    runs = {path.parent for path, reason in entries if path.name == _MATTERGEN}
    superseded = _superseded([path for path, reason in entries if not reason])
    tables = [path for path, reason in entries if reason == _IS_TABLE]
    for path, reason in entries:
        name = _printable(prefix + path.relative_to(root).as_posix())
        if not reason and runs & set(path.parents) and _MATTERGEN_COPY.fullmatch(path.name):
            reason = f"its crystal is in {_MATTERGEN}"
        elif reason == _ALONE and ARCHIVE.search(path.name):
            if "trajector" in path.name.lower():
                reason = "it holds the steps of generation, and not its results"
            elif depth and path.parent not in taken:
                _add_folder(found, path, f"{name}/", scratch, depth - 1)
                continue
        elif packed and not taken and tables == [path]:
            found.inputs.extend(from_csv(path, scratch).inputs)
            continue
        if reason := reason or superseded.get(path):
            found.passed_over[name] = reason
        else:
            found.inputs.extend(Input(name, path).separated())


def _superseded(paths: list[Path]) -> dict[Path, str]:
    """{a VASP run's file: why it is no input}, for all but the last structure of each run."""
    runs = defaultdict(list)
    for path in paths:
        if named := _VASP.fullmatch(path.name):
            before, kind, after, stage = (part or "" for part in named.groups()[:4])
            order = int(stage[6:] or -1) if stage else math.inf
            runs[path.parent, before, after].append((kind.lower() == "cont", order, path))
    reasons: dict[Path, str] = {}
    for files in (sorted(one, reverse=True) for one in runs.values() if max(one)[0]):
        empty = [*itertools.takewhile(_is_empty, (path for *_, path in files[:-1]))]
        last = files[len(empty)][2]
        why = f"its VASP run is read from {_printable(last.name)}"
        reasons |= {path: why for *_, path in files if path != last}
        reasons |= dict.fromkeys(empty, f"it is empty, so {why}, which may not be relaxed")
    return reasons


def _is_empty(path: Path) -> bool:
    try:
        return not _bytes(path, _SNIFFED_BYTES).strip()
    except ValueError:  # its row will say why
        return False


def _walk(folder: Path) -> Iterator[tuple[Path, str | None]]:
    """Everything in it, each with the reason why it is no input, if it is none."""
    try:
        paths = list(folder.iterdir())
    except OSError as error:
        yield folder, f"it cannot be opened: {error.strerror}"
        return
    for path in paths:
        is_folder = os.path.isdir(path)
        if _HIDDEN.search(path.name):
            yield path, "it is hidden"
        elif is_folder and path.is_symlink():
            yield path, "it is a link to a folder"
        elif is_folder:
            yield from _walk(path)
        elif reasons := [why for name, why in _NOT_INPUTS.items() if name.search(path.name)]:
            yield path, reasons[0]
        else:
            yield path, None if _is_structure(path) else "it is no CIF, POSCAR, XYZ or JSON crystal"


def _printable(name: str) -> str:
    return name.encode(errors="surrogateescape").decode(errors="replace")


def _from_list(path: Path, scratch: Scratch) -> list[Input]:
    with _opened(path, scratch) as file:
        lines = [line.strip() for line in file]
    lines = [line for line in lines if line and not line.startswith("#")]
    files = [_locate(line, path.parent) for line in lines]
    if not any(map(os.path.isfile, files)):
        found = f"no file that exists, such as {lines[0][:100]!r}" if lines else "no files"
        raise UsageError(f"{path} lists {found}. For a table of structures, use --csv.")
    # By file name, unless two different files share theirs.
    names = Counter(file.name for file in set(files))
    return [Input(file.name if names[file.name] == 1 else str(file), file) for file in files]


def _locate(line: str, folder: Path) -> Path:
    """From the working folder, as upstream; failing that, from the list's own."""
    plain = os.path.expanduser(line.strip("\"'").replace("\\", "/"))
    tries = (Path(line), folder / line, Path(plain), folder / plain)
    return next(filter(os.path.isfile, tries), Path(plain))


def from_csv(path: Path, scratch: Scratch) -> Found:
    """An input for each row of a table, from the column that holds structures."""
    if any(kind.search(path.name) for kind in (ARCHIVE, DATABASE, _JSON)):
        return from_cifs(path, scratch)
    rows: list[tuple[list[str], str | None, str]] = []  # what may be a structure, problem, formula
    limit = csv.field_size_limit(16 * MAX_BYTES)
    try:
        with _opened(path, scratch) as file:
            separator, names, columns = _header(file, path)
            width = len(names)
            stating = [names.index(one) for one in map(_plain, _FORMULAS) if one in names]
            for cells in _records(file, separator):
                if isinstance(cells, str):
                    rows.append(([""] * len(columns), cells, ""))
                # In a table of one column, "" is how pandas writes a sample that is missing.
                elif any(cell.strip() for cell in cells) or len(cells) == width == 1:
                    long = any(cell.strip() for cell in cells[width:])
                    problem = "its row has more cells than the header: put it in quotes"
                    cells += [""] * (width - len(cells))
                    formula = cells[stating[0]][:200] if stating else ""
                    rows.append(([cells[at] for at in columns], problem if long else None, formula))
    except csv.Error as error:
        raise UsageError(f"Row {len(rows) + 1} of {path} is broken ({error}).") from None
    finally:
        csv.field_size_limit(limit)
    if not rows:
        raise UsageError(f"{path} has no rows under its header.")
    # A column called `structure` may hold words such as "rocksalt".
    best = max(range(len(columns)), key=lambda at: any(texts.is_structure(r[0][at]) for r in rows))
    return Found(
        [
            Input(f"{path.name}:{n}", row[best], problem, formula)
            for n, (row, problem, formula) in enumerate(rows, 1)
        ]
    )


def _records(file: Iterator[str], separator: str) -> Iterator[list[str] | str]:
    """Each row's cells, or the problem of a row that is cut short within quotes.

    Raises csv.Error where it cannot tell at which line the next row starts.
    """
    taken: list[str] = []  # the lines of the row that is being read

    def reader(*first: str) -> Iterator[list[str]]:
        def lines() -> Iterator[str]:
            for line in itertools.chain(first, file):
                taken.append(line)
                yield line

        return csv.reader(lines(), delimiter=separator, skipinitialspace=True, strict=True)

    rows, started = reader(), False
    while True:
        taken.clear()
        try:
            yield next(rows)
        except StopIteration:
            return
        except csv.Error as error:
            if started and "end of data" in str(error):
                yield f"its row is cut short: a quote is open for the last {len(taken)} lines"
                return
            if len(taken) < 2:
                raise
            # The quote that seemed to close the cell may open the next row's structure.
            if not any(map(texts.is_structure, cells := next(rows := reader(taken[-1])))):
                raise
            yield "its row is cut short: a quote is never closed"
            yield cells
        started = True


def _header(file: io.TextIOWrapper, path: Path) -> tuple[str, list[str], list[int]]:
    """Reads up to the header, which a title may precede. Gives the separator, the columns' names,
    and the places of those in COLUMNS."""
    for _ in range(_HEADER_LINES):
        line = file.readline(MAX_BYTES)
        for mark in ",;\t|":
            names = [_plain(cell) for cell in next(csv.reader([line], delimiter=mark), [])]
            present = [wanted for wanted in COLUMNS if _plain(wanted) in names]
            for wanted in present:
                if names.count(_plain(wanted)) > 1:
                    raise UsageError(f"{path} has two columns named {wanted}: remove one.")
            if present:
                return mark, names, [names.index(_plain(wanted)) for wanted in present]
    raise _NoColumn(f"{path} has no column named {', '.join(COLUMNS[:-1])} or {COLUMNS[-1]}.")


def _plain(name: str) -> str:
    return "".join(name.lower().split()).strip('"').replace("_", "").replace("-", "")
