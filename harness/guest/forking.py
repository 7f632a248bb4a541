"""What a copy of the files would leave behind. A fork takes that along, or is refused by name."""

from __future__ import annotations

import os
import stat

from harness.guest import copies, files, processes, sockets, task_processes
from harness.guest.disk import Disk

TYPE_CHECKING = False
if TYPE_CHECKING:
    from harness.guest.frames import Message
    from harness.guest.services import Watch
    from harness.guest.shell import Shell

MAX_LOOSE_BYTES = 256 << 20
_GRACE_SECONDS = 1  # for a process that is about to end anyway
_COPIED_OR_EMPTY = ("overlay", "proc", "sysfs", "cgroup", "cgroup2", "devpts", "mqueue")
_DOCKERS_OWN = ("/etc/hosts", "/etc/hostname", "/etc/resolv.conf")  # new in each container
_OWN_DESCRIPTORS = {*range(3), *range(240, 244)}


class SharedDisk(Disk):
    """A disk whose count goes on in a fork, which is born with its parent's files."""

    def estimate(self) -> int:
        """The bytes in use at most, without a new count."""
        return self._used + max(0, self._free - self._free_now())

    def inherit(self, estimate: int) -> None:
        """Starts from the parent's `estimate`."""
        self._used = estimate


class Obstacles:
    """Tells the processes that a fork starts anew from those that it would lose."""

    def __init__(self, procs: processes.Processes, shell: Shell) -> None:
        self._procs, self._shell = procs, shell
        self.services: set[int] = set()
        self.forgetful: list[Watch] = []  # the services with neither a snapshot nor a restore

    def check(self, tools: int | None, tools_restore: bool, grader: int | None) -> None:
        """Raise if a fork would lose a process, or something that one holds.

        `tools` and `grader` are the workers. A Toolkit with a restore of its own answers for
        whatever it has started.
        """
        renewed = {*self.services, *filter(None, [grader, tools if tools_restore else None])}
        self._procs.loop.wait(lambda: not self._lost_process(renewed, tools), _GRACE_SECONDS)
        problem = self._lost_process(renewed, tools) or self._lost_handle() or self._lost_memory()
        if problem:
            raise RuntimeError(problem)

    def thaw(self) -> None:
        """Lets the processes run again after a fork."""
        self._procs.thaw()
        for service in self.forgetful:
            service.start_over()

    def _lost_memory(self) -> str | None:
        for service in self.forgetful:
            if service.was_used():
                return (
                    f"the service `{service.name}` has been used, and a fork would lose its "
                    'memory. Give it a snapshot, which is "true" if it keeps nothing there.'
                )
        return None

    def _lost_process(self, renewed: set[int], tools: int | None) -> str | None:
        live = processes.table()
        kept = set(task_processes.family(renewed, live))
        if tools and tools not in kept and sockets.listeners([tools]):
            return "a tool has opened a server, which a fork would lack: give its Toolkit a restore"
        kept |= task_processes.ancestry(self._shell.pid, live)
        from_tools = task_processes.family([tools] if tools else [], live)
        from_setup = task_processes.family(self._procs.protected.keys() - kept, live)
        for pid in sorted(live.keys() - kept - {tools}):
            if pid in from_setup:
                whose, fix = "the task's setup", "Make it a Service of the task."
            elif pid in from_tools:
                whose, fix = "a tool", "Give its Toolkit a restore that starts it again."
            else:
                whose, fix = "the agent", "Let it finish, or end it."
            name = self._name(pid, live)
            return f"`{name}`, which {whose} started, is running and cannot be copied. {fix}"
        return None

    @staticmethod
    def _name(pid: int, live: dict[int, tuple[int, int, str]]) -> str:
        """A subshell has only its shell's arguments, so the program that it waits for names it."""
        commands = [task_processes.command(one) for one in task_processes.family([pid], live)]
        words = next((one for one in commands if os.path.basename(one[0]) != "bash"), commands[0])
        return " ".join(" ".join(words).split())[:200]

    def _lost_handle(self) -> str | None:
        if self._shell.pid not in processes.table():  # it has ended, and holds nothing
            return None
        for number, target in sockets.descriptors(self._shell.pid).items():
            if number not in _OWN_DESCRIPTORS and not target.startswith(("pipe:", "/dev/null")):
                return f"the shell holds {target} open as descriptor {number}. Close that first."
        if os.readlink(f"/proc/{self._shell.pid}/cwd").endswith(" (deleted)"):
            return "the shell's folder has been deleted. Change to another first."
        with open(f"/proc/{self._shell.pid}/status", "rb") as file:
            groups = file.read().partition(b"\nGroups:")[2].partition(b"\n")[0].split()
        if len(groups) > 1 and os.stat(f"/proc/{self._shell.pid}").st_uid:
            return "the shell's user has supplementary groups, which a new shell would lack"
        for kind in () if self.services else ("shm", "msg", "sem"):
            if os.path.exists(path := f"/proc/sysvipc/{kind}"):
                with open(path, "rb") as file:
                    if file.read().count(b"\n") > 1:
                        return f"{path} lists System V objects, which cannot be copied. Use ipcrm."
        return None


