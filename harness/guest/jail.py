"""Make an embedded sandbox's namespaces and mounts, then start the guest in them.

This runs on the host, in an interpreter of its own that forks a jail for each request: only a
single-threaded process can enter a new user namespace. A jail stays outside as the guest's parent
and removes the sandbox's files when the guest ends, so even a harness that was killed leaves none.

A jail can also start a template (template.py), which from then on forks jails of its own.
"""

from __future__ import annotations

import _socket
import fcntl
import marshal
import os
import struct
import warnings  # noqa: F401 (execvpe imports it, under another root than this Python's)

from harness.guest import kernel
from harness.guest.light import signal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, NoReturn

    Plan = dict[str, Any]

OUT_OF_MEMORY = "The kernel killed a process for memory."

READY, UNFIT = b"+", b"-"  # what a template says once it has started
# Descriptors: a request's fourth, and a template's two roots and the namespace of the second.
EXTRA, HOST, VIEW, LAST = 3, 40, 41, 42

_MOUNTS = 0x00020000
OTHER_NAMESPACES = _MOUNTS | 0x02000000 | 0x04000000 | 0x08000000  # and cgroup, UTS and IPC
_READ_ONLY, _NOSUID, _NODEV, _NOEXEC, _PRIVATE_TREE = 1, 2, 4, 8, (1 << 18) | (1 << 14)
_OPEN_TREE, _MOVE_MOUNT, _MOUNT_SETATTR = 428, 429, 442
_HERE, _EMPTY_PATH, _RECURSIVE = -100, 0x1000, 0x8000
_SHALLOW = 30
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty")
_PROC_READ_ONLY = ("sys", "irq", "bus", "fs", "sysrq-trigger", "acpi", "scsi")
_PROC_MASKED = ("kcore", "keys", "timer_list", "sched_debug", "cmdline")


def main() -> None:
    """The launcher, whose requests come on its standard input."""
    serve(0, _jail)


def serve(
    fd: int, work: Callable[[Plan], None], prepare: Callable[[list[int]], None] | None = None
) -> None:
    """Forks for each request on the socket `fd`, until that closes.

    A request brings the fork's first descriptors. The fork reads its plan from the first of them.
    """
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    requests = _socket.socket(fileno=fd)
    while rights := _receive(requests):
        streams = list(memoryview(rights).cast("i"))
        try:
            if prepare:
                prepare(streams)
            if not os.fork():
                requests.close()
                _work(work, streams)
        except OSError:  # the host sees the streams close
            pass
        for one in streams:
            os.close(one)


def _receive(requests: _socket.socket) -> bytes:
    try:
        extras = requests.recvmsg(1, _socket.CMSG_SPACE(16))[1]
    except ConnectionResetError:  # closed with READY unread
        return b""
    return extras[0][2] if extras else b""


def _work(work: Callable[[Plan], None], streams: list[int]) -> NoReturn:
    try:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        for number, fd in enumerate(streams):  # each lies above its place
            os.dup2(fd, number)
            os.close(fd)
        work(marshal.loads(read(int(read(10)))))
    except BaseException as error:
        os.write(2, f"{error if isinstance(error, OSError) else repr(error)}\n".encode())
    finally:
        os._exit(1)


def _jail(plan: Plan) -> None:
    if plan["user_namespace"]:
        kernel.call("unshare", kernel.USER)
    os.write(1, b"%10d" % os.getpid())
    read(1)  # the host has mapped our ids
    if plan["command"]:
        os.write(1, b"%d" % os.spawnvp(os.P_WAIT, plan["command"][0], plan["command"]))
        return
    if plan["view"]:
        _open_view(plan)
    else:
        kernel.call("unshare", kernel.PID)
        if guest := os.fork():
            supervise(guest, plan, lambda: None)
        enter(plan, new_network=True)
    os.execvpe(plan["guest"][0], plan["guest"], plan["env"])


def _open_view(plan: Plan) -> None:
    """Changes root to a read-only copy of a sandbox's, but stays among the host's mounts."""
    ours, theirs = _socket.socketpair()
    if not (builder := os.fork()):
        ours.close()
        kernel.call("unshare", _MOUNTS)
        _build_root(plan)
        theirs.send(READY)
        theirs.recv(1)
        os._exit(0)
    theirs.close()
    if not ours.recv(1):
        os._exit(1)  # the builder has said why
    os.dup2(os.open("/", os.O_PATH), HOST)
    os.dup2(os.open(f"/proc/{builder}/root", os.O_PATH), VIEW)
    os.dup2(os.open(f"/proc/{builder}/ns/mnt", os.O_RDONLY), LAST)  # which keeps the view mounted
    ours.close()
    os.waitpid(builder, 0)
    change_root(VIEW)


