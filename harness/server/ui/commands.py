"""The commands that the pages show, for any POSIX shell with curl.

A question may come from a stranger, so every name in them is quoted. They have no comments, which
zsh would run when they are pasted. Each task has variables of its own, so that one terminal can
hold several.
"""

import glob
import hashlib
import json
import re
from dataclasses import dataclass
from shlex import quote
from urllib import parse

from harness.server import uploads
from harness.server.bench.meta import PLACEHOLDER
from harness.tasks.task import Task

END = "END_OF_TEXT"
_JSON = "-H 'Content-Type: application/json'"
_RANDOM = "$(od -An -N8 -tx8 /dev/urandom | tr -d ' ')"
# Standard input as a JSON string, byte for byte, less the line break that a here-document adds.
_AS_JSON = r"""as_json() {
  od -An -v -tu1 | LC_ALL=C awk 'BEGIN { printf "\"" } END { printf "\"" } {
    for (i = 1; i <= NF; i++) {
      if (n++) printf((c < 32 || c == 34 || c == 92) ? "\\u%04x" : "%c", c)
      c = $i + 0 } }'
}"""
# curl would rename a file with a quotation mark, and the server takes no backslash.
_EACH_FILE = r"""  set --
  while IFS= read -r file; do
    case $file in '') continue ;; *\"* | *\\*) false ;; *) [ -f "$file" ] ;; esac &&
      [ -r "$file" ] || {
      printf 'Nothing was sent. Remove or rename %s\n' "$file" >&2
      echo 'It is no readable file, or its name has a ", a backslash or a line break.' >&2
      exit 1
    }
    set -- "$@" -F "file=@\"$file\";filename=\"$file\""
  done <<END_OF_FILES
$files
END_OF_FILES"""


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

    act: str  # the function that takes any action, as JSON
    start: str
    step: str  # empty for a task with no shell
    finish: str


def export(token: str) -> str:
    """What the other commands need first."""
    return f"export HARNESS_TOKEN={token}"


def uploading(url: str, task: Task) -> Uploading:
    """The work's folder mirrors the workspace, so that no file can be forgotten."""
    name, tag = parse.quote(task.id, safe=""), _tag(url, task)
    plain = re.sub(r"[^\w.-]", "_", task.id)
    folder = f"work-{plain}" if plain == task.id else f"work-{plain}-{tag}"
    run = json.dumps({"model_name": "my-model", "question_ids": [task.id]})
    steps = [
        f"{{ reply=$(bench runs {_JSON} \\\n  -d {quote(run)}) ||\n"
        """  { printf '%s\\n' "$reply" >&2; false; }; }""",
        rf"""RUN_{tag}=$(printf %s "$reply" | grep -o 'run_[0-9a-f]\{{24\}}')""",
        # Beside the last task's folder, in which the terminal may still be.
        f'TOKEN_{tag}=$HARNESS_TOKEN WORK_{tag}="${{BENCH_HOME:=$PWD}}"/{quote(folder)}',
        f'bench "runs/$RUN_{tag}/tasks/{name}"',
        f'mkdir -p "$WORK_{tag}" && cd "$WORK_{tag}"',
        *(
            f"given {quote('./' + path)} {quote(f'questions/{name}/data/{parse.quote(path)}')}"
            for path in task.files
        ),
    ]
    curl = _curl("HARNESS_TOKEN")
    start = [f'bench() {{\n  at=$1; shift\n  {curl}"$@" {quote(f"{url}/bench/")}"$at"\n}}']
    if task.files:
        start.append(
            'given() {\n  [ -e "$1" ] || bench "$2" -g -w "" --create-dirs -o "$1" ||\n'
            '    { cat "$1" >&2; rm -f "$1"; false; }\n}'
        )
    start += [_AS_JSON, " &&\n".join(steps)]
    left_out = _left_out(task)
    return Uploading(folder, "\n".join(start), _submit(url, task, left_out), left_out)


def _submit(url: str, task: Task, left_out: list[str]) -> str:
    """Links are followed. It stops before sending if any file could not go under its own name."""
    name, tag = parse.quote(task.id, safe=""), _tag(url, task)
    others = "".join(f" ! -path {quote('./' + glob.escape(path))}" for path in left_out)
    lines = [
        "(",
        f"  run=${{RUN_{tag}:?Paste the first block of this task into this terminal.}}",
        f"  HARNESS_TOKEN=$TOKEN_{tag}",
        f'  cd "$WORK_{tag}" && files=$(find -L . ! -type d ! -name .DS_Store{others}) || exit',
        _EACH_FILE,
        """  reply=$({ printf '{"answer": '; as_json; printf '}'; } |""",
        f"""    bench "submit/{name}?run_id=$run" -F 'meta=<-' "$@" \\""",
        f'      -H "Idempotency-Key: {_RANDOM}") ||',
        r"""    { printf '%s\n' "$reply" >&2; exit 1; }""",
        f'  result="results/{name}?run_id=$run"',
        """  case $reply in *'"dry_run":'*) result="$result&dry_run=true" ;; esac""",
        """  while bench "$result" | grep -q '"status":"grading"'; do sleep 1; done""",
        f'  bench "$result" && echo {quote(f"{url}/runs/")}"$run"',
        f") {_typed(PLACEHOLDER)}",
    ]
    return "\n".join(lines)


def _curl(token: str) -> str:
    return f"""curl -sS --fail-with-body -w '\\n' -H "X-API-Token: ${token}" \\\n    """


def _tag(url: str, task: Task) -> str:
    return hashlib.sha256(f"{url} {task.id}".encode()).hexdigest()[:8]


def _typed(text: str) -> str:
    """A here-document, in which the shell changes nothing."""
    return f"<<'{END}'\n{text}\n{END}"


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
    tag = _tag(url, task)
    episode, act, number = f"episode_{tag}", f"act_{tag}", f"STEP_{tag}"
    start = [
        f"{episode}() {{\n  at=$1; shift\n  {_curl(f'TOKEN_{tag}')}{_JSON} "
        f'"$@" {quote(f"{url}/episodes/")}"$EPISODE_{tag}$at"\n}}',
        f"{act}() {{",
        f"""  printf '{{"number": %s, "action": %s}}' "${number}" "$1" |""",
        f"    {episode} /step --data-binary @- && {number}=$(({number} + 1))",
        "}",
        _AS_JSON,
        f"say_{tag}() {{",
        f"""  {act} "$(printf '{{"tool": "%s", "args": {{"%s": ' "$1" "$2"; as_json)}}}}" """[:-1],
        "}",
        f"TOKEN_{tag}=$HARNESS_TOKEN EPISODE_{tag}={_RANDOM} {number}=1",
        f"{episode} '' -X PUT -d {quote(json.dumps(body))}",
    ]
    step = f"say_{tag} bash command {_typed('ls')}" if task.bash else ""
    finish = rf"""{episode} /finish -d "{{\"number\": ${number}}}" """.strip()
    if task.submit:
        finish = f"say_{tag} submit answer {_typed(PLACEHOLDER)}"
    return Playing(act, "\n".join(start), step, finish)
