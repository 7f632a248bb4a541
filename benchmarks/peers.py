"""Rows of bench.py: the same episode in Harbor and in Inspect AI, on the same engine and image.

Each is installed into a venv of its own under $CONSUMERS, with Python 3.12 ($PYTHON312). Both need
Docker Compose, and Inspect AI needs Docker 24.0.6 or later.
"""

import functools
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path

import speed
from rows import CHECK, COMMANDS, Row, require

# Inspect AI reports only to a function that INSPECT_TELEMETRY names.
QUIET = {"HARBOR_TELEMETRY": "0", "INSPECT_TELEMETRY": "", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
# Without this, each would wait for its container's first process to ignore a signal.
SERVICE = {"network_mode": "none", "stop_grace_period": "0s"}

INSPECT_TASK = """
import json, sys, time
from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.scorer import Score, mean, scorer
from inspect_ai.solver import solver
from inspect_ai.util import sandbox

commands, check, count, at_once = json.loads(sys.argv[1])

@solver
def steps():
    async def solve(state, generate):
        for command in commands:
            await sandbox().exec(["bash", "-c", command])
        return state
    return solve

@scorer(metrics=[mean()])
def checked():
    async def score(state, target):
        return Score(value=int((await sandbox().exec(["bash", "-c", check])).success))
    return score

samples = [Sample("Count the lines.") for _ in range(count)]
task = Task(samples, solver=steps(), scorer=checked(), sandbox=("docker", "compose.yaml"))
began = time.perf_counter()
(log,) = eval(task, model="none", max_samples=at_once, max_sandboxes=at_once, display="none")
seconds = time.perf_counter() - began
scores = [one.scores["checked"].value if one.scores else 0 for one in log.samples or ()]
with open("result.json", "w") as file:
    json.dump([seconds, scores, log.error and log.error.message], file)
"""


def run(command: list[object], folder: Path | None = None) -> None:
    try:
        done = subprocess.run(
            list(map(str, command)), cwd=folder, env=os.environ | QUIET, capture_output=True
        )
    except OSError as error:
        sys.exit(f"Not measured: {error}.")
    if done.returncode:
        said = (done.stdout + done.stderr).decode(errors="replace")[-800:]
        sys.exit(f"Not measured, because {command[0]} failed: {said}")


def installed(pin: str) -> Path:
    """The `bin` folder of the venv that has this release."""
    top = Path(os.environ.get("CONSUMERS") or Path(__file__).parents[1] / ".consumers").absolute()
    venv, (name, version) = top / pin.replace("==", "-"), pin.split("==")
    if not any(venv.glob(f"lib/*/site-packages/{name.replace('-', '_')}-{version}.dist-info")):
        run([os.environ.get("PYTHON312", "python3.12"), "-m", "venv", venv])
        run([venv / "bin/pip", "install", "--quiet", pin])
    return venv / "bin"


def harbor_seconds(folder: Path, count: int) -> float:
    """Its oracle runs the ten commands as one script, which spares it nine execs."""
    verdict = f"if {CHECK}; then echo 1; else echo 0; fi >/logs/verifier/reward.txt"
    files = {
        "task/instruction.md": "Count the lines.",
        "task/task.toml": f'[environment]\ndocker_image = "{speed.image()}"\ncpus = 1',
        "task/environment/Dockerfile": f"FROM {speed.image()}",
        "task/solution/solve.sh": "\n".join(["#!/bin/bash", "cd /tmp", *COMMANDS]),
        "task/tests/test.sh": f"#!/bin/bash\ncd /tmp\n{verdict}",
        "compose.yaml": json.dumps({"services": {"main": SERVICE}}),
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{text}\n")
    # With --no-delete it leaves images alone, as we do.
    flags = ["-p", "task", "-a", "oracle", "-o", "jobs", "-y", "-q", "--no-delete"]
    flags += ["--extra-docker-compose", folder / "compose.yaml", "-k", count, "-n", speed.AT_ONCE]
    run([installed("harbor==0.26.0") / "harbor", "run", *flags], folder)
    trials = [json.loads(file.read_text()) for file in folder.glob("jobs/*/*/result.json")]
    rewards = [(one["verifier_result"] or {}).get("rewards") for one in trials]
    require(rewards == [{"reward": 1}] * count, "a trial of Harbor's")
    times = [datetime.fromisoformat(t[k]) for t in trials for k in ("started_at", "finished_at")]
    return (max(times) - min(times)).total_seconds()


def inspect_seconds(folder: Path, count: int) -> float:
    service = {"image": speed.image(), "x-local": True, "command": "sleep infinity", **SERVICE}
    service["working_dir"] = "/tmp"
    (folder / "compose.yaml").write_text(json.dumps({"services": {"default": service}}))
    (folder / "task.py").write_text(INSPECT_TASK)
    given = json.dumps([COMMANDS, CHECK, count, speed.AT_ONCE])
    run([installed("inspect-ai==0.3.298") / "python", "task.py", given], folder)
    seconds, scores, error = json.loads((folder / "result.json").read_text())
    require(scores == [1] * count, f"a sample of Inspect AI's ({error})")
    return seconds


def against(title: str, seconds: Callable[[Path, int], float], large: bool) -> Iterator[Row]:
    count = 48 if large else 16
    with tempfile.TemporaryDirectory() as folder:
        theirs = count / seconds(Path(folder), count)
    for name in speed.SANDBOXES:
        speed.our_episodes(name, 1)
        ours = speed.rate(functools.partial(speed.our_episodes, name), speed.ROUND[name])
        yield Row(f"episodes/s, {name}", f"{ours:.1f}", f"{theirs:.2f} in {title}", ours / theirs)


harbor = functools.partial(against, "Harbor", harbor_seconds)
inspect = functools.partial(against, "Inspect AI", inspect_seconds)
