"""Upstream's downloads to the files that we read. Each function takes (sources, target)."""

import contextlib
import csv
import gzip
import json
import math
import pickle
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pymatgen.core import Element

from harness.genbench import reference
from harness.genbench.bawl import shorten
from harness.genbench.distribution import MMD_COLUMNS, mean_kernel
from harness.genbench.inside.chemistry import formula_key
from harness.messages import say

_BATCH_ROWS = 4096


class _DataOnly(pickle.Unpickler):
    """A pickle may name any function. These need only those that rebuild an array."""

    def find_class(self, module: str, name: str) -> Any:
        allowed = ("numpy._core.multiarray._reconstruct", "numpy.ndarray", "numpy.dtype")
        if f"{module}.{name}" not in allowed:
            raise ValueError(f"it asks for {module}.{name}")
        return super().find_class(module, name)


def _unpickle(path: Path) -> Any:
    with open(path, "rb") as file:
        return _DataOnly(file).load()


def _rows(path: Path, *columns: str) -> Iterator[tuple[Any, ...]]:
    """A few thousand at a time, so that memory does not grow with the file."""
    from pyarrow import parquet

    with parquet.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
        for batch in file.iter_batches(_BATCH_ROWS, columns=list(columns), use_threads=False):
            yield from zip(*(batch.column(name).to_pylist() for name in columns), strict=True)


def _write_table(target: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    with gzip.open(target, "wt", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(header)
        writer.writerows(rows)


def _composition(species: Sequence[str]) -> str:
    return " ".join(f"{symbol}{count}" for symbol, count in sorted(Counter(species).items()))


def mmd_values(sources: Sequence[Path], target: Path) -> None:
    """The pickled reference values for MMD, as a CSV with MMD_COLUMNS."""
    values = _unpickle(sources[0])
    table = np.array([values[name] for name in MMD_COLUMNS]).T
    np.savetxt(target, table, "%.17g", ",", header=",".join(MMD_COLUMNS), comments="")


def mmd_self_terms(sources: Sequence[Path], target: Path) -> None:
    """Each column's mean kernel with itself, as JSON, so that no run computes it."""
    values = _unpickle(sources[0])
    terms = {name: mean_kernel(values[name], values[name]) for name in MMD_COLUMNS}
    target.write_text(json.dumps({"sigma": 1.0, "mean_kernel_reference_reference": terms}))


def mp20_hashes(sources: Sequence[Path], target: Path) -> None:
    """The pickled hashes of MP-20, sorted and gzipped, one a line."""
    lines = "".join(f"{one}\n" for one in sorted(_unpickle(sources[0])))
    target.write_bytes(gzip.compress(lines.encode()))


def mp20_hull(sources: Sequence[Path], target: Path) -> None:
    """Each model's file stops a little above that model's hull, and has every model's energies."""
    columns = ("mace_energy", "orb_energy", "uma_energy")
    rows = {
        name: (name, _composition(species), *energies)
        for path in sources
        for name, species, *energies in _rows(path, "material_id", "species_at_sites", *columns)
    }
    _write_table(target, ("material_id", "composition", *columns), sorted(rows.values()))


def hull(sources: Sequence[Path], target: Path) -> None:
    """A table of composition and energy, less the rows without a finite energy."""
    rows = (
        (_composition(species), energy)
        for species, energy in _rows(sources[0], "species_at_sites", "energy")
        if energy is not None and math.isfinite(energy)
    )
    _write_table(target, ("composition", "energy"), rows)


def bulk_index(sources: Sequence[Path], target: Path) -> None:
    """LeMat-Bulk's parts as one SQLite file, indexed by formula."""
    with contextlib.closing(sqlite3.connect(target)) as index:
        index.executescript(
            "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
            f"PRAGMA user_version = {reference.INDEX_FORMAT};"
            "CREATE TABLE crystals (formula INTEGER, bawl INTEGER, short INTEGER, cell BLOB);"
        )
        for number, path in enumerate(sources, 1):
            say(f"Indexing part {number} of {len(sources)}.")
            with index:
                index.executemany("INSERT INTO crystals VALUES (?, ?, ?, ?)", _crystals(path))
        index.execute("CREATE INDEX by_formula ON crystals (formula)")


def _crystals(path: Path) -> Iterator[tuple[int, int | None, int | None, bytes]]:
    numbers, digest = {element.symbol: element.Z for element in Element}, reference.short_digest
    columns = ("species_at_sites", "lattice_vectors", "cartesian_site_positions")
    for species, lattice, positions, label in _rows(path, *columns, "entalpic_fingerprint"):
        hashed = label and label.count("_") == 2
        yield (
            digest(formula_key(Counter(species))),
            digest(label) if hashed else None,
            digest(shorten(label)) if hashed else None,
            reference.pack(lattice, [numbers[symbol] for symbol in species], positions),
        )
