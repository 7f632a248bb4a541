"""The few Linux calls that Python lacks: capabilities, prctl and a seccomp filter.

It uses the C half of `ctypes`, which is quicker to import. It imports nothing of ours, because
agents/hidden_launcher.py loads it by its path.
"""

from __future__ import annotations

import _ctypes
import errno
import os
import struct

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any


def _c_type(code: str) -> Any:
    return type(code, (_ctypes._SimpleCData,), {"_type_": code})  # noqa: SLF001


Long, _Char = _c_type("l"), _c_type("c")


class _Function(_ctypes.CFuncPtr):
    _flags_, _restype_ = _ctypes.FUNCFLAG_CDECL | _ctypes.FUNCFLAG_USE_ERRNO, _c_type("i")


class _Libc:
    """As `ctypes.CDLL(None, use_errno=True)`."""

    _handle = _ctypes.dlopen(None)  # type: ignore[arg-type]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return vars(self).setdefault(name, _Function((name, self)))  # type: ignore[arg-type]


def buffer(data: bytes) -> Any:
    """As `ctypes.create_string_buffer`, but of just that length."""
    return (_Char * len(data)).from_buffer_copy(data)


libc = _Libc()

# chown, dac_override, fowner, fsetid, kill, setgid, setuid, net_bind_service, sys_chroot and
# audit_write: enough for useradd and su, too little for mount or mknod.
AGENT_CAPS = frozenset({0, 1, 3, 4, 5, 6, 7, 10, 18, 29})
# The guest also has setpcap, to disarm its children, and sys_ptrace, to see what they launch.
GUEST_CAPS = AGENT_CAPS | {8, 19}

# Even root cannot list these in a closed process. Both sandboxes cover them with empty folders, or
# every `find /` would fail.
GUEST_FOLDERS = ("/proc/1/fdinfo", "/proc/1/map_files", "/proc/1/task/1/fdinfo")

_SET_DUMPABLE, _SET_SECCOMP, _CAPBSET_DROP, _SET_NO_NEW_PRIVS = 4, 22, 24, 38

# System call numbers, as (x86-64, AArch64).
_MACHINES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}
_CLONE, _UNSHARE, _PRLIMIT, PIVOT_ROOT = (56, 220), (272, 97), (302, 261), (155, 41)
_SOCKET = (41, 198)
# Unix, IPv4, IPv6 and netlink. Of the others, vsock leads to a virtual machine's host whatever the
# network namespace, and several have been ways into the kernel.
SOCKET_FAMILIES = (1, 2, 10, 16)
# Python has these only if it was built on a recent system, which conda's and uv's were not.
_MEMFD_CREATE, PIDFD_OPEN, PIDFD_SIGNAL = (319, 279), 434, 424
_REFUSED = {
    "add_key": ((248, 217), errno.EPERM),
    "request_key": ((249, 218), errno.EPERM),
    "keyctl": ((250, 219), errno.EPERM),
    "bpf": ((321, 280), errno.EPERM),
    "perf_event_open": ((298, 241), errno.EPERM),
    "userfaultfd": ((323, 282), errno.EPERM),
    "syslog": ((103, 116), errno.EPERM),
    "io_uring_setup": ((425, 425), errno.ENOSYS),
    "clone3": ((435, 435), errno.ENOSYS),  # its flags cannot be read; libc falls back to clone
    "fallocate": ((285, 47), errno.EOPNOTSUPP),  # it fills a disk faster than we can watch
}
USER, PID, NETWORK = 0x10000000, 0x20000000, 0x40000000  # namespaces
_filter: Any = None


def call(name: str, *args: object) -> int:
    """Call a libc function, raising OSError when it fails."""
    result: int = getattr(libc, name)(*[Long(arg) if isinstance(arg, int) else arg for arg in args])
    if result == -1:
        number = _ctypes.get_errno()
        raise OSError(number, f"{name}: {os.strerror(number)}")
    return result


def number(syscall: tuple[int, int]) -> int:
    """This machine's number for a call that is given as (x86-64, AArch64)."""
    return syscall[_MACHINES[os.uname().machine][0]]


