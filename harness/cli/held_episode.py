"""A process that keeps one episode alive between the commands of `harness play`.

It answers one JSON line with another, on a socket in a folder that only this user can enter. It
ends with its episode, which is graded as it stands after a silence as long as the task's time.
"""

import contextlib
import hashlib
import json
import os
import signal
import socket
import sys
from collections.abc import Callable, Iterator
from typing import Any

from harness import paths
from harness.errors import HarnessError, UsageError

Message = dict[str, Any]
Started = tuple[Any, Message, float]  # what has `step` and `finish`; its opening; seconds to wait
LONGEST_WAIT = 24 * 3600.0
_SHOWN = ("name", "score", "reason", "measure", "unit")  # evidence can hold reference values


def start(slot: str, begin: Callable[[contextlib.ExitStack], Started]) -> Message:
    """Run `begin` in a new process that stays, and return the episode's opening."""
    with _address(slot) as address, socket.socket(socket.AF_UNIX) as listener:
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as probe:
            probe.connect(address)
            raise UsageError("An episode is running here: `harness play stop` it, or pass --slot.")
        with contextlib.suppress(FileNotFoundError):
            os.unlink(address)
        listener.bind(address)
        listener.listen()
        if not os.fork():
            os.setsid()
            _hold(listener, begin, address)
            sys.exit()
    return ask(slot, {"verb": "show"})


def ask(slot: str, request: Message) -> Message:
    """The episode's reply. Its error is raised here."""
    with _address(slot) as address, socket.socket(socket.AF_UNIX) as connection:
        try:
            connection.connect(address)
            connection.sendall(json.dumps(request).encode() + b"\n")
            reply: Message = json.loads(connection.makefile("rb").readline())
        except (OSError, ValueError):
            raise UsageError(
                f"No episode is running in this folder's slot {slot!r}: `harness play start` one."
            ) from None
    if "error" in reply:
        raise (UsageError if reply["usage"] else HarnessError)(reply["error"])
    return reply


@contextlib.contextmanager
def _address(slot: str) -> Iterator[str]:
    """Through a descriptor, since a socket's path may have only about 100 bytes."""
    (folder := paths.cache_dir() / "play").mkdir(mode=0o700, parents=True, exist_ok=True)
    name = hashlib.sha256(os.fsencode(f"{os.getcwd()}\0{slot}")).hexdigest()[:32]
    handle = os.open(folder, os.O_PATH)
    try:
        yield f"/proc/self/fd/{handle}/{name}"
    finally:
        os.close(handle)


def _hold(
    listener: socket.socket, begin: Callable[[contextlib.ExitStack], Started], address: str
) -> None:
    """The last reply waits until the run is closed, so that the next command can open it."""
    last = connection = None
    try:
        with contextlib.ExitStack() as held:
            connection, request = _next(listener)
            with contextlib.redirect_stdout(sys.stderr):
                episode, opening, patience = begin(held)
            _let_go_of_the_terminal()
            listener.settimeout(patience)
            state = {"task": opening["task"], "run": opening["run"], "steps": 0}
            latest: Message = {}
            while True:
                if request["verb"] != "show":
                    stepping = request["verb"] == "step"
                    state["steps"] += stepping
                    latest = _shown(
                        episode.step(request["action"]) if stepping else episode.finish()
                    )
                last = (opening if request["verb"] == "show" else {}) | state | latest
                if "score" in last:
                    break
                _send(connection, last)
                try:
                    connection, request = _next(listener)
                except (TimeoutError, KeyboardInterrupt):
                    signal.signal(signal.SIGTERM, signal.SIG_IGN)
                    request = {"verb": "finish"}
    except Exception as error:
        text = str(error) if isinstance(error, HarnessError) else repr(error)
        last = {"error": text, "usage": isinstance(error, UsageError)}
    os.unlink(address)
    if connection and last:
        _send(connection, last)


def _next(listener: socket.socket) -> tuple[socket.socket, Message]:
    while True:
        connection = listener.accept()[0]
        if (line := connection.makefile("rb").readline()).endswith(b"\n"):
            return connection, json.loads(line)
        connection.close()  # it only looked whether anyone is here


def _send(connection: socket.socket, reply: Message) -> None:
    with connection, contextlib.suppress(OSError):  # after Ctrl-C, `show` has the reply
        connection.sendall(json.dumps(reply).encode() + b"\n")


def _shown(outcome: tuple[str, float, bool, bool, Message]) -> Message:
    text, reward, _, _, info = outcome
    shown = {"observation": text, "reward": reward, "images": info.get("images", [])}
    if score := info.get("score"):
        both = (*score["contract"], *score["criteria"])
        shown["criteria"] = [{key: one[key] for key in _SHOWN if key in one} for one in both]
        shown |= {
            "score": score["score"],
            "unofficial": score["unofficial"],
            "ending": info["ending"],
        }
    return shown


def _let_go_of_the_terminal() -> None:
    """Or `$(harness play start ...)` would wait until the episode ends."""
    nothing = os.open(os.devnull, os.O_RDWR)
    for number in (0, 1, 2):
        os.dup2(nothing, number)
