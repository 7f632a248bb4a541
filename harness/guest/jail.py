"""Make an embedded sandbox's namespaces and mounts, then start the guest in them.

This runs on the host, in an interpreter of its own that forks a jail for each request: only a
single-threaded process can enter a new user namespace. A jail stays outside as the guest's parent
and removes the sandbox's files when the guest ends, so even a harness that was killed leaves none.
"""

from __future__ import annotations

import fcntl
import marshal
import os
import signal
import socket
import struct

from harness.guest import kernel

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Plan = dict[str, Any]

OUT_OF_MEMORY = "The kernel killed a process for memory."

_USER, _PID = 0x10000000, 0x20000000
_MOUNT_CGROUP_UTS_IPC_NET = 0x00020000 | 0x02000000 | 0x04000000 | 0x08000000 | 0x40000000
_READ_ONLY, _NOSUID, _NODEV, _NOEXEC, _PRIVATE_TREE = 1, 2, 4, 8, (1 << 18) | (1 << 14)
_OPEN_TREE, _MOVE_MOUNT, _MOUNT_SETATTR = 428, 429, 442
_HERE, _EMPTY_PATH, _RECURSIVE = -100, 0x1000, 0x8000
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty")
_PROC_READ_ONLY = ("sys", "irq", "bus", "fs", "sysrq-trigger", "acpi", "scsi")
_PROC_MASKED = ("kcore", "keys", "timer_list", "sched_debug", "cmdline")


def main() -> None:
    """Each request brings a jail's three standard streams. Its plan comes on the first."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    requests = socket.socket(fileno=0)
    while streams := socket.recv_fds(requests, 1, 3)[1]:
        if not os.fork():
            try:
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                for number, fd in enumerate(streams):
                    os.dup2(fd, number)
                os.closerange(3, max(streams) + 1)
                _jail(marshal.loads(_read(int(_read(10)))))
            except OSError as error:
                os.write(2, f"{error}\n".encode())
            finally:
                os._exit(1)
        for fd in streams:
            os.close(fd)


def _jail(plan: Plan) -> None:
    if plan["user_namespace"]:
        kernel.call("unshare", _USER)
    os.write(1, b"%10d" % os.getpid())
    _read(1)  # the host has mapped our ids
    if plan["command"]:
        os.write(1, b"%d" % os.spawnvp(os.P_WAIT, plan["command"][0], plan["command"]))
        return
    kernel.call("unshare", _PID)
    if guest := os.fork():
        _supervise(guest, plan)
    _enter(plan)


def _read(size: int) -> bytes:
    data = b""
    while len(data) < size:
        data += os.read(0, size - len(data)) or os._exit(0)
    return data


def _supervise(guest: int, plan: Plan) -> None:
    signal.signal(signal.SIGTERM, lambda number, frame: os.kill(guest, signal.SIGKILL))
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
    finally:
        os.execvp("rm", ["rm", "-rf", "--one-file-system", "--", plan["folder"]])


def _enter(plan: Plan) -> None:
    for path in plan["join"]:
        with open(path, "wb") as file:
            file.write(b"0")
    kernel.call("unshare", _MOUNT_CGROUP_UTS_IPC_NET)
    kernel.call("mount", None, b"/", None, _PRIVATE_TREE, None)
    os.umask(0o022)
    os.chdir(plan["folder"])
    trees = {"/": _overlay("root", plan["overlays"]["root"])}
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
    os.fchdir(host)
    os.chroot(".")
    os.chdir(plan["folder"] + "/root")
    kernel.call("syscall", kernel.number(kernel.PIVOT_ROOT), b".", b".")
    kernel.call("umount2", b".", 2)
    os.chdir("/")
    kernel.call("sethostname", b"sandbox", 7)
    fcntl.ioctl(
        kernel.call("socket", 2, 2 | os.O_CLOEXEC, 0), 0x8914, struct.pack("16sH22x", b"lo", 1)
    )
    if plan["many_ids"]:
        os.setgroups([])
    kernel.filter_syscalls()
    kernel.bound_capabilities(kernel.GUEST_CAPS)
    kernel.hold_capabilities(kernel.GUEST_CAPS)
    os.execvpe(plan["guest"][0], plan["guest"], plan["env"])


def _mount_inside(plan: Plan, trees: dict[str, int]) -> None:
    sealed = ["/"] if plan["sealed"] else []
    for kind, path, _ in plan["mounts"]:
        if kind == "hide":
            if os.path.isdir(path):
                _mount("tmpfs", path, _NOSUID | _NODEV, "size=64k,mode=755")
                sealed.append(path)
            elif os.path.exists(path):
                open("/.empty", "wb").close()
                _attach(_clone("/.empty", read_only=True), path)
                os.unlink("/.empty")
            continue
        if kind in ("show", "data") and not os.path.isdir(trees[path]):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            os.close(os.open(path, os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK, 0o644))
        else:
            os.makedirs(path, exist_ok=True)
        _attach(trees[path] if kind in ("overlay", "show", "data") else _clone(path), path)
        if kind == "pin":
            sealed.append(path)
    _mount_dev(trees, plan["shm_mb"])
    _mount_proc()
    for path in sealed:
        _make_read_only(_HERE, path, 0)


def _mount_dev(trees: dict[str, int], shm_mb: int) -> None:
    _mount("tmpfs", "/dev", _NOSUID, "size=1m,nr_inodes=256,mode=755")
    for name in _DEVICES:  # read-only, or a chmod would reach the host's node; writes still work
        open(f"/dev/{name}", "wb").close()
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
    for folder in (name, f"upper/{name}", f"work/{name}"):
        os.makedirs(folder)
    # Named by descriptor, since the options have no way to quote a comma or a colon.
    lower = ":".join(f"/proc/self/fd/{os.open(path, os.O_PATH)}" for path in lowers)
    options = f"lowerdir={lower},upperdir=upper/{name},workdir=work/{name},userxattr,volatile"
    _mount("overlay", name, _NODEV, options)
    return _clone(name)


def _mount(kind: str, path: str, flags: int, options: str) -> None:
    if os.path.islink(path):
        raise OSError(f"{path} is a link")
    os.makedirs(path, exist_ok=True)
    try:
        kernel.call(
            "mount", kind.encode(), os.fsencode(path), kind.encode(), flags, options.encode()
        )
    except OSError as error:
        raise OSError(error.errno, f"mounting {kind} on {path}: {error.strerror}") from None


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
