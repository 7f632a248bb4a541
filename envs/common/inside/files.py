"""Find and read the files that an agent has left."""

from __future__ import annotations

import fnmatch
import json
import os

from .errors import Unreadable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from harness import Submission


def matching(submission: Submission, pattern: str, anywhere: bool = True) -> list[str]:
    """The files that the agent made and whose name or path matches, nearest first."""
    found = [
        path
        for path in submission.files
        if (anywhere or "/" not in path)
        and fnmatch.fnmatchcase(path if "/" in pattern else os.path.basename(path), pattern)
    ]
    return sorted(found, key=lambda path: (path.count("/"), path))


def exists(submission: Submission, filename: str) -> bool:
    """Whether the workspace has anything at that path, even a broken link."""
    return os.path.lexists(os.path.join(submission.workdir, filename))


def locate(submission: Submission, filename: str, anywhere: bool = True) -> str:
    """That exact path, else the nearest file that the agent made and whose name matches."""
    if exists(submission, filename):
        return filename
    if not (found := matching(submission, filename, anywhere)):
        raise Unreadable(f"there is no {filename}")
    return found[0]


def read_path(submission: Submission, path: str) -> str:
    """The text at exactly that path, with Unix line endings. Else it raises Unreadable."""
    try:
        data = submission.read(path)
    except OSError as error:
        raise Unreadable(f"{path} cannot be read: {error.strerror or error}") from None
    text = data.decode(json.detect_encoding(data), "replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(submission: Submission, filename: str, anywhere: bool) -> str:
    """The text of the file that `locate` finds."""
    return read_path(submission, locate(submission, filename, anywhere))
