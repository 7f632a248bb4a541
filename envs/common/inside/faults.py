"""Tell the harness that an instrument has failed, and not the agent's call."""

import contextlib
import errno
from collections.abc import Iterator

from harness.errors import SandboxError, Undecided

# What no input causes in code that opens no file of the agent's: a library or its data is missing.
INSTALLATION = (ImportError, OSError)
_SCARCE = (errno.ENOMEM, errno.EMFILE, errno.ENFILE, errno.EAGAIN)


@contextlib.contextmanager
def ours(what: str, kinds: tuple[type[Exception], ...] = (Exception,)) -> Iterator[None]:
    """Make a failure of these kinds an error of the episode, and not a failed call or a score.

    The message names only its kind, since a library's own words may quote a secret.
    """
    try:
        yield
    except SandboxError:
        raise
    except kinds as error:
        blame = Undecided if _is_shortage(error) else SandboxError
        raise blame(f"{what} failed ({type(error).__name__}).") from None


def _is_shortage(error: Exception) -> bool:
    """An agent can use up what it shares with its tools. A library then also fails to load."""
    if isinstance(error, OSError):
        return error.errno in _SCARCE
    unloadable = isinstance(error, ImportError) and not isinstance(error, ModuleNotFoundError)
    return unloadable or isinstance(error, MemoryError | SystemError)
