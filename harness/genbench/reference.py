"""The reference data on this machine, and what to say where it is absent."""

import contextlib
import functools
import gzip
import hashlib
import json
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from harness.errors import HarnessError, Skipped
from harness.genbench.analysis import Cell
from harness.genbench.bawl import shorten
from harness.genbench.inside.chemistry import formulas_in
from harness.tasks import data

INDEX_FORMAT = 1
REFERENCES = ("auto", "lemat-bulk", "mp20")
TABLES = "LeMat-GenBench's tables at 5bab2cd"


def path(name: str) -> Path:
    """One of the small files."""
    if not (file := data.folder("genbench") / "reference" / name).is_file():
        raise Skipped(f"{file} is missing: run `harness data fetch genbench`.")
    return file


def table(name: str) -> Any:
    """A reference file's JSON. Raises HarnessError, with the fix, if it is damaged."""
    try:
        return json.loads(path(name).read_bytes())
    except ValueError:
        raise HarnessError(f"{path(name)} is damaged: run `harness data fetch genbench`.") from None


def bulk_path(name: str, reference: str) -> Path | None:
    """LeMat-Bulk's file of that name, or None if MP-20 is to stand in."""
    file = data.folder("lemat-bulk") / name
    if reference == "lemat-bulk" and not file.is_file():
        raise Skipped(f"{file} is missing: run `harness data fetch lemat-bulk`.")
    return file if reference != "mp20" and file.is_file() else None


def short_digest(text: str) -> int:
    """64 bits: among five million, a false match has a chance of 3 in 10¹³."""
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)


class Mp20:
    """The hashes of MP-20. It has no structures to compare with."""

    name = "MP-20 (not comparable with the leaderboard: `harness data fetch lemat-bulk`)"

    def __init__(self) -> None:
        with gzip.open(path("mp20_bawl_fingerprints.txt.gz"), "rt") as file:
            self._hashes = set(file.read().split())

    @functools.cached_property
    def _short(self) -> set[str]:
        return set(map(shorten, self._hashes))

    @functools.cached_property
    def formulas(self) -> set[str]:
        """Each composition that the set holds."""
        return formulas_in(self._hashes)

    def has(self, formula: str, fingerprint: str, short: bool) -> bool:
        """Whether the set holds this BAWL hash, full or `short`."""
        return fingerprint in (self._short if short else self._hashes)


class Bulk:
    """LeMat-Bulk's index, which stays on disk."""

    name = "LeMat-Bulk compatible_pbe at 0dc17eea"

    def __init__(self, file: Path) -> None:
        self._file = file
        with self._connection() as index:
            if index.execute("PRAGMA user_version").fetchone()[0] != INDEX_FORMAT:
                raise sqlite3.DatabaseError("another format")

    @contextlib.contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        """A new one each time, since none may cross a fork."""
        try:
            address = f"{self._file.as_uri()}?immutable=1"
            with contextlib.closing(sqlite3.connect(address, uri=True)) as index:
                yield index
        except sqlite3.DatabaseError as error:
            raise HarnessError(
                f"Cannot use {self._file} ({error}): delete it, and run "
                "`harness data fetch lemat-bulk`."
            ) from None

    def _column(self, name: str, formula: str) -> list[Any]:
        with self._connection() as index:
            query = f"SELECT {name} FROM crystals WHERE formula = ?"
            return [value for (value,) in index.execute(query, (short_digest(formula),))]

    def has(self, formula: str, fingerprint: str, short: bool) -> bool:
        """Whether a crystal of this formula has this BAWL hash, full or `short`."""
        return short_digest(fingerprint) in self._column("short" if short else "bawl", formula)

    def cells(self, formula: str) -> list[Cell]:
        """Every known crystal of this formula."""
        return [_unpack(blob) for blob in self._column("cell", formula)]


def pack(lattice: Any, numbers: list[int], positions: Any) -> bytes:
    """Little-endian 32-bit floats for the lattice and the Cartesian positions, then a byte a Z."""
    return np.array([*lattice, *positions], "<f4").tobytes() + bytes(numbers)


def _unpack(blob: bytes) -> Cell:
    count = (len(blob) - 36) // 13
    vectors = np.frombuffer(blob[:-count], "<f4").reshape(-1, 3).astype(float)
    return Cell(vectors[:3], list(blob[-count:]), vectors[3:] @ np.linalg.inv(vectors[:3]))


def known_crystals(reference: str) -> Bulk | Mp20:
    """LeMat-Bulk if `reference` leads to its index, or else MP-20."""
    file = bulk_path("index.sqlite", reference)
    return Bulk(file) if file else Mp20()