def loose_files(since_ns: int) -> Message:
    """The entries that lie outside the root's file system: /dev/shm, and what Docker mounts."""
    paths = []
    for point, kind in (copies.mounts() | dict.fromkeys(_DOCKERS_OWN, "")).items():
        ours = point == "/" or point.startswith(("/proc/", "/sys/")) or kind in _COPIED_OR_EMPTY
        if ours or not os.path.exists(point) or files.is_read_only(point):
            continue
        if point == "/dev":
            paths += [path for name in os.listdir(point) if _is_plain(path := f"/dev/{name}")]
        elif os.path.isdir(point) and kind:
            paths += [path for path, _ in files.walk(point)]
        elif _is_plain(point) and os.stat(point).st_ctime_ns >= since_ns:
            paths.append(point)
    if len(paths) > files.MAX_ENTRIES or sum(os.lstat(p).st_size for p in paths) > MAX_LOOSE_BYTES:
        raise RuntimeError(f"too much lies outside the root's file system, such as {paths[-1]}")
    return {path: copies.describe(path) for path in paths}


def recreate(entries: Message) -> None:
    """In a fork: make the loose files those of the parent. Their contents come next."""
    for path in loose_files(0).keys() - entries.keys() - {*copies.mounts(), *_DOCKERS_OWN}:
        copies.remove(path)
    for path, entry in entries.items():
        copies.create(path, entry)
    for path, entry in entries.items():  # a folder's time has moved with each entry
        os.utime(path, ns=(entry["mtime_ns"],) * 2, follow_symlinks=False)


def hard_links(since_ns: int) -> list[list[str]]:
    """The new groups of paths that are one file. An overlay would part them at the first write."""
    points = [point + "/" for point in copies.mounts()]
    groups: dict[tuple[int, int], list[str]] = {}
    folders = ["/"]
    for folder in folders:
        try:
            entries = [(one.path, one.stat(follow_symlinks=False)) for one in os.scandir(folder)]
        except OSError:
            continue
        for path, info in entries:
            new = info.st_ctime_ns >= since_ns  # an overlay renews each folder above a change
            if stat.S_ISDIR(info.st_mode) and path not in ("/proc", "/sys"):
                if any(point.startswith(path + "/") for point in points):
                    new = path + "/" not in points or not files.is_read_only(path)
                folders += [path] if new else []
            elif new and stat.S_ISREG(info.st_mode) and info.st_nlink > 1:
                groups.setdefault((info.st_dev, info.st_ino), []).append(path)
    found = [paths for paths in groups.values() if paths[1:]]
    if sum(map(len, found)) > files.MAX_ENTRIES:
        raise RuntimeError(f"over {files.MAX_ENTRIES} files are hard links, such as {found[-1][0]}")
    return found


def relink(groups: list[list[str]]) -> None:
    """In a fork: make each group one file again."""
    for first, *others in groups:
        for path in others:
            folder = os.stat(os.path.dirname(path))
            os.unlink(path)
            os.link(first, path)
            os.utime(os.path.dirname(path), ns=(folder.st_atime_ns, folder.st_mtime_ns))


def keep_owner(workdir: str, entry: Message | None) -> None:
    """In a fork: undo what every new guest does to the workdir, which is to make it the agent's."""
    if entry is None:
        os.rmdir(workdir)
    elif workdir != "/":
        os.lchown(workdir, *entry["owner"])


def _is_plain(path: str) -> bool:
    return os.path.isfile(path) and not os.path.islink(path)
