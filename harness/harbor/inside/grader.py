"""The grader of every Harbor task: put the tests in place, run test.sh, and read its reward."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import signal
import subprocess
from typing import Any

from harness.guest import copies, files, processes
from harness.harbor.inside import rewards, runner, turns
from harness.tasks.grading import Submission, Unguarded, Verdict

_HOME, _LOGS, _TESTS = "/opt/harness", "/logs/verifier", "/tests"
_OUTPUT, _FAILED = f"{_LOGS}/test-stdout.txt", f"{_HOME}/failed"
_MAX_REWARD_BYTES, _MAX_OUTPUT_BYTES, _SHOWN_BYTES = 1 << 16, 8 << 20, 3000
# The last place where pip looks for settings. It does so however it is called.
PIP_SETTINGS = "/etc/xdg/pip/pip.conf"
NO_NETWORK = re.compile(
    r"Could not resolve|Temporary failure (in name resolution|resolving)|EAI_AGAIN"
    r"|Network is unreachable|Network connectivity is disabled|No matching distribution found"
)
_SETTING = "If the task needs that, set guard_pytest = false under [metadata.harness] in task.toml."
# {what may have kept the tests from working: its sign in their output}
_SIGNS = {
    "need the network": NO_NETWORK,
    "lack a program or a module": re.compile(
        r"command not found|: \d+: \S+: not found|No module named|Cannot find module"
        r"|bad interpreter|required file not found|error while loading shared libraries"
        r"|(\.sh: line \d+|env): \S+: No such file"
    ),
}


def grade(submission: Submission, reference: list[dict[str, Any]]) -> list[Verdict]:
    """`reference` has, for each stage, the tests' files, user, variables and time limit.

    A verdict that is `raised` has the harness try the tests on the oracle's work. If they fail
    there too the episode is an error, and otherwise the agent's work made them fail.
    """
    tests, more = reference[submission.stage], submission.stage + 1 < len(reference)
    _put_in_place(tests)
    try:
        if tests["guard_pytest"]:
            verdicts = _guarded(tests, submission, more)
        else:
            verdicts = _test(tests, submission.workdir)
    except turns.Tampered as where:
        reason = f"a process of the agent's changed {where} while the tests ran"
        verdicts = [Verdict("reward", 0, reason)]
    for path in (_TESTS, _LOGS, _FAILED) if len(reference) > 1 else ():
        _empty(path)  # the next stage's agent is not to see them
    return verdicts


def _test(tests: dict[str, Any], workdir: str) -> list[Verdict]:
    in_time = _run(tests, workdir)
    output = _output()
    problem = _failed_install() or (None if in_time else "the tests ran out of time")
    return [_failure(problem, output)] if problem else _verdicts(output, tests)


def _guarded(tests: dict[str, Any], submission: Submission, more: bool) -> list[Verdict]:
    """If the guard may have cost the work something, a second run without it shows whether."""
    with runner.guarded(submission.turn_ns, more):
        verdicts = _test(tests, submission.workdir)
    if _share(verdicts) == 1 or not (paths := runner.left_out()):
        return verdicts
    first = verdicts[0]
    without = "pytest ran without the agent's " + ", ".join(f"{one:.150}" for one in paths[:5])
    without += f" and {len(paths) - 5} more" if paths[5:] else ""
    first.reason += f". {without}"
    if more:  # a second run could show the tests to an agent that has another turn
        first.raised, first.evidence = True, f"{without}. {_SETTING} {first.evidence}"
        return verdicts
    _put_in_place(tests)
    unguarded = _test(tests, submission.workdir)
    if _share(unguarded) <= _share(verdicts):
        return verdicts
    first.reason += f". With that, {unguarded[0].reason}. {_SETTING}"
    return [*verdicts, Unguarded(unguarded, f"{without}, and the reward was lower. {_SETTING}")]


def _share(verdicts: list[Verdict]) -> float:
    counted = [one.score for one in verdicts if one.weight]
    return sum(counted) / len(counted)


def pip_settings(store: str) -> str:
    """With these, pip finds the prepared packages, and does not wait for the network."""
    return f"[global]\nfind-links = {store}/wheels\nretries = 0\n"


def _empty(path: str) -> None:
    copies.remove(path)
    os.mkdir(path)
    os.chmod(path, 0o777)


def _put_in_place(tests: dict[str, Any]) -> None:
    """Nothing that the agent has left in these folders stays, be it a reward or a conftest.py."""
    if os.path.islink("/logs") or not os.path.isdir("/logs"):
        _empty("/logs")
    for path in (_LOGS, _TESTS, _FAILED):
        _empty(path)
    if os.path.isdir(own := f"{_HOME}/tests"):  # the image's own /tests
        shutil.copytree(own, _TESTS, symlinks=True, dirs_exist_ok=True)
    for name, (data, mode) in tests["files"].items():
        files.write(f"{_TESTS}/{name}", data, 0, mode, 0)
    os.chmod(f"{_TESTS}/test.sh", 0o755)
    store = tests["variables"].get("HARNESS_STORE")
    if store:
        with contextlib.suppress(OSError):  # the agent has put something in the way
            copies.remove(PIP_SETTINGS)
            files.write(PIP_SETTINGS, pip_settings(store).encode(), 0, 0o644, 0)
    if store and (tests["user"] or os.environ["HARNESS_USER"]) not in ("root", "0"):
        for path, info in [(store, os.stat(store)), *files.walk(store)]:  # uv writes to its cache
            if not os.path.islink(path):
                os.chmod(path, info.st_mode & 0o777 | 0o666)


def _command(tests: dict[str, Any]) -> list[str]:
    """Any shell's script goes to bash, which is where installers.sh can stand in."""
    script, user = f"{_TESTS}/test.sh", tests["user"] or os.environ["HARNESS_USER"]
    first = files.read(script, 0, 200).partition(b"\n")[0].rstrip()
    is_shell = not first.startswith(b"#!") or re.fullmatch(rb"#!.*[ /](ba|da)?sh", first)
    command = ["bash", script] if is_shell else [script]
    as_user = [f"{_HOME}/python", "-I", "-S", f"{_HOME}/as-user", user]
    return command if user in ("root", "0") else as_user + command


