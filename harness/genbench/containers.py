"""Open compressed files, archives and databases, within limits. Nothing in them is trusted."""

import bz2
import gzip
import io
import itertools
import json
import lzma
import re
import stat
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, Self

from harness.errors import UsageError
from harness.messages import one_line

MAX_UNPACKED_BYTES = 2 << 30
MAX_MEMBERS = 200_000
COMPRESSED = r"(\.(gz|bz2|xz))?"
ARCHIVE = re.compile(rf"(?i)\.(zip|tar{COMPRESSED}|tgz|tbz2?|txz)$")
DATABASE = re.compile(r"(?i)\.(traj|db|parquet)$")
DAMAGED = (OSError, EOFError, zlib.error, lzma.LZMAError)
_OPENERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_CHUNK_BYTES = 1 << 20


def decompressing(path: Path) -> IO[bytes]:
    """The file's contents, whether or not it is compressed with gzip, bzip2 or xz."""
    with open(path, "rb") as file:
        start = file.read(5)
    opener = next((one for magic, one in _OPENERS.items() if start.startswith(magic)), open)
    return opener(path, "rb")


class Scratch:
    """Where one run's archives are unpacked. The limits hold for all of them together."""

    def __init__(self) -> None:
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self._bytes = self._members = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._folder:
            self._folder.cleanup()

    def unpack(self, archive: Path) -> tuple[Path, dict[str, str]]:
        """A folder with the archive's plain files, and {each other member: why it is left out}."""
        left_out = {}
        try:
            top = self._new_folder()
            for name, size, source in _members(archive):
                self._spend(archive, size, members=1)
                if source is None:
                    left_out[name] = "it is a link, or no plain file"
                    continue
                # Whatever its name says, it stays inside the folder.
                parts = [one for one in re.split(r"[/\\]", name) if one not in ("", ".", "..")]
                target = top.joinpath(*parts or ["unnamed"])
                target.parent.mkdir(parents=True, exist_ok=True)
                if target.exists():  # an archive may hold a name twice
                    target = target.with_name(f"{self._members}-{target.name}")
                with source, open(target, "xb") as file:
                    while chunk := source.read(_CHUNK_BYTES):  # never more than `size`
                        file.write(chunk)
        except (*DAMAGED, tarfile.TarError, zipfile.BadZipFile, RuntimeError, ValueError) as error:
            raise UsageError(one_line(f"Cannot unpack {archive.name}: {error}")) from None
        return top, left_out

    def decompressed(self, path: Path) -> Path:
        """The file itself, or if it is compressed, a plain copy."""
        with decompressing(path) as source:
            if isinstance(source, io.BufferedReader):
                return path
            with open(target := self._new_folder() / "plain", "wb") as file:
                while chunk := source.read(_CHUNK_BYTES):
                    self._spend(path, len(chunk))
                    file.write(chunk)
        return target

    def _new_folder(self) -> Path:
        self._folder = self._folder or tempfile.TemporaryDirectory(prefix="genbench-")
        return Path(tempfile.mkdtemp(dir=self._folder.name))

    def _spend(self, path: Path, size: int, members: int = 0) -> None:
        self._bytes, self._members = self._bytes + size, self._members + members
        if self._bytes > MAX_UNPACKED_BYTES or self._members > MAX_MEMBERS:
            limit = f"{MAX_UNPACKED_BYTES >> 30} GiB or {MAX_MEMBERS} files"
            raise UsageError(f"{path.name} unpacks to over {limit}: split it.")


def _members(archive: Path) -> Iterator[tuple[str, int, IO[bytes] | None]]:
    """Each file's name, size and contents. A link or a device has no contents."""
    if archive.suffix.lower() == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            for info in (one for one in zipped.infolist() if not one.is_dir()):
                is_link = stat.S_ISLNK(info.external_attr >> 16)
                yield info.filename, info.file_size, None if is_link else zipped.open(info)
        return
    with tarfile.open(archive) as tar:
        for member in (one for one in tar if not one.isdir()):
            # tar stores the second of two hard links as a pointer to the first.
            first = tar.getmember(member.linkname) if _points_back(tar, member) else member
            yield member.name, first.size, tar.extractfile(first) if first.isfile() else None


def _points_back(tar: tarfile.TarFile, member: tarfile.TarInfo) -> bool:
    return member.islnk() and member.linkname in tar.getnames()


def text_of(atoms: Any) -> str:
    """ASE's atoms as extended XYZ, with only what the scores read."""
    import ase.io

    plain = ase.Atoms(atoms.numbers, atoms.positions, cell=atoms.cell, pbc=atoms.pbc)
    plain.info = {key: atoms.info[key] for key in ("occupancy",) if key in atoms.info}
    ase.io.write(file := io.StringIO(), plain, format="extxyz")
    return file.getvalue()


def records(path: Path) -> list[str]:
    """The text of each structure in one of ASE's trajectories or databases, or a Parquet file."""
    try:
        if path.stat().st_size > MAX_UNPACKED_BYTES:
            raise ValueError(f"it is over {MAX_UNPACKED_BYTES >> 30} GiB: split it.")
        found = list(itertools.islice(_records(path), MAX_MEMBERS + 1))
    except Exception as error:  # each library has kinds of its own
        raise UsageError(one_line(f"Cannot read {path}: {error}")) from None
    if not 0 < len(found) <= MAX_MEMBERS:
        raise UsageError(f"{path} must hold from 1 to {MAX_MEMBERS} structures.")
    return found


def _records(path: Path) -> Iterator[str]:
    if (kind := path.suffix.lower()[1:]) != "parquet":
        import ase.io

        frames = ase.io.iread(path, ":", format=kind, do_not_split_by_at_sign=True)
        yield from map(text_of, frames)
        return
    import pyarrow.parquet

    file = pyarrow.parquet.ParquetFile(path)
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    if sum(group.total_byte_size for group in groups) > MAX_UNPACKED_BYTES:
        raise ValueError(f"it unpacks to over {MAX_UNPACKED_BYTES >> 30} GiB: split it.")
    for batch in file.iter_batches(1024):
        yield from (json.dumps(row, default=str) for row in batch.to_pylist())
