"""Record what each launch of a contract's program was given, so that a grader can repeat it.

Scripts overwrite and delete their inputs, and often pipe them in, so the files that are left at the
end would not do. The launch is stopped while its inputs are read.
"""

from __future__ import annotations

import binascii
import os
import select
import stat
import struct

from harness.guest import files, kernel

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from harness.guest.frames import Message

MAX_LAUNCHES = 2000  # the oldest are forgotten first
MAX_FILE_BYTES, MAX_LAUNCH_BYTES, MAX_BYTES = 1 << 20, 2 << 20, 12 << 20
_MAX_WORDS, _SCANNED_BYTES = 3000, 1 << 16
_NOT_INPUTS = ("/usr/", "/opt/", "/etc/", "/proc/", "/sys/", "/dev/")
_SEPARATORS = bytes.maketrans(b"\"'=,\0", b"     ")
_GET_SYSCALL_INFO, _ENTRY, _EXIT, _READ = 0x420E, 1, 2, (0, 63)


class _Piped:
    """A pipe that a launch reads its input from."""

    def __init__(self, path: str) -> None:
        self.name, self.fd = os.readlink(path), os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        self.data = b""
        self.buffer: int | None = None  # where the read that is under way puts its bytes

    def take_if_closed(self) -> bool:
        """Once nothing writes to it any more, copy the rest and leave that for the launch."""
        poll = select.poll()
        poll.register(self.fd, 0)
        if not poll.poll(0):
            return False
        reader, writer = os.pipe()
        try:
            if size := kernel.call("tee", self.fd, writer, MAX_FILE_BYTES, os.SPLICE_F_NONBLOCK):
                self.data += os.read(reader, size)
        finally:
            os.close(reader)
            os.close(writer)
        return True

    def on_syscall(self, pid: int) -> bool:
        """Copy what a read has taken. Whether the input is now whole, or too long."""
        info = kernel.buffer(bytes(88))
        kernel.call("ptrace", _GET_SYSCALL_INFO, pid, len(info), info)
        kind, first, fd, buffer = struct.unpack_from("B23xqQQ", info.raw)
        if kind == _ENTRY:
            reads = first == kernel.number(_READ) and _link(f"/proc/{pid}/fd/{fd}") == self.name
            self.buffer = buffer if reads else None
            return False
        if kind == _EXIT and self.buffer is not None and first > 0:
            with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
                self.data += os.pread(memory.fileno(), first, self.buffer)
        return len(self.data) > MAX_FILE_BYTES or self.take_if_closed()


class Recorder:
    """`launches` holds, oldest first, what `Submission.launches` describes."""

    def __init__(self, inherited: list[Message] | None) -> None:
        self.launches = inherited or []
        self._sizes = [len(ascii(launch)) for launch in self.launches]
        self._running: dict[int, list[Message]] = {}  # several, if one has become another by exec
        self._pipes: dict[int, _Piped] = {}

    def start(self, program: str, pid: int) -> None:
        """Call this while the process is stopped at its exec."""
        self._stop_listening(pid)
        argv, environ = (_texts(f"/proc/{pid}/{name}") for name in ("cmdline", "environ"))
        variables = (one.partition("=") for one in environ)
        launch: Message = {
            "program": program,
            "index": self.launches[-1]["index"] + 1 if self.launches else 0,
            "argv": argv,
            "cwd": os.readlink(f"/proc/{pid}/cwd").removesuffix(" (deleted)"),
            "env": {k: v for k, _, v in variables if len(v) < 300 and os.environ.get(k) != v},
            "stdout": _link(f"/proc/{pid}/fd/1"),
            "stdin": "",
            "files": {},
            "exit_code": None,
        }
        self._running.setdefault(pid, []).append(launch)
        self.launches.append(launch)
        self._sizes.append(0)
        passed = [word[8:] for word in argv if word.startswith("/dev/fd/") and word[8:].isdigit()]
        source, data = f"/proc/{pid}/fd/{(passed or ['0'])[0]}", b""
        mode = os.stat(source).st_mode if _link(source) else 0
        if stat.S_ISFIFO(mode):
            pipe = self._pipes[pid] = _Piped(source)
            if pipe.take_if_closed():
                self._stop_listening(pid)
                return
        elif stat.S_ISREG(mode):
            with open(source, "rb") as file:
                data = file.read(MAX_FILE_BYTES)
        self._keep(launch, data)

    def listens_to(self, pid: int) -> bool:
        """Whether the process must stop at each system call, as its input is still arriving."""
        return pid in self._pipes

    def on_syscall(self, pid: int) -> None:
        """At a traced process's system call, keeps what it has read from its pipe."""
        if pid in self._pipes and self._pipes[pid].on_syscall(pid):
            self._stop_listening(pid)

    def end(self, pid: int, exit_code: int) -> None:
        """Gives the exit code to each launch that this process made."""
        self._stop_listening(pid)
        for launch in self._running.pop(pid, ()):
            launch["exit_code"] = exit_code

    def by_program(self, names: Iterable[str]) -> dict[str, list[Message]]:
        """The launches of each named program, oldest first."""
        return {name: [one for one in self.launches if one["program"] == name] for name in names}

    def _stop_listening(self, pid: int) -> None:
        if pipe := self._pipes.pop(pid, None):
            os.close(pipe.fd)
            self._keep(self._running[pid][-1], pipe.data[:MAX_FILE_BYTES])

    def _keep(self, launch: Message, stdin: bytes) -> None:
        launch["stdin"] = stdin.decode(errors="replace")
        named = _named(launch["cwd"], [os.fsencode(" ".join(launch["argv"][1:])), stdin])
        encoded = {path: binascii.b2a_base64(data).decode() for path, data in named.items()}
        launch["files"] = encoded
        for index in reversed(range(len(self.launches))):
            if self.launches[index] is launch:
                self._sizes[index] = len(ascii(launch))
                break
        while self.launches[1:] and (self._sizes[MAX_LAUNCHES:] or sum(self._sizes) > MAX_BYTES):
            del self.launches[0], self._sizes[0]


def _named(cwd: str, texts: list[bytes]) -> dict[str, bytes]:
    """{path: contents} of the small files that the texts name, and of those that these name."""
    found: dict[str, bytes] = {}
    tried: set[bytes] = set()
    room = MAX_LAUNCH_BYTES
    for text in texts:
        for word in text[:_SCANNED_BYTES].translate(_SEPARATORS).split():
            if word in tried or not word.strip(b"0123456789.+-e") or len(tried) > _MAX_WORDS:
                continue
            tried.add(word)
            try:
                folder, name = os.path.split(os.path.join(cwd, os.fsdecode(word)))
                if os.path.getsize(os.path.join(folder, name)) > min(room, MAX_FILE_BYTES):
                    continue
                path = os.path.join(os.path.realpath(folder), name)
                real = os.path.realpath(path)
                if path in found or real.startswith(_NOT_INPUTS) or files.is_read_only(real):
                    continue
                found[path] = files.read(real, 0, MAX_FILE_BYTES)
            except OSError:
                continue
            room -= len(found[path])
            texts.append(found[path])
    return found


def _texts(path: str) -> list[str]:
    with open(path, "rb") as file:
        return os.fsdecode(file.read(_SCANNED_BYTES)).rstrip("\0").split("\0")


def _link(path: str) -> str:
    try:
        return os.readlink(path)
    except OSError:
        return ""
