"""Turn a fresh sandbox into a task's starting state, or into a copy of a running episode."""

import io
import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.errors import SandboxError, Skipped, Undecided, Unloadable
from harness.messages import one_line
from harness.sandbox import copies, mounts, withholding
from harness.sandbox.base import Backend, ChannelLost, Message, Sandbox, Snapshot
from harness.sandbox.images import foreign, recipes
from harness.tasks import deliverables, shipping
from harness.tasks.hashing import for_tools
from harness.tasks.task import Stage, Task, spec_of
from harness.tasks.tools import Tool, Toolkit

# What `requires` may name besides programs and `python:module`.
FEATURES = frozenset({"network", "users", "system", "gpu"})
_PIECE_BYTES = 1 << 20


class Unforkable(SandboxError):
    """The sandbox holds something that a fork would lose. The message names it."""


@dataclass(frozen=True)
class Checkpoint:
    """All that a fork takes from a running episode's sandbox."""

    files: Snapshot
    guest: Message
    tool_state: bytes
    loose: list[copies.Batch]  # the contents of the files that `files` leaves out, as in /dev/shm
    licensed: withholding.Filter
    tool_variables: str | None  # what the tools keep outside any toolkit


def check(task: Task, backend: Backend) -> list[str]:
    """Build the task's image, or raise Skipped. Returns what the guest still has to look for."""
    if task.skip:
        raise Skipped(task.skip)
    mounts.check(spec := spec_of(task))
    withholding.filter_for(spec.mounts, spec.dockerfile)
    needs = backend.prepare(spec, FEATURES.intersection(task.requires))
    for handover in task.secret.handovers:
        if handover.apart:
            check(handover.apart, backend)
    return [*needs, *(need for need in task.requires if need not in FEATURES)]


def describe(task: Task) -> str:
    """What follows the prompt: the image's programs, and the mounts. Often nothing."""
    ours = not task.dockerfile or b"BASE" in task.dockerfile.read_bytes()
    notes = [recipes.about(task.image) if ours else ""]
    if task.pip or task.apt:
        notes.append(f"Installed for this task: {spec_of(task).packages}.")
    if task.mounts:
        notes.append(
            f"Mounted read-only: {', '.join(f'`{path}`' for path in sorted(task.mounts))}."
        )
    text = " ".join(filter(None, notes))
    return f"\n\n{text}" if text and task.bash else ""


def settled(task: Task, sandbox: Sandbox) -> Task:
    """The task, with the working directory that someone else's image has turned out to have."""
    return replace(task, workdir=sandbox.facts["workdir"]) if task.build else task


def tampered(sandbox: Sandbox, task: Task) -> str | None:
    """One of the files that we added to someone else's image, if the agent has changed any."""
    return sandbox.call("touched", path=foreign.HOME)[0]["path"] if task.build else None


def set_up(
    sandbox: Sandbox, task: Task, seed: int, needs: list[str], protocol: str | None = None
) -> None:
    """Puts in the files, and runs services and setup. Raises Skipped if a need is not met."""
    if missing := needs and sandbox.call("missing", needs=needs)[0]["missing"]:
        on_host = sandbox.facts.get("root") == "host"
        fix = " Install that on this machine, or start a Docker engine." if on_host else ""
        raise Skipped(f"It needs {', '.join(missing)}, which the sandbox lacks.{fix}")
    for path in task.mounts:
        test = (
            f"[[ -r {shlex.quote(path)} && ( -f {shlex.quote(path)} || -x {shlex.quote(path)} ) ]]"
        )
        if sandbox.call("run", script=test, admin=False, seconds=30)[0]["exit_code"]:
            raise Skipped(f"The agent's user cannot read {task.mounts[path]}, mounted at {path}.")
    _write(sandbox, task.files)
    _serve(sandbox, task)
    for script in task.setup:
        seeded = f"export HARNESS_SEED={seed}; RANDOM={seed}; {script}"
        _run(sandbox, task, "The task's setup", seeded, admin=False)
    _begin(sandbox, task, seed, None, b"", protocol)


