"""Which Harbor tasks load, build and pass on a machine that reaches only apt and PyPI.

    HARNESS_BASE_IMAGES='*=standin' python benchmarks/harbor.py FOLDER... --out survey.jsonl

A task passes if the oracle scores 1 and doing nothing scores 0. What plainly cannot be built is
found by reading, and never tried. The rest go one at a time, the cheapest build first, and their
images are removed. A task that is in the output file already is not tried again.
"""

import argparse
import collections
import contextlib
import json
import re
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import harness
from harness import sandbox
from harness.errors import HarnessError, Unbuildable
from harness.messages import one_line
from harness.sandbox.images import foreign
from harness.tasks import catalog, preparation
from harness.tasks.task import spec_of

GENERIC = re.compile(r"(ubuntu:2[24]|python:|debian:|ghcr.io/astral-sh/uv|.*/t-bench/ubuntu)")
CUDA = re.compile(r"\b(torch|seisbench|openai-whisper|marker-pdf|kokoro)==")
DOWNLOADS = re.compile(
    r"(curl|wget|git clone)\b[^\n]*(https?://(?!localhost|127\.)|\$\{?\w*URL)"
    r"|playwright.*install|\b(npm|npx) (install|i)\b"
)
CALLS = re.compile(r"(?i)url = f?[\"']https?://(?!localhost)")
# Roughly the seconds that a build spends on these. Any other package counts as 2.
COSTS = {"libreoffice": 200, "ffmpeg": 100, "build-essential": 40, "xfce4": 200, "jax": 60}
COSTS |= {"pandas": 15, "scipy": 20, "numpy": 8, "matplotlib": 15, "cvxpy": 15, "qutip": 200}
COSTS |= {"pycbc": 150, "lightkurve": 150, "scikit-learn": 15, "tesseract-ocr": 30, "rdkit": 20}


def texts(task):
    """(what is run to build the task's images, the shell scripts that are rehearsed)."""
    builds = [task.build, *(one.build for one in task.containers)]
    scripts = [data for name, (data, _) in task.build.layer_files if name.endswith(".sh")]
    scripts = [data for data in scripts if b"HARNESS_" not in data]
    joined = ("\n".join(one.dockerfile for one in builds), b"\n".join(scripts).decode("latin-1"))
    return [re.sub(r"(?m)^\s*#.*|\\\n", "", text) for text in joined]


def predicted(task, absent):
    """Why it cannot be built here, if reading shows that."""
    dockerfiles, scripts = texts(task)
    if any(f"/{task.secret.folders[0].name}/" in f"/{path}" for path in absent):
        return "large files are missing from this copy"
    if CUDA.search(dockerfiles + scripts):
        return "it installs torch with CUDA"
    if not all(map(GENERIC.match, foreign.bases(task.build))):
        return "its base image has contents that no stand-in has"
    if DOWNLOADS.search(dockerfiles):
        return "its build downloads from outside apt and PyPI"
    if DOWNLOADS.search(re.sub(r".*astral\.sh/uv.*", "", scripts)):
        return "its scripts download from outside apt and PyPI"
    if any(CALLS.search(path.read_text()) for path in task.secret.folders[0].glob("solution/*.sh")):
        return "its solution calls a service on the internet"
    return None


def cost(task):
    lines = re.findall(r"(?m)(?:install|--with|uv add) .*", "\n".join(texts(task)))
    names = {word.partition("=")[0] for line in lines for word in line.split() if word[0].isalpha()}
    return sum(COSTS.get(name, 2) for name in names) + 100 * len(task.containers)


def play(task):
    """Build it, and play the oracle and `null`."""
    try:
        preparation.check(task, sandbox.backend("docker"))
    except HarnessError as error:
        kind = "build fails" if isinstance(error, Unbuildable) else "build skipped"
        kind = "not tried" if "it took over" in str(error) else kind  # that is the machine's load
        return {"result": kind, "detail": str(error)}
    row = {}
    try:
        with harness.make(task, "docker") as env:
            for name, act in (("oracle", task.secret.solution), ("null", lambda env: None)):
                env.reset()
                act(env)
                if not env.trajectory.status:
                    env.finish()
                score = env.trajectory.score
                row[name] = score.score
                if score.score != (name == "oracle"):
                    said = [step.observation[-500:] for step in env.trajectory.steps]
                    said += [f"{one.reason} {str(one.evidence)[-900:]}" for one in score.criteria]
                    said += [one.reason for one in score.contract]
                    return row | {"result": f"{name} is wrong", "detail": one_line(said, 2000)}
    except HarnessError as error:
        return row | {"result": "error", "detail": str(error)}
    return row | {"result": "passes"}


def remove_images(task):
    api, plans = sandbox.backend("docker").api, []
    plan = spec_of(task).recipe()
    while plan:
        plans, plan = [*plans, plan], plan.parent
    for plan in plans + [foreign.plain(one.build) for one in task.containers]:
        with contextlib.suppress(OSError):  # as all errors of docker-py are
            api.remove_image(plan.tag)


def tried(task, seconds):
    """In a process of its own, so that the time limit can end it wherever it is."""
    command = [sys.executable, __file__, str(task.secret.folders[0]), "--one"]
    command += ["--seconds", str(seconds)]
    began = time.monotonic()
    try:
        done = subprocess.run(command, stdout=subprocess.PIPE, timeout=seconds, check=True)
        row = json.loads(done.stdout)
    except subprocess.TimeoutExpired:
        row = {"result": "not tried", "detail": f"stopped after {seconds} s"}
    finally:
        remove_images(task)
    return row | {"seconds": round(time.monotonic() - began)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folders", nargs="+")
    parser.add_argument("--out", type=Path, default=Path("survey.jsonl"))
    parser.add_argument("--absent", type=Path, help="a list of the files that the copy lacks")
    parser.add_argument("--first", default="", help="ids to try before the others, with commas")
    parser.add_argument("--seconds", type=int, default=600, help="for each task")
    parser.add_argument("--minutes", type=float, default=600, help="after which no task starts")
    parser.add_argument("--one", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    tasks = catalog.select(given.folders)
    if given.one:
        patient = replace(tasks[0].build, seconds=given.seconds)
        return print(json.dumps(play(replace(tasks[0], build=patient))))
    absent = given.absent.read_text().splitlines() if given.absent else []
    lines = given.out.read_text().splitlines() if given.out.exists() else []
    rows = {row["task"]: row for row in map(json.loads, lines)}
    waiting = []
    for task in tasks:
        if task.skip:
            rows[task.id] = {"result": "skipped on loading", "detail": task.skip}
        elif reason := predicted(task, absent):
            rows[task.id] = {"result": f"by reading: {reason}"}
        elif rows.setdefault(task.id, {"result": "not tried"})["result"] == "not tried":
            waiting.append(task)
    end = time.monotonic() + 60 * given.minutes
    for task in sorted(waiting, key=lambda one: (one.id not in given.first.split(","), cost(one))):
        if time.monotonic() < end:
            rows[task.id] = {"task": task.id} | tried(task, given.seconds)
            with given.out.open("a") as file:
                print(json.dumps(rows[task.id]), file=file)
    groups = collections.defaultdict(list)
    for task in tasks:
        row = rows[task.id]
        groups[row["result"]].append(f"{task.id} {one_line(row.get('detail', ''), 300)}")
    for result, members in sorted(groups.items()):
        print(f"{result} ({len(members)} of {len(tasks)})", *members, sep="\n  ")
    return None


if __name__ == "__main__":
    main()
