"""Outside data sets: pinned, checksummed, and fetched into the data folder."""

import contextlib
import logging
import os
import pkgutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.metadata import entry_points
from pathlib import Path

from harness.errors import HarnessError, UsageError
from harness.messages import one_line, say, suggest
from harness.paths import data_dir


@dataclass(frozen=True)
class File:
    """A file that is kept as it is downloaded."""

    path: str  # under the data set's folder
    url: str
    sha256: str | None  # None where we know of no checksum
    essential: bool = True  # without the others, only some tasks are skipped


@dataclass(frozen=True)
class Converted:
    """A file that is made from downloads, which are deleted once every such file is there."""

    path: str
    sources: Sequence[File]
    function: str  # `module:name`, called with the sources' paths and the path to write
    essential: bool = True


@dataclass(frozen=True)
class Dataset:
    """An entry point of the group `harness.tasks.data`."""

    credit: str
    files: Sequence[File | Converted]


def names() -> list[str]:
    """Every installed data set, in alphabetical order."""
    return sorted(entry_points(group="harness.data").names)


def _dataset(name: str) -> Dataset:
    """`NAME/FOLDER` is the part of a data set that lies under that folder."""
    name, _, part = name.partition("/")
    if name not in names():
        known = ", ".join(names())
        raise UsageError(f"Unknown data set {name!r}: choose from {known}.{suggest(name, names())}")
    found: Dataset = entry_points(group="harness.data")[name].load()
    if not part:
        return found
    prefix = f"{part.rstrip('/')}/"
    files = [
        replace(file, path=file.path.removeprefix(prefix))
        for file in found.files
        if file.path.startswith(prefix)
    ]
    if not files:
        raise UsageError(f"The data set {name} has no folder {part!r}.")
    return replace(found, files=files)


def folder(name: str) -> Path:
    """Where a data set's files go. It may not exist yet."""
    return data_dir() / name


def missing(name: str) -> list[File | Converted]:
    """The data set's files that are not on the disk. No checksum is read."""
    return [file for file in _dataset(name).files if not (folder(name) / file.path).is_file()]


def is_present(name: str) -> bool:
    """Whether all of the data set's essential files are on the disk."""
    return not any(file.essential for file in missing(name))


def require(name: str) -> None:
    """Download on first use, unless the user has named a folder of their own."""
    if is_present(name):
        return
    if os.environ.get("HARNESS_DATA"):
        first = next(file for file in missing(name) if file.essential)
        raise UsageError(
            f"{folder(name) / first.path} is missing: run `harness data fetch {name}`."
        )
    fetch(name)


def fetch(name: str) -> Path:
    """Get whatever is absent or altered. HARNESS_DATA_MIRROR replaces each address's host."""
    dataset, home = _dataset(name), folder(name)
    say(f"Fetching {name} ({dataset.credit}) into {home}.")
    for file in dataset.files:
        if isinstance(file, File):
            _download(file, home)
        elif not (home / file.path).is_file():
            _convert(file, home)
    for file in dataset.files:
        for source in file.sources if isinstance(file, Converted) else ():
            with contextlib.suppress(OSError):
                (home / source.path).unlink()
                (home / source.path).parent.rmdir()
    return home


def _download(file: File, home: Path) -> Path:
    import pooch
    import requests

    pooch.get_logger().setLevel(logging.WARNING)
    url, target = file.url, home / file.path
    if mirror := os.environ.get("HARNESS_DATA_MIRROR"):
        url = f"{mirror.rstrip('/')}/{url.split('/', 3)[3]}"
    if not file.sha256 and not target.exists():
        say(f"Downloading {target.name}, for which no checksum is pinned.")
    try:
        download = pooch.HTTPDownloader(timeout=60, chunk_size=1 << 20)
        pooch.retrieve(url, file.sha256, target.name, target.parent, downloader=download)
    except requests.RequestException as error:
        cause = getattr(error.response, "status_code", None) or type(error).__name__
        raise HarnessError(
            f"Could not download {url} ({cause}): check the network or set HARNESS_DATA_MIRROR."
        ) from None
    except ValueError:
        raise HarnessError(f"{url} does not match its pinned checksum, and was not kept.") from None
    except OSError as error:
        raise HarnessError(one_line(f"Could not write {target}: {error}")) from None
    return target


def _convert(file: Converted, home: Path) -> None:
    """The file appears whole or not at all."""
    sources, target = [_download(source, home) for source in file.sources], home / file.path
    partial = target.with_name(f"{target.name}.{os.getpid()}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        pkgutil.resolve_name(file.function)(sources, partial)
        partial.replace(target)
    except Exception as error:
        fix = f"If a download is damaged, delete {sources[0].parent} and fetch again."
        raise HarnessError(one_line(f"Could not make {target} ({error!r}). {fix}")) from None
    finally:
        partial.unlink(missing_ok=True)