def next_stage(sandbox: Sandbox, task: Task, stage: Stage) -> str | None:
    """Make a graded sandbox ready for this stage. Says what went wrong, if its setup fails."""
    try:
        # While the agent's processes are still paused, or what they did now would pass as original.
        _take_baselines(sandbox, task, None, b"", f"cd {shlex.quote(task.workdir)}")
        sandbox.call("thaw", everything=True)
        _write(sandbox, stage.files)
        for script in stage.setup:
            _run(sandbox, task, "Its setup", script, admin=False)
    except ChannelLost:
        raise
    except SandboxError as error:
        return str(error)
    return None


def _write(sandbox: Sandbox, files: Mapping[str, bytes | Path]) -> None:
    for name, source in files.items():
        _put(sandbox, name, source)


def _put(sandbox: Sandbox, name: str, source: bytes | Path) -> None:
    """Piece by piece, as many episodes may be copying a large file at once."""
    with open(source, "rb") if isinstance(source, Path) else io.BytesIO(source) as file:
        piece, offset = file.read(_PIECE_BYTES), 0
        runnable = piece.startswith(b"#!") or (isinstance(source, Path) and _executable(source))
        mode = 0o755 if runnable else 0o644
        while True:
            sandbox.call("write", piece, path=name, offset=offset, mode=mode)
            offset += len(piece)
            if not (piece := file.read(_PIECE_BYTES)):
                return


def checkpoint(sandbox: Sandbox, task: Task) -> Checkpoint:
    """Raises SandboxError, and leaves the sandbox as it was, if a fork could not be its equal."""
    if task.containers:
        raise Unforkable("This episode cannot be forked: its other containers cannot be copied.")
    if path := tampered(sandbox, task):
        raise Unforkable(f"This episode cannot be forked: the agent has changed {path}.")
    for service in task.services:
        _run(sandbox, task, "A service's snapshot", service.snapshot, admin=True)
    variables = _tool_variables(sandbox, task)["saved"] if _inside_tools(task) else None
    kits = [item for item in _inside_tools(task) if not isinstance(item, Tool)]
    restores = any(kit.restore is not Toolkit.restore for kit in kits)
    try:
        guest, tool_state = sandbox.call("freeze", tools_restore=restores)
    except ChannelLost:
        raise
    except SandboxError as error:
        cause = str(error).removeprefix("In the sandbox: ")
        raise Unforkable(f"This episode cannot be forked now: {cause}") from None
    try:
        sizes = {path: one["size"] for path, one in guest["loose"].items() if "sha256" in one}
        loose = list(copies.read(sandbox, sizes))
        return Checkpoint(sandbox.snapshot(), guest, tool_state, loose, sandbox.licensed, variables)
    finally:
        sandbox.call("thaw")


def resume(
    sandbox: Sandbox, task: Task, seed: int, saved: Checkpoint, protocol: str | None
) -> None:
    """Carry on in a sandbox that was started from `saved.files`."""
    sandbox.licensed = saved.licensed
    sandbox.call("recreate", entries=saved.guest["loose"], last_pid=saved.guest["last_pid"])
    for batch in saved.loose:
        copies.write(sandbox, batch)
    if saved.guest["links"]:
        sandbox.call("relink", groups=saved.guest["links"])
    _serve(sandbox, task)
    for service in task.services:
        _run(sandbox, task, "A service's restore", service.restore, admin=True)
    _begin(sandbox, task, seed, saved.guest, saved.tool_state, protocol)
    if saved.tool_variables:
        _tool_variables(sandbox, task, saved=saved.tool_variables)


def _tool_variables(sandbox: Sandbox, task: Task, **request: str) -> Message:
    seconds = task.limits.setup_seconds
    reply = sandbox.call(
        "tool", handler="harness.tasks.tools:_variables", seconds=seconds, **request
    )[0]
    if "failure" in reply:
        raise SandboxError(one_line(f"The task's tools cannot be forked: {reply['detail']}"))
    return reply


