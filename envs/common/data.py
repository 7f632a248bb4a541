"""The outside data of the science environments."""

import gzip
from collections.abc import Sequence
from pathlib import Path

from harness.tasks.data import Converted, Dataset, File

_RAW = "https://raw.githubusercontent.com"
_CASCADE = f"{_RAW}/patonlab/CASCADE/4e6f5a9e50162c80cf2382397bdfa41334ff2e0d"
_CRABNET = f"{_RAW}/anthony-wang/CrabNet/457b4d4835737ecbe4dd33e53174bd818bd82143"

dataset = Dataset(
    "nmrshiftdb2, under its database licence; the Materials Project through Matbench, CC BY 4.0",
    [
        File(
            "nmr/NMR8K.sdf.gz",
            f"{_CASCADE}/data/NMR8K/NMR8K.sdf.gz",
            "d272fe88bb15f6e48cda968d323f8f8d6606447aef3308d18fdf036a50e298cc",
        ),
        Converted(
            "materials/mp_e_form.csv.gz",
            [
                File(
                    "downloads/mp_e_form.csv",
                    f"{_CRABNET}/data/matbench/mp_e_form.csv",
                    "90e895635c96447c5be4e9070d26f26e1b4d17925102a6597ae3c4d79c32555b",
                )
            ],
            f"{__name__}:compress",
        ),
    ],
)


def compress(sources: Sequence[Path], target: Path) -> None:
    """Gzip the one source, to the same bytes each time."""
    target.write_bytes(gzip.compress(sources[0].read_bytes(), mtime=0))