def _run(tests: dict[str, Any], workdir: str) -> bool:
    """Whether test.sh ended in time. Afterwards only the agent's processes are left, paused."""
    turns.adopt_orphans()
    watch = None
    if tests["shared"] and turns.sides()[1]:
        guarded = [one for top in (_LOGS, _TESTS, _HOME) for one in turns.folders_in(top)]
        programs = [one for one in os.environ["PATH"].split(":") if one.startswith("/")]
        watch = turns.Watch([*guarded, *programs], ["/logs", "/opt", "/usr", "/usr/local"])
    with open(_OUTPUT, "wb") as output:
        os.fchmod(output.fileno(), 0o666)
        process = subprocess.Popen(
            _command(tests),
            cwd=workdir if os.path.isdir(workdir) else "/",
            env=os.environ | tests["variables"] | {"HARNESS_FAILED": _FAILED},
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        if watch:
            turns.alternate(lambda: process.poll() is not None, tests["seconds"], watch, _rewards)
        else:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(tests["seconds"])
        return process.poll() is not None
    finally:
        for pid in turns.sides()[0]:
            processes.send(pid, signal.SIGKILL)


def _rewards() -> dict[str, bytes]:
    found = {}
    for name in ("reward.json", "reward.txt"):
        with contextlib.suppress(OSError):
            found[name] = files.read(f"{_LOGS}/{name}", 0, _MAX_REWARD_BYTES)
    return found


def _output() -> str:
    try:
        start = max(0, os.path.getsize(_OUTPUT) - _MAX_OUTPUT_BYTES)
        return files.read(_OUTPUT, start, _MAX_OUTPUT_BYTES).decode(errors="replace")
    except OSError:
        return ""


def _failed_install() -> str | None:
    for name in sorted(os.listdir(_FAILED)):
        said = files.read(f"{_FAILED}/{name}", 0, 1000).decode(errors="replace")
        return f"the tests could not install {' '.join(said.split())}"
    return None


def _failure(problem: str, output: str) -> Verdict:
    evidence = f"{problem}. Their output ends: {output[-300:]}"
    return Verdict("reward", 0, "the tests gave no reward for this work", evidence, raised=True)


def _verdicts(output: str, tests: dict[str, Any]) -> list[Verdict]:
    if not (written := _rewards()):
        return [_failure("the tests wrote no reward file", output)]
    name, data = next(iter(written.items()))
    try:
        verdicts = rewards.verdicts(rewards.parse(name, data), **tests["scale"])
    except (ValueError, OverflowError, RecursionError) as error:
        return [_failure(f"{name} is malformed: {error}", output)]
    first = verdicts[0]
    if _share(verdicts) < 1 and (sign := _sign(output)):
        first.raised, first.evidence = True, sign
    first.evidence = first.evidence or output[-_SHOWN_BYTES:]
    return verdicts


def _sign(output: str) -> str | None:
    for line in output.splitlines():
        for what, sign in _SIGNS.items():
            if sign.search(line := line[-2000:]):
                return f"the tests {what}: {line[-300:]}"
    return None