def change_root(fd: int) -> None:
    """Makes that open folder the root, and the current folder."""
    os.fchdir(fd)
    os.chroot(".")


def read(size: int) -> bytes:
    """That many bytes of the standard input. It exits if the input ends first."""
    data = b""
    while len(data) < size:
        data += os.read(0, size - len(data)) or os._exit(0)
    return data


def supervise(guest: int, plan: Plan, announce: Callable[[], None]) -> NoReturn:
    """Calls `announce` once SIGTERM would end the guest, waits for that end, and cleans up."""
    signal.signal(signal.SIGTERM, lambda number, frame: os.kill(guest, signal.SIGKILL))
    try:
        announce()
    except OSError:
        os.kill(guest, signal.SIGKILL)
        raise
    os.close(0)
    os.close(1)
    os.waitpid(guest, 0)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    try:
        if plan["oom_file"]:
            with open(plan["oom_file"], "rb") as file:
                if b"oom_kill 0" not in file.read():
                    os.write(2, OUT_OF_MEMORY.encode())
    except OSError:  # the host is gone
        pass
    try:
        for folder in plan["cgroups"]:
            os.rmdir(folder)
        _remove(plan["folder"], _SHALLOW)
        os._exit(0)
    finally:
        os.execve(plan["rm"], ["rm", "-rf", "--one-file-system", "--", plan["folder"]], {})


def _remove(folder: str, depth: int) -> None:
    """Quicker than starting `rm`, which gets whatever this raises at. No process can race it."""
    with os.scandir(folder) as entries:
        for entry in entries:
            if depth and entry.is_dir(follow_symlinks=False):
                _remove(entry.path, depth - 1)
            else:
                os.unlink(entry.path)
    os.rmdir(folder)


def join_cgroups(plan: Plan) -> None:
    """Puts this process under the sandbox's limits."""
    for path in plan["join"]:
        kernel.write(path, b"0")


def enter(plan: Plan, new_network: bool) -> None:
    """Makes the sandbox around this process, and leaves it only the guest's rights."""
    join_cgroups(plan)
    kernel.call("unshare", OTHER_NAMESPACES | (kernel.NETWORK if new_network else 0))
    _build_root(plan)
    kernel.call("sethostname", b"sandbox", 7)
    fcntl.ioctl(
        kernel.call("socket", 2, 2 | os.O_CLOEXEC, 0), 0x8914, struct.pack("16sH22x", b"lo", 1)
    )
    confine(plan["many_ids"])


def confine(many_ids: bool) -> None:
    """Gives up the rights that only making a sandbox takes."""
    if many_ids:
        os.setgroups([])
    kernel.filter_syscalls()
    kernel.bound_capabilities(kernel.GUEST_CAPS)
    kernel.hold_capabilities(kernel.GUEST_CAPS)


def _build_root(plan: Plan) -> None:
    kernel.call("mount", None, b"/", None, _PRIVATE_TREE, None)
    os.umask(0o022)
    if plan["view"]:  # so that it leaves nothing on the disk
        _mount("tmpfs", plan["folder"], _NOSUID | _NODEV, "mode=755")
    os.chdir(plan["folder"])
    trees = {"/": _overlay("root", plan["overlays"]["root"])}
    if plan["view"]:
        trees["/proc"] = _clone("/proc", read_only=True)
    for kind, path, source in plan["mounts"]:
        if kind == "overlay":
            try:
                trees[path] = _overlay(source, plan["overlays"][source])
            except OSError:  # a folder with a mount beneath it cannot be a lower layer
                trees[path] = _clone(path, read_only=True)
        elif kind == "show":
            trees[path] = _clone(source, read_only=True)
        elif kind == "data":
            trees[path] = _clone(source)
            _make_read_only(trees[path], "", _EMPTY_PATH | _RECURSIVE, _NOSUID | _NODEV)
    trees |= {f"/dev/{name}": _clone(f"/dev/{name}", read_only=True) for name in _DEVICES}
    # Mount points are looked up under chroot, so a link that an agent left before a fork cannot
    # lead out to the host.
    host = os.open("/", os.O_PATH)
    _attach(trees["/"], "root")
    os.chroot("root")
    os.chdir("/")
    _mount_inside(plan, trees)
    change_root(host)
    os.chdir(plan["folder"] + "/root")
    kernel.call("syscall", kernel.number(kernel.PIVOT_ROOT), b".", b".")
    kernel.call("umount2", b".", 2)
    os.chdir("/")


