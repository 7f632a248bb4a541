"""An agent that is a program in the sandbox, and the port through which it reaches the host.

The guest only carries bytes: whatever they mean is decided on the host. It reads them only while
the host asks for them, so a flood waits in the kernel's buffers.
"""

from __future__ import annotations

import _socket
import os
import select

from harness.guest import frames, kernel
from harness.guest.output import Output

TYPE_CHECKING = False
if TYPE_CHECKING:
    from harness.guest.frames import Message
    from harness.guest.loop import Loop
    from harness.guest.shell import Shell

_MAX_CONNECTIONS = 64
_READ_BYTES = 1 << 18
_OUTPUT_BYTES, _ERROR_BYTES = 100_000, 2000


class Program:
    """Listens on loopback from the start. A connection has a number, and gets one reply."""

    def __init__(self, loop: Loop) -> None:
        self._loop, self.pid = loop, 0
        self._listener = _socket.socket()
        self._listener.bind(("127.0.0.1", 0))
        self._listener.listen(_MAX_CONNECTIONS)
        self._listener.setblocking(False)
        self.port: int = self._listener.getsockname()[1]
        self._open: dict[int, _socket.socket] = {}
        self._silent: set[int] = set()  # they will send no more
        self._unsent: dict[int, memoryview] = {}
        self._accepted = 0
        self._output, self._errors = Output(_OUTPUT_BYTES), Output(_ERROR_BYTES)

    def start(self, shell: Shell, command: str, given: bytes) -> None:
        """Run `command` as the agent's shell would, with `given` on its standard input."""
        stdin = kernel.memory_file(b"prompt")
        frames.write(stdin, given)
        os.lseek(stdin, 0, os.SEEK_SET)
        (output, stdout), (errors, stderr) = os.pipe(), os.pipe()
        self._loop.watch(output, self._output.add)
        self._loop.watch(errors, self._errors.add)
        try:
            self.pid = shell.start_apart(command, stdin, stdout, stderr)
        finally:
            for fd in (stdin, stdout, stderr):
                os.close(fd)

    def answer(self, number: int, reply: bytes) -> bool:
        """Send `reply` during the next `listen`, then close. Whether anyone still waits for it."""
        self._unsent[number] = memoryview(reply)
        self._silent.add(number)
        try:
            return bool(self._open[number].recv(1, _socket.MSG_PEEK))
        except OSError as error:
            return isinstance(error, BlockingIOError)

    def listen(self, seconds: float) -> tuple[Message, bytes]:
        """Wait until bytes arrive, the program ends or the time is up.

        `pieces` has the connection and the size of each stretch of the bytes. Size 0 is its end.
        """
        pieces: list[tuple[int, bytes]] = []

        def heard() -> bool:
            self._accept()
            self._send()
            pieces.extend(self._receive())
            self._loop.wake_on(self._awaited())
            return bool(pieces) or self._loop.exits[self.pid] is not None

        try:
            self._loop.wait(heard, seconds)
        finally:
            self._loop.wake_on({})
        reply: Message = {"pieces": [(number, len(data)) for number, data in pieces]}
        if (code := self._loop.exits[self.pid]) is not None and not pieces:
            self._loop.turn(0)  # one read empties a pipe
            reply["exit"] = {"code": code, "output": self._output.take()}
            reply["exit"]["errors"] = self._errors.take()
        return reply, b"".join(data for _, data in pieces)

    def close(self) -> None:
        """Stop listening, so that nothing reaches the host during grading."""
        for one in (self._listener, *self._open.values()):
            one.close()

    def _awaited(self) -> dict[int, int]:
        fds = {self._open[n].fileno(): select.POLLIN for n in self._open.keys() - self._silent}
        fds |= {self._open[n].fileno(): select.POLLOUT for n in self._unsent}
        if len(self._open) < _MAX_CONNECTIONS:
            fds[self._listener.fileno()] = select.POLLIN
        return fds

    def _accept(self) -> None:
        while len(self._open) < _MAX_CONNECTIONS:
            try:
                fd, _ = self._listener._accept()  # type: ignore[attr-defined]  # noqa: SLF001
            except OSError:
                return
            self._accepted += 1
            self._open[self._accepted] = connection = _socket.socket(fileno=fd)
            connection.setblocking(False)

    def _send(self) -> None:
        for number, rest in list(self._unsent.items()):
            try:
                self._unsent[number] = rest = rest[self._open[number].send(rest) :]
            except BlockingIOError:
                continue
            except OSError:
                rest = rest[:0]
            if not rest:
                del self._unsent[number]
                self._silent.remove(number)
                self._open.pop(number).close()

    def _receive(self) -> list[tuple[int, bytes]]:
        pieces = []
        for number in sorted(self._open.keys() - self._silent):
            try:
                data = self._open[number].recv(_READ_BYTES)
            except BlockingIOError:
                continue
            except OSError:
                data = b""
            if not data:
                self._silent.add(number)
            pieces.append((number, data))
        return pieces