def write(path: str, data: bytes) -> None:
    """Writes to one of the kernel's files."""
    fd = os.open(path, os.O_WRONLY)
    try:
        os.write(fd, data)
    finally:
        os.close(fd)


def close_memory(closed: bool = True) -> None:
    """Close this process's memory, environment and descriptors to others, until it calls exec."""
    call("prctl", _SET_DUMPABLE, int(not closed), 0, 0, 0)


def forbid_new_privileges() -> None:
    """From now on, no exec here or in a child gains rights, as through setuid."""
    call("prctl", _SET_NO_NEW_PRIVS, 1, 0, 0, 0)


def bound_capabilities(keep: frozenset[int], held: Iterable[int] = range(64)) -> None:
    """Limit what any program started from here can hold. `held` is the limit so far, if known."""
    prctl = libc.prctl  # not through `call`, as a sandbox's start makes dozens of these
    for capability in held:
        if capability not in keep and prctl(_CAPBSET_DROP, capability, None, None, None):
            if (number := _ctypes.get_errno()) == errno.EINVAL:  # past this kernel's last one
                return
            raise OSError(number, f"prctl: {os.strerror(number)}")


def hold_capabilities(keep: frozenset[int]) -> None:
    """Give up every other capability now, and leave none inheritable."""
    mask = sum(1 << capability for capability in keep)
    header = buffer(struct.pack("Ii", 0x20080522, 0))
    call("capset", header, struct.pack("6I", mask, mask, 0, 0, 0, 0))


def harden(root: bool, many_ids: bool, filtered: bool) -> None:
    """Puts the guest out of the agent's reach, and bounds the rights of all that it starts."""
    bound_capabilities(AGENT_CAPS, GUEST_CAPS if filtered else range(64))  # see jail.confine
    hold_capabilities(GUEST_CAPS)
    if many_ids:
        os.setresgid(0, 0, 1)  # with unequal ids, not even root may change our limits
    if not root:
        forbid_new_privileges()
        if not filtered:
            filter_syscalls()
    close_memory()


def memory_file(name: bytes) -> int:
    """A new file that has no path, and is closed on exec."""
    return call("syscall", number(_MEMFD_CREATE), name, 1)


def filter_syscalls() -> None:
    """Refuse the calls above, other sockets, new user namespaces, and changes to PID 1's limits."""
    code = _filter or prepare_filter()
    call("prctl", _SET_SECCOMP, 2, struct.pack("HP", len(code) // 8, _ctypes.addressof(code)), 0, 0)


def prepare_filter() -> Any:
    """The filter's program. It is kept, so that forks need not make it again."""
    global _filter
    load, equals, at_least, has_bits, give = 0x20, 0x15, 0x35, 0x45, 0x06
    allow, fail, first_argument = 0x7FFF0000, 0x00050000, 16
    program = [
        (load, 0, 0, 4),
        (equals, 1, 0, _MACHINES[os.uname().machine][1]),
        (give, 0, 0, fail | errno.ENOSYS),  # another ABI has other numbers
        (load, 0, 0, 0),
        (at_least, 0, 1, 0x40000000),
        (give, 0, 0, fail | errno.ENOSYS),  # so has x32
    ]
    for syscall, error in _REFUSED.values():
        program += [(equals, 0, 1, number(syscall)), (give, 0, 0, fail | error)]
    for syscall, test, value in (
        (_CLONE, has_bits, USER),
        (_UNSHARE, has_bits, USER),
        (_PRLIMIT, equals, 1),
    ):
        program += [
            (equals, 0, 4, number(syscall)),
            (load, 0, 0, first_argument),
            (test, 0, 1, value),
            (give, 0, 0, fail | errno.EPERM),
            (give, 0, 0, allow),
        ]
    count = len(SOCKET_FAMILIES)
    program += [(equals, 0, count + 2, number(_SOCKET)), (load, 0, 0, first_argument)]
    program += [(equals, count - at, 0, family) for at, family in enumerate(SOCKET_FAMILIES)]
    program += [(give, 0, 0, fail | errno.EPERM), (give, 0, 0, allow)]
    _filter = buffer(b"".join(struct.pack("HBBI", *line) for line in program))
    return _filter
