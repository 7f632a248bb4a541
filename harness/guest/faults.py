"""Tell from an exception whether a tool or a grader lacks something of its own."""

from __future__ import annotations

import os
import sys

from harness.guest import importer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType


def lacks_a_name(error: BaseException, on_host: bool = False) -> bool:
    """Whether its own code names a library or a variable that does not exist."""
    if not isinstance(error, ModuleNotFoundError | NameError):
        return False
    frame = _frames(error)[-1]
    if isinstance(error, ImportError) and not on_host and not all(map(_is_closed, sys.path)):
        return False  # it may be a module that the agent was to write
    return _is_own(frame, on_host) and error.name in frame.f_code.co_names


def missing_file(error: BaseException, agents_text: str) -> str | None:
    """The path, if it is one that the agent has not named."""
    path = error.filename if isinstance(error, FileNotFoundError | NotADirectoryError) else None
    if not isinstance(path, str | bytes | os.PathLike):
        return None
    path = os.fsdecode(path)
    return None if os.path.basename(path) in agents_text else path


def is_out_of_reach(path: str, error: BaseException) -> bool:
    """Whether this user could not have made the file, or it lies beside the code on the host."""
    sources = {os.path.dirname(one.f_code.co_filename) for one in _frames(error) if _is_own(one)}
    if any(path.startswith(folder + "/") for folder in sources - {"", "/tmp"}):
        return True
    folder = os.path.abspath(path)
    while not os.path.isdir(folder):
        folder = os.path.dirname(folder)
    return not os.access(folder, os.W_OK) or path.startswith("/dev/null/")


def _frames(error: BaseException) -> list[FrameType]:
    found, trace = [], error.__traceback__
    while trace:
        found.append(trace.tb_frame)
        trace = trace.tb_next
    return found


def _is_own(frame: FrameType, on_host: bool = False) -> bool:
    """A tool may also run the agent's code: from a text, from a file, or by importing it."""
    sent = frame.f_globals.get("__file__") == importer.nowhere(frame.f_globals.get("__name__", ""))
    return (sent or on_host) and frame.f_code.co_filename != "<string>"


def _is_closed(folder: str) -> bool:
    """Whether it is a folder of installed packages, and no place for an agent's module."""
    return (
        folder.startswith((sys.prefix, sys.base_prefix, "/usr/", "/opt/")) or "-packages" in folder
    )


def describe(error: BaseException) -> str:
    """The exception, and where it was raised."""
    last = _frames(error)[-1]
    place = f" ({os.path.basename(last.f_code.co_filename)}, line {last.f_lineno})"
    return f"{type(error).__name__}: {error}"[:2000] + place
