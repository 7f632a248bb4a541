"""Repeat a launch of LAMMPS, and look at the system before and after each run or minimisation.

A script can print anything, so a log proves nothing. Here the grader's own commands stand around
each of the script's, under a name that the script cannot know.
"""

from __future__ import annotations

import contextlib
import itertools
import os
import re
import secrets
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from harness.guest import files

from . import confined
from .launches import Launch

MAX_COPIED_BYTES, MAX_FILE_BYTES = 256 << 20, 32 << 20
_MAX_SCRIPT_BYTES, _MAX_RANKS = 1 << 20, 64
_WRITABLE = ("/tmp", "/var/tmp", "/home/agent")  # by the agent, beside its workspace
_COMMAND = r"(?:partition\s+\S+\s+\S+\s+)?(run|minimize|neb)\s"
_OUR_OPTIONS = {"-i", "-in", "-sc", "-screen", "-ps", "-pscreen"}  # one word follows each
# Added to a script's own thermo columns, which may call the energy anything or leave it out.
_COLUMNS = "step time pe ke etotal temp press vol lx ly lz"


class Stage(NamedTuple):
    """One `run`, `minimize` or `neb` command that came to its end."""

    command: str
    first: int  # step
    last: int
    timestep: float
    atoms: int
    fixes: list[str]  # their styles
    dumps: list[str]  # the names of their files
    screen: str
    before: str  # a frame of a text dump, if states were asked for
    after: str


class Replay(NamedTuple):
    """What repeating a launch gave."""

    stages: list[Stage]  # of each partition in turn
    has_states: bool
    dumps: dict[str, str]  # {path: text} of the text dumps that the script wrote, if asked for


def repeat(launch: Launch, workdir: str, *, states: bool = False, dumps: bool = False) -> Replay:
    """Run it again, on copies of the agent's files. Those that it named are as they were then."""
    known: Replay | None = launch.repeated
    if known and not dumps and known.has_states >= states:
        return known
    if not (script := launch.script()) or launch.ranks > _MAX_RANKS:
        return Replay([], states, {})
    with confined.scratch() as top:
        copy = _Copy(top, [workdir, *_WRITABLE, launch.cwd], states)
        copy.fill(launch)
        (main := top / "main.in").write_text(copy.probed(script))
        options = [copy.moved(word) for word in _without_ours(launch.argv[1:])]
        finished = confined.run(
            ["lmp", *options, "-in", str(main), "-screen", f"{top}/{copy.name}.screen"],
            top,
            cwd=copy.place(launch.cwd),
            env={f"AGENT_{name}": copy.moved(value) for name, value in launch.env.items() if name},
            ranks=launch.ranks,
        )
        if not (screens := sorted(top.glob(f"{copy.name}.screen*"))):
            check_that_it_runs(finished.output)
        stages = [stage for screen in screens for stage in copy.stages(screen)]
        written = dict(copy.dumps()) if dumps else {}
    launch.repeated = Replay(stages, states, {})
    return Replay(stages, states, written)


def check_that_it_runs(output: str) -> None:
    """Call after a failure. If LAMMPS cannot even start, the agent's input is not to blame."""
    with confined.scratch() as folder:
        if confined.run(["lmp", "-log", "none"], folder).exit_code:
            raise RuntimeError(f"lmp does not run: {output[-500:]}")


def _without_ours(words: list[str]) -> list[str]:
    previous = ["", *words]
    pairs = zip(words, previous, strict=False)
    return [word for word, last in pairs if not {word, last} & _OUR_OPTIONS]


