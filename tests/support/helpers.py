import contextlib
import io
import json
import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import yaml

import harness
from harness.cli import main


def bash(env, command, **arguments):
    return env.step({"tool": "bash", "args": {"command": command, **arguments}})


def sh(env, command, **arguments):
    return bash(env, command, **arguments)[0].strip()


def submit(env, answer=None):
    """The score's explanation, which must agree with the reward."""
    _, reward, terminated, _, info = env.step({"tool": "submit", "args": {"answer": answer}})
    assert terminated and reward == info["score"]["score"]
    return info["score"]


def equals(submission, reference):
    return submission.answer == reference


def always(submission, reference):
    return 1


def file_says(submission, reference):
    try:
        return submission.read("answer.txt").decode().strip() == reference
    except OSError:
        return 0


def graded(grader=equals, reference="42", **fields):
    return harness.Secret(grader=grader, reference=reference, **fields)


def prove_isolated(env, tmp_path):
    """Destructive tests call this first."""
    (canary := tmp_path / "canary").write_text("host")
    assert sh(env, f"test -e {canary} || echo unseen") == "unseen"
    for name in ("pid", "mnt", "net"):
        assert sh(env, f"readlink /proc/self/ns/{name}") != os.readlink(f"/proc/self/ns/{name}")
    probe = f"harness-probe-{os.getpid()}"
    folders = ["/", "/usr", "/usr/bin", "/etc", "/dev", "/tmp", sys.prefix, sys.base_prefix]
    sh(env, f"for d in {' '.join(folders)}; do touch $d/{probe}; done")
    assert not [folder for folder in folders if os.path.exists(f"{folder}/{probe}")]
    sh(env, f"for d in {' '.join(folders)}; do rm -f $d/{probe}; done")


def question(folder, name="q", solution="echo 42", files=None, **fields):
    """Write a question whose answer is 42, unless `fields` say otherwise."""
    folder = Path(folder) / name
    folder.mkdir(parents=True, exist_ok=True)
    document = {
        "id": name,
        "human_prompt_seed": "What is six times seven?",
        "data_files": [{"key": "data", "path": path} for path in files or {}],
        **checklist("answer_number", 42),
        **fields,
    }
    (folder / "question.yaml").write_text(yaml.safe_dump(document))
    if solution:
        (folder / "solution.sh").write_text(solution)
    for path, text in (files or {}).items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    return folder


def checklist(verify, value, **reference):
    return {
        "reference_answers": [{"key": "it", "value": value, **reference}],
        "scoring_checklist": [{"id": "it", "criterion": "It is right.", "verify": verify}],
    }


def agent_file(folder, body, name="agent.py"):
    """`--agent` for an agent whose run method is `body`."""
    header = "class Mine:\n    def run(self, env, model, context):\n"
    (path := Path(folder) / name).write_text(
        header + textwrap.indent(textwrap.dedent(body), " " * 8)
    )
    return f"{path}:Mine"


def cli(*arguments):
    """The real command line, in this process."""
    out, err = io.StringIO(), io.StringIO()
    with (
        mock.patch.object(sys, "argv", ["harness", *map(str, arguments)]),
        mock.patch("signal.signal"),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as exit:
            code = int(exit.code or 0)
    result = SimpleNamespace(code=code, out=out.getvalue(), err=err.getvalue())
    if "--json" in arguments and result.out:
        result.json = json.loads(result.out)
    return result


def spawn(*arguments, **options):
    command = [sys.executable, "-m", "harness", *map(str, arguments)]
    # A shell that starts us in the background has SIGINT ignored, and that is inherited.
    options.setdefault("preexec_fn", lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
    )


def leftovers(kind, pid):
    """Every container, image, folder, cgroup and process that the harness process `pid` still has."""
    backend, mark = harness.sandbox.backend(kind), f".{pid}."
    if kind == "docker":
        marked = {"label": "mat-harness.owner"}
        things = backend.api.containers(all=True, filters=marked) + backend.api.images(
            filters=marked
        )
        return [one["Id"] for one in things if mark in one["Labels"]["mat-harness.owner"]]
    found = list(backend.scratch.parent.glob(f"mat-harness-*{mark}*/[0-9]*"))
    found += [
        one for top in harness.sandbox.embedded.cgroups._parents() for one in top.glob(f"*{mark}*")
    ]
    return found + [line for line in Path("/proc/mounts").read_text().splitlines() if mark in line]


def host_processes(marker):
    """Sandboxes' processes show on the host too."""
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            if path.read_bytes() == f"sleep\0{marker}\0".encode():
                found.append(int(path.parent.name))
    return found


def guest_pid(env):
    """The host's id for the guest of this env's sandbox."""
    sandbox = env.episode.sandbox
    if sandbox.facts["sandbox"] == "docker":
        return sandbox._api.inspect_container(sandbox._name)["State"]["Pid"]
    return children(sandbox._jail.pid)[0]


def children(pid):
    found = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            if int(path.read_text().rpartition(")")[2].split()[1]) == pid:
                found.append(int(path.parent.name))
    return sorted(found)
