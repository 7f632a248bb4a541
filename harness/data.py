"""Outside data sets: pinned, checksummed, and fetched into the data folder."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path

from harness.errors import HarnessError, UsageError
from harness.messages import one_line, say, suggest
from harness.paths import data_dir


@dataclass(frozen=True)
class File:
    path: str  # under the data set's folder
    url: str
    sha256: str
    essential: bool = True  # without the others, only some tasks are skipped


@dataclass(frozen=True)
class Dataset:
    """An entry point of the group `harness.data`."""

    credit: str
    files: Sequence[File]


def names() -> list[str]:
    return sorted(entry_points(group="harness.data").names)


def _dataset(name: str) -> Dataset:
    if name not in names():
        known = ", ".join(names())
        raise UsageError(f"Unknown data set {name!r}: choose from {known}.{suggest(name, names())}")
    found: Dataset = entry_points(group="harness.data")[name].load()
    return found


def folder(name: str) -> Path:
    return data_dir() / name


def missing(name: str) -> list[File]:
    return [file for file in _dataset(name).files if not (folder(name) / file.path).is_file()]


def is_present(name: str) -> bool:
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
    import pooch
    import requests

    dataset = _dataset(name)
    say(f"Fetching {name} ({dataset.credit}) into {folder(name)}.")
    pooch.get_logger().setLevel(logging.WARNING)
    for file in dataset.files:
        url, target = file.url, folder(name) / file.path
        if mirror := os.environ.get("HARNESS_DATA_MIRROR"):
            url = f"{mirror.rstrip('/')}/{url.split('/', 3)[3]}"
        try:
            download = pooch.HTTPDownloader(timeout=60)
            pooch.retrieve(url, file.sha256, target.name, target.parent, downloader=download)
        except requests.RequestException as error:
            cause = getattr(error.response, "status_code", None) or type(error).__name__
            raise HarnessError(
                f"Could not download {url} ({cause}): check the network or set HARNESS_DATA_MIRROR."
            ) from None
        except ValueError:
            raise HarnessError(
                f"{url} does not match its pinned checksum, and was not kept."
            ) from None
        except OSError as error:
            raise HarnessError(one_line(f"Could not write {target}: {error}")) from None
    return folder(name)
