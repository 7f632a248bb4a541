"""The predictor's table, made from the records that no task uses."""

import contextlib
import functools
import hashlib
import statistics
import threading
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from harness.errors import UsageError
from harness.files import replacing
from harness.paths import cache_dir

from . import records
from .inside import graph, shifts
from .molecules import RESERVED

_LOCK = threading.Lock()


def build(without: Iterable[int]) -> str:
    """Also left out: other records of those molecules, their stereoisomers and tautomers."""
    hidden = [records.read(number)["graph"] for number in without]
    sizes = {(len(one.elements), sum(one.hydrogens)) for one in hidden}
    skeletons = {one.skeleton() for one in hidden}
    measured: dict[shifts.Key, list[float]] = defaultdict(list)
    for record in map(records.read, records.texts()):
        one = record["graph"]
        if (len(one.elements), sum(one.hydrogens)) in sizes and one.skeleton() in skeletons:
            continue
        layers = one.environments()
        own: dict[shifts.Key, list[float]] = defaultdict(list)
        for nucleus in ("13C", "1H"):
            for atom, shift in record[nucleus]:
                for radius, layer in enumerate(layers):
                    own[nucleus == "1H", radius, layer[atom]].append(shift)
        for key, values in own.items():  # a molecule has one vote, however symmetric it is
            measured[key].append(statistics.fmean(values))
    return shifts.pack(measured)


def table() -> str:
    """Built once, and kept in the user's cache."""
    with _LOCK:
        return _cached(records.path(), cache_dir())


@functools.lru_cache(maxsize=1)
def _cached(source: Path, cache: Path) -> str:
    digest = hashlib.sha256(repr(RESERVED).encode())
    for part in (source, __file__, records.__file__, graph.__file__, shifts.__file__):
        digest.update(Path(part).read_bytes())
    kept = cache / "spectra" / f"shifts-{digest.hexdigest()[:16]}.txt"
    with contextlib.suppress(OSError, ValueError):
        checksum, text = kept.read_text().split()
        if checksum == _checksum(text):
            return text
    text = build(RESERVED)
    with contextlib.suppress(UsageError), replacing(kept) as file:  # the cache may be read-only
        file.write(f"{_checksum(text)}\n{text}\n")
    return text


def _checksum(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
