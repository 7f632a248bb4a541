"""The files of one Harbor task."""

import dataclasses
import json
import marshal
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import harness
from harness.convert.dockerfile import Files
from harness.convert.inside import state
from harness.errors import Skipped
from harness.sandbox import bundle
from harness.scoring import contract
from harness.tasks import preparation, shipping
from harness.tasks.hashing import content_hash, for_grader
from harness.tasks.task import Task

_INSIDE = "harness.convert.inside"
_RUN = f"python3 -I -S -B -X utf8 {{}}/boot.py {_INSIDE}.{{}}"
_TEST = f"""#!/bin/bash
# If grading fails, no reward is left, and Harbor records an error.
{_RUN.format("/tests/grading", "grade")} && exit
rm -rf {state.LOGS}/reward.json {state.LOGS}/reward.txt
exit 1
"""
_SUBMIT = (
    "\n\nThere is no submit tool. If the task asks for an answer, write your final answer to "
    f"`{state.ANSWER}`: a reply is not graded."
)


def text(content: str, mode: int = 0o644) -> tuple[bytes, int]:
    """An entry of `Files`."""
    return content.encode(errors="surrogateescape"), mode


def instruction(task: Task) -> str:
    """The prompt that our agents get, and where the answer goes."""
    prompt = task.prompt + preparation.describe(task) + contract.describe(task.contract)
    # Harbor would drop a first line that it takes for a canary comment.
    guard = "\n" if "canary" in prompt.partition("\n")[0].lower() else ""
    return guard + prompt + (_SUBMIT if task.submit else "") + "\n"


def start(task: Task, seed: int) -> Files:
    """What goes into the image, for inside/start.py. It has nothing of the task's Secret."""
    found, modes = _program("start", "stop"), {}
    for name, source in task.files.items():
        data = source.read_bytes() if isinstance(source, Path) else source
        runnable = isinstance(source, Path) and source.stat().st_mode & 0o100
        modes[name] = 0o755 if runnable or data.startswith(b"#!") else 0o644
        found[f"files/{name}"] = data, 0o644
    settings = {
        "workdir": task.workdir,
        "user": _user(task),
        "files": modes,
        "services": [[one.start, one.ready] for one in task.services],
        "setup": [f"export HARNESS_SEED={seed}; RANDOM={seed}; {one}" for one in task.setup],
        "seconds": task.limits.setup_seconds,
    }
    found["task.json"] = text(json.dumps(settings, indent=1))
    return {f"environment/start/{path}": entry for path, entry in found.items()}


def tests(task: Task) -> Files:
    """The grader and the reference, as they would be sent to one of our sandboxes."""
    package = shipping.pack(for_grader(task))
    split = package.sizes["code_bytes"]
    found = _code(package.data[:split]) | _program("grade")
    settings = {
        "workdir": task.workdir,
        "contract": dataclasses.asdict(task.contract),
        "formula": task.formula,
        "oracle": bool(task.secret.solution),
    }
    found["task.json"] = text(json.dumps(settings, indent=1, default=list))
    found["grader.pickle"] = package.data[split:], 0o644
    inner = {f"tests/grading/{path}": entry for path, entry in found.items()}
    return inner | {"tests/test.sh": text(_TEST, 0o755)}


def settings(task: Task, name: str, seed: int, losses: list[str], network: bool) -> str:
    """The text of task.toml."""
    limits, home = task.limits, f"{state.HOME}/start"
    origin = {"id": task.id, "seed": seed, "version": harness.__version__}
    origin |= {"hash": content_hash(task), "unofficial": task.unofficial}
    scripts = len(task.setup) + len(task.services)
    tables: dict[str, Mapping[str, Any]] = {
        "task": {"name": f"mat-harness/{name}"},
        "metadata": {key: value for key, value in task.labels.items() if key != "harness"},
        "metadata.harness": origin | {"could_score_higher": losses, "reward_range": [0, 1]},
        "agent": {"timeout_sec": limits.seconds, "user": _user(task)},
        # Ours is a clock that stops while the grader waits for a processor, and Harbor's is not.
        "verifier": {"timeout_sec": 2 * limits.grading_seconds + 60, "user": "root"},
        "[verifier.collect]": {"command": _RUN.format(home, "stop"), "user": "root"},
        "environment": {
            "build_timeout_sec": 3600,
            "cpus": limits.cpus,
            "memory_mb": limits.memory_mb,
            "gpus": 1 if "gpu" in task.requires else None,
            "workdir": task.workdir,
            "network_mode": "public" if network or "network" in task.requires else "no-network",
        },
        # The one step that Harbor runs as root before the agent, on every provider.
        "environment.healthcheck": {
            "command": _RUN.format(home, "start"),
            "timeout_sec": scripts * limits.setup_seconds + 120,
            "retries": 1,
        },
    }
    lines = ['schema_version = "1.4"']
    for table, keys in tables.items():
        pairs = ((_key(key), _toml(value)) for key, value in keys.items())
        lines += ["", f"[{table}]", *(f"{key} = {value}" for key, value in pairs if value)]
    return "\n".join([*lines, ""])


def save(files: Files, folder: Path) -> None:
    """Writes them into a new folder. Raises Skipped for two names that it cannot hold at once."""
    for name, (data, mode) in files.items():
        try:
            (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
            with open(path, "xb") as file:
                file.write(data)
        except (FileExistsError, NotADirectoryError):
            raise Skipped(f"{name} clashes with another of its files on this disk.") from None
        path.chmod(mode)


def _user(task: Task) -> str:
    return "root" if task.root else "agent"


def _program(*names: str) -> Files:
    modules = ["harness.guest.importer", *(f"{_INSIDE}.{name}" for name in names)]
    boot = bundle.sources([f"{_INSIDE}.boot"])[f"{_INSIDE}.boot"]
    return _code(bundle.modules(modules)) | {"boot.py": text(boot)}


def _code(packed: bytes) -> Files:
    """A bundle of modules as source files, which anyone can read and any Python 3 can run."""
    return {
        f"code/{name.replace('.', '/')}{'/__init__' if is_package else ''}.py": text(source)
        for name, (is_package, source, *_) in marshal.loads(packed).items()
    }


def _key(key: object) -> str | None:
    return str(key) if re.fullmatch(r"[A-Za-z0-9_-]+", str(key)) else _toml(str(key))


def _toml(value: object) -> str | None:
    """None for what is not text, a number, a truth value or a list of those."""
    if isinstance(value, str):
        clean = value.encode(errors="replace").decode()
        return json.dumps(clean, ensure_ascii=False).replace("\x7f", "\\u007f")
    if isinstance(value, bool | int):
        return json.dumps(value)
    if isinstance(value, list | tuple):
        return f"[{', '.join(filter(None, map(_toml, value)))}]"
    return repr(float(value)) if isinstance(value, float) else None
