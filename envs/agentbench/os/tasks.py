"""Turn the official records into tasks."""

import functools
import json
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness import Env, Limits, Secret, Task
from harness.tasks import data

from .. import suite
from ..data import REVISIONS
from .inside.grader import COMPARATORS, grade
from .protocol import OsProtocol

Script = dict[str, str]  # {"language", "code"}, or {"comparator"}

DATASET = "agentbench/os_interaction"

_LIMITS = Limits(steps=OsProtocol.rounds, command_seconds=30, setup_seconds=120)
_UNOFFICIAL = (
    "AgentBench's data and rule, but on Debian instead of Ubuntu and with our own prompts."
)
# Upstream's agent has a login shell, and some tasks rely on what that reads.
_LOGIN = "shopt -s expand_aliases; __path=$PATH; . ~/.bashrc </dev/null >/dev/null 2>&1\n"
_NEEDS = {
    "users": r"\b(useradd|adduser|usermod|groupadd|chown|chgrp|runuser|su)\b",
    "system": r"/usr\b",
    "network": r"\bapt(-get)? (-\S+ )*(update|install)\b|\bpip3? install\b",
    **{name: rf"(^|[;|&(]) *{name} " for name in ("bc", "curl", "git", "tree", "unzip", "zip")},
}
_BROKEN = {
    "dev-001-dev-00008": "Its expected size has a decimal point, which its comparator cannot read.",
    "std-007-bootstrap-00004": "Its check calls sudo, which the image lacks, and so expects 0.",
    "std-007-bootstrap-00060": "Its check adds up file names as numbers, and so expects 0.",
    "std-007-bootstrap-00084": "Its check takes the agent's answer for a user id.",
    **dict.fromkeys(
        ("dev-001-dev-00020", *(f"std-007-bootstrap-000{n}" for n in (36, 68, 83))),
        "A blind answer of 0 passes.",
    ),
}


def load(split: str) -> Iterator[Task]:
    """A task for each official record of the split."""
    top = data.folder(DATASET)
    if split == "dev":
        files = [("dev-001", top / "data/dev.json", "dev")]
    elif split == "train":
        files = [("train-0223", top / "train_0317/training.json", "7")]
    else:
        paths = sorted(top.glob("data/[1-7]/*.json"))
        files = [(f"std-00{path.parent.name}", path, path.parent.name) for path in paths]
    revision = REVISIONS["main" if split == "train" else "v0.2"]
    for prefix, path, group in files:
        with suite.reading(path):
            records = json.loads(path.read_bytes())
            for index, record in enumerate(records if isinstance(records, list) else [records]):
                name = f"{prefix}-{path.stem}-{index:05d}"
                labels = suite.labels(split, revision=revision, broken=_BROKEN.get(name))
                yield _task(name, record, top / "scripts" / group, labels)


def _task(name: str, record: dict[str, Any], folder: Path, labels: dict[str, str]) -> Task:
    evaluation, create = record["evaluation"], record.get("create")
    read = functools.partial(_script, folder)
    try:
        init = [
            read(s) for s in _as_list(create.get("init", []) if isinstance(create, dict) else [])
        ]
        start = read(record["start"])["code"] if "start" in record else ""
        example = read(evaluation["example"]) if "example" in evaluation else {}
        links = [] if "match" in evaluation else _as_list(evaluation["check"])
        chain = [example | {"example": "yes"} if link is None else read(link) for link in links]
    except FileNotFoundError as error:
        path = Path(error.filename).relative_to(folder.parent.parent)
        reason = f"It needs upstream's {path}: run `harness data fetch agentbench`."
        prompt, protocols = record["description"], {OsProtocol.name: OsProtocol}
        return Task(id=name, prompt=prompt, labels=labels, protocols=protocols, skip=reason)
    text = "\n".join([start, *(script.get("code", "") for script in (*init, *chain, example))])
    needs = [need for need, sign in _NEEDS.items() if re.search(sign, text, re.MULTILINE)]
    setup = [
        script["code"] if script["language"] == "bash" else _command(script) for script in init
    ]
    if found := re.search(r"echo (\d{5,6})>", "\n".join(setup)):  # bash sees a file descriptor
        needs.append(f"open_files:{int(found[1]) + 1}")
        setup = [f"ulimit -n hard; {script}" for script in setup]
    return Task(
        id=name,
        prompt=record["description"],
        setup=setup,
        shell_setup=_LOGIN + start,
        root=True,
        workdir="/",
        limits=_LIMITS,
        requires=needs,
        protocols={OsProtocol.name: OsProtocol},
        labels=labels,
        unofficial=_UNOFFICIAL,
        secret=Secret(
            grader=grade,
            reference={"match": evaluation.get("match"), "chain": chain},
            solution=functools.partial(_solve, example, None in links) if example else None,
        ),
    )


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _script(folder: Path, entry: str | dict[str, str]) -> Script:
    if isinstance(entry, str):
        return {"language": "bash", "code": entry}
    if (comparator := Path(entry.get("file", "")).name) in COMPARATORS:
        return {"comparator": comparator}
    code = (folder / entry["file"]).read_text("utf-8-sig") if "file" in entry else entry["code"]
    return {"language": entry.get("language", "bash"), "code": code}


def _command(script: Script) -> str:
    return shlex.join(
        ["python3" if script["language"] == "python" else "bash", "-c", script["code"]]
    )


def _solve(example: Script, apart: bool, env: Env) -> None:
    """Run the example. One that computes the expected value runs as the check will run it."""
    command = f"(cd / && PATH=$__path {_command(example)})" if apart else example["code"]
    _, _, terminated, truncated, info = env.step({"tool": "bash", "args": {"command": command}})
    if not (terminated or truncated):
        env.step({"tool": "submit", "args": {"answer": info["output"].strip()}})