def _executable(path: Path) -> bool:
    return bool(os.stat(path).st_mode & 0o100)


def _serve(sandbox: Sandbox, task: Task) -> None:
    for service in task.services:
        seconds = task.limits.setup_seconds
        scripts: Message = {"start": service.start, "ready": service.ready}
        forgetful = not (service.snapshot or service.restore)
        sandbox.call("serve", **scripts, forgetful=forgetful, seconds=seconds)


def _run(sandbox: Sandbox, task: Task, what: str, script: str, admin: bool) -> None:
    if script:
        seconds = task.limits.setup_seconds
        reply = sandbox.call("run", script=script, admin=admin, seconds=seconds)[0]
        if (code := reply["exit_code"]) != 0:
            how = f"took over {seconds:g} s" if code is None else f"exited with {code}"
            raise SandboxError(one_line(f"{what} {how}: {reply['output']}"))


def _begin(
    sandbox: Sandbox,
    task: Task,
    seed: int,
    guest: Message | None,
    state: bytes,
    protocol: str | None,
) -> None:
    # The shell is older than the setup, which may have replaced its folder.
    typed = (f"cd {shlex.quote(task.workdir)}\n" if task.setup else "") + task.shell_setup
    _take_baselines(sandbox, task, guest, state, typed)
    if inside := _inside_tools(task):
        load_tools(sandbox, task, inside, seed, protocol)
    if task.secret.imports and not task.background:  # it would be paused with the agent's
        sandbox.call("warm", imports=list(task.secret.imports))


def _take_baselines(
    sandbox: Sandbox, task: Task, guest: Message | None, state: bytes, typed: str
) -> None:
    sandbox.call(
        "begin",
        state,
        resume=guest,
        typed=typed,
        output=task.limits.output_bytes,
        programs=list(task.contract.programs),
        deliverables=deliverables.of(task) if task.root else None,
        unchanged=list(task.contract.unchanged),
        seconds=task.limits.setup_seconds,
    )


def _inside_tools(task: Task) -> list[Tool | type[Toolkit]]:
    return [
        one for one in task.tools if not (one.host or (isinstance(one, Tool) and one.own_sandbox))
    ]


def load_tools(
    sandbox: Sandbox,
    task: Task,
    items: Sequence[Tool | type[Toolkit]],
    seed: int,
    protocol: str | None = None,
) -> None:
    """Starts these tools in the sandbox. Raises Unloadable if their code cannot run there."""
    package = shipping.pack(for_tools(items, task.secret.state), for_tools=True)
    reply = sandbox.call(
        "load",
        package.data,
        **package.sizes,
        handler="harness.tasks.tools:_load",
        seed=seed,
        protocol=protocol,
        workdir=task.workdir,
        seconds=task.limits.setup_seconds,
    )[0]
    if reply.get("failure") == "Unloadable" and (package.has_code or package.imports):
        raise Unloadable(one_line(reply["detail"]))
    if "failure" in reply:
        raise SandboxError(one_line(f"The task's tools did not load: {reply['detail']}"))


def call_tool(sandbox: Sandbox, name: str, arguments: Message, seconds: float) -> Message:
    """The guest's reply to one call. A fault that the tool declares ours is raised."""
    call = {"handler": "harness.tasks.tools:_call", "name": name, "arguments": arguments}
    reply = sandbox.call("tool", seconds=seconds, **call)[0]
    raise_declared(reply, f"The tool {name} failed")
    return reply


def raise_declared(reply: Message, what: str) -> None:
    """Raise here the error with which a tool or a grader said that the fault is not the agent's."""
    for kind in (SandboxError, Undecided):
        if reply.get("failure") == kind.__name__:
            raise kind(one_line(f"{what}: {reply['detail']}"))
