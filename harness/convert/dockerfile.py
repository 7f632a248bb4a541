"""One Dockerfile and one build context for an image that the harness builds in several layers."""

import json
import re
import shlex
from collections.abc import Iterator

from harness.convert.inside import state
from harness.errors import Skipped
from harness.guest.processes import AGENT_ID
from harness.sandbox.images.packages import apt_install
from harness.sandbox.images.recipes import Recipe
from harness.tasks.task import Task

Files = dict[str, tuple[bytes, int]]  # {path: (contents, mode)}

_BASE = re.compile(r"\$\{BASE\b[^}]*\}|\$BASE\b")
_FROM = re.compile(r"(?i)FROM((?:\s+--\S+)*\s+\S+)(?:\s+AS\s+(\S+))?\s*")
_COPY = re.compile(r"(?is)(COPY|ADD)((?:\s+--\S+)*)\s+(.*)")


def flatten(recipe: Recipe, base: str) -> tuple[str, Files]:
    """Each layer becomes a stage, with a folder for its files. The lowest is built on `base`."""
    layers = [recipe]
    while layers[0].parent and _BASE.search(layers[0].dockerfile):
        layers.insert(0, layers[0].parent)
    head, body, below, stages = [f"ARG BASE={base}"], [], "${BASE}", 0
    files: Files = {}
    for number, layer in enumerate(layers, 1):
        folder, first, name = f"image{number}", stages, below
        files |= {f"{folder}/{path}": entry for path, entry in layer.files.items()}
        for line in _instructions(layer.dockerfile):
            if found := _FROM.fullmatch(line):
                stages, name = stages + 1, found[2] or f"stage{stages}"
                body += ["", f"FROM{_BASE.sub(below, found[1])} AS {name}"]
            elif stages > first:
                body.append(_moved(line, folder, first))
            elif not re.match(r"(?i)ARG\s+BASE\b", line):
                head.append(line)  # a FROM sees only the ARGs that come before every stage
        if not layer.files and any(f'"{folder}/' in line for line in body):
            raise Skipped("Its Dockerfile copies from a folder that holds nothing to send.")
        below = name
    return "\n".join([*head, *body, ""]), files


def last_steps(task: Task) -> str:
    """What a sandbox's guest does as it starts: the user, and a place that only root can read."""
    steps = [
        f"(command -v bash && command -v python3 || ({apt_install(['bash', 'python3'])}))",
        f"mkdir -p /tests {state.HOME}",
        f"chmod 700 /tests {state.HOME}",
    ]
    if not task.root:
        # With no entry in /etc/shadow, an x here would fail `su`, which some providers use.
        entry = f"agent:*:{AGENT_ID}:{AGENT_ID}::/home/agent:/bin/bash"
        steps += [
            f"(grep -q ^agent: /etc/passwd || echo '{entry}' >>/etc/passwd)",
            f"(grep -q ^agent: /etc/group || echo agent:x:{AGENT_ID}: >>/etc/group)",
            "mkdir -p /home/agent",
            "chown agent: /home/agent",
            # Our sandboxes let no program gain rights.
            "find / -xdev -type f -perm /6000 -exec chmod a-s {} +",
        ]
    threads = task.limits.cpus  # or numpy starts one for each of the host's cores
    lines = [
        "USER root",
        "RUN " + " \\\n && ".join(steps),
        "ENTRYPOINT []",
        f"ENV OPENBLAS_NUM_THREADS={threads} MKL_NUM_THREADS={threads}",
        f"WORKDIR {task.workdir}",
        f"COPY start {state.HOME}/start",
    ]
    return "\n".join(["", *lines, ""])


def _instructions(text: str) -> Iterator[str]:
    """Each with its continued lines, and without comments."""
    if re.match(r"(?i)(#.*\n)*#\s*escape\s*=", text):
        raise Skipped("Its Dockerfile has an escape directive.")
    lines = [line for line in text.splitlines() if line.strip() and line.lstrip()[0] != "#"]
    joined = "\n".join(line.rstrip() for line in lines)
    return (one.strip() for one in re.split(r"(?<!\\)\n", joined))


def _moved(line: str, folder: str, first_stage: int) -> str:
    """The instruction, for a build context that has moved into `folder`."""
    if not (found := _COPY.fullmatch(line.replace("\\\n", ""))):
        return line
    word, flags, rest = found.groups()
    if "--from=" in flags:
        flags = re.sub(r"(?<=--from=)\d+(?!\S)", lambda n: str(int(n[0]) + first_stage), flags)
        return f"{word}{flags} {rest}"
    try:
        *sources, target = json.loads(rest) if re.match(r'\[\s*"', rest) else shlex.split(rest)
    except ValueError:
        raise Skipped(f"Its Dockerfile has a line that cannot be read: {line}") from None
    sources = [one if "://" in one else f"{folder}/{one.lstrip('/')}" for one in sources]
    return f"{word}{flags} {json.dumps([*sources, target], ensure_ascii=False)}"
