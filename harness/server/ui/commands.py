"""The commands that the pages show, for any POSIX shell with curl.

A question may come from a stranger, so every name in them is quoted. They have no comments, which
zsh would run when they are pasted.
"""

import glob
import json
import re
from dataclasses import dataclass
from shlex import quote
from urllib import parse

from harness.server import uploads
from harness.server.bench.meta import PLACEHOLDER
from harness.tasks.task import Task

_CURL = """curl -sS --fail-with-body -w '\\n' -H "X-API-Token: $HARNESS_TOKEN" \\\n    """
_JSON = "-H 'Content-Type: application/json'"
_RANDOM = "$(od -An -N8 -tx8 /dev/urandom | tr -d ' ')"


@dataclass(frozen=True)
class Uploading:
    """How to answer a task over /bench."""

    folder: str
    start: str
    submit: str
    left_out: list[str]  # the inputs that are too many or too large to send back


@dataclass(frozen=True)
class Playing:
    """How to play a task over /episodes."""

    start: str
    step: str  # empty for a task with no shell
    finish: str


def export(token: str) -> str:
    """What the other commands need first."""
    return f"export HARNESS_TOKEN={token}"


def uploading(url: str, task: Task) -> Uploading:
    """The work's folder mirrors the workspace, so that no file can be forgotten."""
    name, folder = parse.quote(task.id, safe=""), "work-" + re.sub(r"[^\w.-]", "_", task.id)
    run = json.dumps({"model_name": "my-model", "question_ids": [task.id]})
    start = [
        f'bench() {{\n  at=$1; shift\n  {_CURL}"$@" {quote(f"{url}/bench/")}"$at"\n}}',
        f"RUN=$(bench runs {_JSON} \\\n  -d {quote(run)} | grep -o 'run_[0-9a-f]\\{{24\\}}')",
        f'bench "runs/$RUN/tasks/{name}"',
        # Beside the last task's folder, in which the terminal may still be.
        f'WORK="${{BENCH_HOME:=$PWD}}"/{quote(folder)}',
        'mkdir -p "$WORK" && cd "$WORK"',
    ]
    for path in task.files:
        place = f'"$WORK"/{quote(path)}'
        address = quote(f"{url}/bench/questions/{name}/data/{parse.quote(path)}")
        start.append(f"[ -e {place} ] || curl -fgsS --create-dirs -o {place} \\\n  {address}")
    left_out = _left_out(task)
    others = "".join(f" ! -path {quote('./' + glob.escape(path))}" for path in left_out)
    result = f'bench "results/{name}?run_id=$RUN"'
    submit = [
        f'(cd "${{WORK:?}}" && find . -type f ! -name .DS_Store{others} |',
        r"""  sed 's|.*|form = "file=@\\"&\\";filename=\\"&\\""|' |""",
        f'  bench "submit/{name}?run_id=$RUN" -K - \\',
        f'    -H "Idempotency-Key: {_RANDOM}" \\',
        f"    --form-string 'meta={json.dumps({'answer': PLACEHOLDER})}') &&",
        f"""while {result} | grep -q '"status":"grading"'""",
        "do sleep 1; done &&",
        f'{result} && echo {quote(f"{url}/runs/")}"$RUN"',
    ]
    return Uploading(folder, "\n".join(start), "\n".join(submit), left_out)


def _left_out(task: Task) -> list[str]:
    if len(task.files) > uploads.MAX_FILES // 2:
        return list(task.files)
    return [path for path in task.files if size(task, path) > uploads.MAX_FILE_BYTES]


def size(task: Task, path: str) -> int:
    """Of one of the task's files, in bytes; 0 if it has gone."""
    if isinstance(source := task.files[path], bytes):
        return len(source)
    return source.stat().st_size if source.is_file() else 0


def playing(url: str, task: Task) -> Playing:
    """`STEP` moves on only with a reply, as the route's `number` must."""
    body: dict[str, object] = {"task": task.id}
    body |= {"inputs": dict.fromkeys(task.after, "ITS ANSWER")} if task.after else {}
    start = [
        f"episode() {{\n  at=$1; shift\n  {_CURL}{_JSON} "
        f'"$@" {quote(f"{url}/episodes/")}"$EPISODE$at"\n}}',
        "act() {",
        r"""  episode /step -d "{\"number\": $STEP, \"action\": $1}" && STEP=$((STEP + 1))""",
        "}",
        f"EPISODE={_RANDOM} STEP=1",
        f"episode '' -X PUT -d {quote(json.dumps(body))}",
    ]
    step = _act("bash", command="ls") if task.bash else ""
    finish = r"""episode /finish -d "{\"number\": $STEP}" """.strip()
    return Playing(
        "\n".join(start), step, _act("submit", answer=PLACEHOLDER) if task.submit else finish
    )


def _act(tool: str, **arguments: str) -> str:
    return f"act {quote(json.dumps({'tool': tool, 'args': arguments}))}"