class _Copy:
    """The folders that the agent can write, under `top`, with probes in every script."""

    def __init__(self, top: Path, folders: list[str], states: bool) -> None:
        self.top, self.name, self._states = top, f"probe{secrets.token_hex(8)}", states
        self._folders = [one for one in dict.fromkeys(folders) if not _fixed(one)]
        choices = "|".join(map(re.escape, self._folders))
        self._absolute = re.compile(rf"(?<![\w./}})-])(?=(?:{choices})(?![\w.-]))")

    def place(self, path: str) -> Path:
        return self.top / "root" / path.lstrip("/")

    def moved(self, text: str) -> str:
        """With its absolute paths leading into the copy."""
        return self._absolute.sub(f"{self.top}/root", text)

    def fill(self, launch: Launch) -> None:
        for folder in (launch.cwd, *self._folders):
            self.place(folder).mkdir(parents=True, exist_ok=True)
        links, room = {}, MAX_COPIED_BYTES
        for path, data in launch.files.items():
            with contextlib.suppress(OSError):
                self._write(path, data)
        for path, info in (entry for folder in self._folders for entry in files.walk(folder)):
            if path.startswith(str(self.top)) or os.path.lexists(self.place(path)):
                continue
            with contextlib.suppress(OSError):  # a file of then is a folder now, or the like
                if stat.S_ISDIR(info.st_mode):
                    self.place(path).mkdir(parents=True)
                elif stat.S_ISLNK(info.st_mode):
                    links[path] = self.moved(os.readlink(path))
                elif info.st_size <= min(room, MAX_FILE_BYTES):
                    self._write(path, files.read(path, 0, info.st_size))
                    room -= info.st_size
        for word in re.findall(r"[\w./-]+/", " ".join([*launch.argv, launch.script()[:20_000]])):
            with contextlib.suppress(OSError):  # a folder for its outputs may be gone by now
                path = os.path.normpath(os.path.join(launch.cwd, word))
                if not any(f"{path}/".startswith(f"{link}/") for link in links):
                    self.place(path).mkdir(parents=True)
        for path, target in links.items():  # last, so that nothing is written through one
            with contextlib.suppress(OSError):
                self.place(path).symlink_to(target)

    def _write(self, path: str, data: bytes) -> None:
        if len(data) <= _MAX_SCRIPT_BYTES and b"\0" not in data:
            data = os.fsencode(self.probed(os.fsdecode(data)))
        self.place(path).parent.mkdir(parents=True, exist_ok=True)
        self.place(path).write_bytes(data)
        os.utime(self.place(path), (0, 0))  # which tells it from what LAMMPS writes

    def probed(self, script: str) -> str:
        def quoted(found: re.Match[str]) -> str:
            before, after = self._probes(found[2])
            return " ".join([*map('"{}"'.format, before), found[0], *map('"{}"'.format, after)])

        lines = []
        for line in _commands(self.moved(script)):
            line = re.sub(r"^(\s*variable\s+\S+\s+getenv\s+)", r"\1AGENT_", line)
            if found := re.match(rf"\s*{_COMMAND}", line):
                before, after = self._probes(found[1])
                line = "\n".join([*before, line, *after])
            elif re.match(r"\s*if\s", line):
                line = re.sub(rf"""(["'])\s*{_COMMAND}.*?\1""", quoted, line, flags=re.S)
            elif re.match(r"\s*thermo_style[\s&]+custom\s", line):
                line = f"{line.partition('#')[0]} {_COLUMNS}"
            lines.append(line)
        return "\n".join([*lines, ""])

    def _probes(self, command: str) -> tuple[list[str], list[str]]:
        path = f"{self.top}/{self.name}.states.$(part)"
        columns = "id type x y z vx vy vz modify append yes format float %.15g"
        state = [f"write_dump all custom {path} {columns}"] if self._states else []
        facts = "$(part) $(step) $(dt) $(atoms)"
        before = [*state, f"print '{self.name} {command} {facts}'", "info fixes dumps"]
        return before, [*state, f"print '{self.name} end {facts}'"]

    def stages(self, screen: Path) -> Iterator[Stage]:
        text = _read(str(screen))
        pattern = rf"^{self.name} (\w+) (\d+) (\d+) ([\d.e+-]+) (\d+)$"
        marks = list(re.finditer(pattern, text, re.M))
        states = _read(f"{self.top}/{self.name}.states.{marks[0][2]}") if marks else ""
        frames = [*states.split("ITEM: TIMESTEP")[1:], *[""] * len(marks)]
        for index, (start, end) in enumerate(itertools.pairwise(marks)):
            if start[1] != "end" and end[1] == "end":
                between = text[start.end() : end.start()]
                yield Stage(
                    *(start[1], int(start[3]), int(end[3]), float(start[4]), int(end[5])),
                    re.findall(r"^Fix\[.*style = (\S+),", between, re.M),
                    re.findall(r"^Dump\[.*file = (?:\S*/)?(\S+),", between, re.M),
                    between,
                    *(frames[index], frames[index + 1]),
                )

    def dumps(self) -> Iterator[tuple[str, str]]:
        room = MAX_COPIED_BYTES
        for path, info in files.walk(f"{self.top}/root"):
            fresh = stat.S_ISREG(info.st_mode) and info.st_mtime and info.st_size <= room
            if fresh and files.read(path, 0, 5) == b"ITEM:":
                room -= info.st_size
                yield path, _read(path)


def _fixed(folder: str) -> bool:
    return folder == "/" or folder.startswith(("/usr", "/opt", "/proc", "/sys", "/dev", "/etc"))


def _read(path: str) -> str:
    try:
        return files.read(path, 0, os.path.getsize(path)).decode(errors="replace")
    except OSError:
        return ""


def _commands(script: str) -> Iterator[str]:
    """A command goes on after a line that ends in &, and within triple quotes."""
    lines: list[str] = []
    quotes = 0
    for line in script.removesuffix("\n").split("\n"):
        lines.append(line)
        quotes += line.count('"""')
        if not (quotes % 2 or line.rstrip().endswith("&")):
            yield "\n".join(lines)
            lines = []
    if lines:
        yield "\n".join(lines)