def _mount_inside(plan: Plan, trees: dict[str, int]) -> None:
    sealed = ["/"] if plan["sealed"] else []
    for kind, path, _ in plan["mounts"]:
        if kind == "hide":
            if os.path.isdir(path):
                _mount("tmpfs", path, _NOSUID | _NODEV, "size=64k,mode=755")
                sealed.append(path)
            elif os.path.exists(path):
                _make_file("/.empty")
                _attach(_clone("/.empty", read_only=True), path)
                os.unlink("/.empty")
            continue
        if kind in ("show", "data") and not os.path.isdir(trees[path]):
            _make_folder(os.path.dirname(path))
            _make_file(path)
        else:
            _make_folder(path)
        _attach(trees[path] if kind in ("overlay", "show", "data") else _clone(path), path)
        if kind == "pin":
            sealed.append(path)
    _mount_dev(trees, plan["shm_mb"])
    if plan["view"]:  # it has no processes of its own
        _make_folder("/proc")
        _attach(trees["/proc"], "/proc")
    else:
        _mount_proc()
    for path in sealed:
        _make_read_only(_HERE, path, 0)


def _mount_dev(trees: dict[str, int], shm_mb: int) -> None:
    _mount("tmpfs", "/dev", _NOSUID, "size=1m,nr_inodes=256,mode=755")
    for name in _DEVICES:  # read-only, or a chmod would reach the host's node; writes still work
        _make_file(f"/dev/{name}")
        _attach(trees[f"/dev/{name}"], f"/dev/{name}")
    _mount("devpts", "/dev/pts", _NOSUID | _NOEXEC, "newinstance,ptmxmode=666,max=64")
    _mount("tmpfs", "/dev/shm", _NOSUID | _NODEV, f"size={shm_mb}m,nr_inodes=4096,mode=1777")
    os.symlink("pts/ptmx", "/dev/ptmx")
    os.symlink("/proc/self/fd", "/dev/fd")
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        os.symlink(f"/proc/self/fd/{number}", f"/dev/{name}")


def _mount_proc() -> None:
    _mount("proc", "/proc", _NOSUID | _NODEV | _NOEXEC, "")
    for name in _PROC_READ_ONLY:  # real root could write these even without a capability
        if os.path.exists(f"/proc/{name}"):
            _attach(_clone(f"/proc/{name}", read_only=True), f"/proc/{name}")
    for path in kernel.GUEST_FOLDERS:
        if os.path.isdir(path):
            _mount("tmpfs", path, _READ_ONLY, "")
    for name in _PROC_MASKED:
        if os.path.exists(f"/proc/{name}"):
            _attach(_clone("/dev/null"), f"/proc/{name}")


def _overlay(name: str, lowers: list[str]) -> int:
    for folder in (name, "upper", f"upper/{name}", "work", f"work/{name}"):
        _make_folder(folder)
    # Named by descriptor, since the options have no way to quote a comma or a colon.
    lower = ":".join(f"/proc/self/fd/{os.open(path, os.O_PATH)}" for path in lowers)
    options = f"lowerdir={lower},upperdir=upper/{name},workdir=work/{name},userxattr,volatile"
    _mount("overlay", name, _NODEV, options)
    return _clone(name)


def _mount(kind: str, path: str, flags: int, options: str) -> None:
    if os.path.islink(path):
        raise OSError(f"{path} is a link")
    _make_folder(path)
    try:
        kernel.call(
            "mount", kind.encode(), os.fsencode(path), kind.encode(), flags, options.encode()
        )
    except OSError as error:
        raise OSError(error.errno, f"mounting {kind} on {path}: {error.strerror}") from None


def _make_folder(path: str) -> None:
    """Quicker than `os.makedirs` where the folder or its parent exists, as most do."""
    try:
        os.mkdir(path)
    except FileExistsError:
        pass
    except FileNotFoundError:
        os.makedirs(path)


def _make_file(path: str) -> None:
    os.close(os.open(path, os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK, 0o644))


def _clone(path: str, read_only: bool = False) -> int:
    tree = kernel.call(
        "syscall", _OPEN_TREE, _HERE, os.fsencode(path), 1 | os.O_CLOEXEC | _RECURSIVE
    )
    if read_only:
        _make_read_only(tree, "", _EMPTY_PATH | _RECURSIVE)
    return tree


def _make_read_only(fd: int, path: str, flags: int, also: int = 0) -> None:
    attributes = struct.pack("4Q", _READ_ONLY | also, 0, 0, 0)
    kernel.call("syscall", _MOUNT_SETATTR, fd, os.fsencode(path), flags, attributes, 32)


def _attach(tree: int, path: str) -> None:
    kernel.call("syscall", _MOVE_MOUNT, tree, b"", _HERE, os.fsencode(path), 0x4 | 0x10)
