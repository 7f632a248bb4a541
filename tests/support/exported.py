"""Made-up episodes, what `harness export` makes of runs, and the programs that read that."""

import json
import os
import subprocess
from pathlib import Path

from harness.trajectory import ModelCall, Score, Trajectory
from support.helpers import cli
from support.needs import absent
from support.paths import TESTS, TOP

CONSUMERS = Path(os.environ.get("CONSUMERS", TOP / ".consumers"))


def consumer(name, *arguments):
    python = CONSUMERS / name.replace("==", "-") / "bin/python"
    if not python.exists():
        absent(f"{name} is not installed: make test-everything")
    variables = {
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "HARBOR_TELEMETRY": "0",
        "WANDB_MODE": "disabled",
        "HF_HUB_OFFLINE": "1",
        # Compiling its imports is most of a consumer's time, so keep the result beside it.
        "PYTHONDONTWRITEBYTECODE": "",
        "PYTHONPYCACHEPREFIX": str(python.parents[1] / "bytecode"),
        "PYTHONPATH": os.pathsep.join(
            filter(None, [str(TOP / "examples"), os.getenv("PYTHONPATH")])
        ),
    }
    command = [python, TESTS / "support/consumers.py", *arguments]
    done = subprocess.run(
        command, env=os.environ | variables, capture_output=True, text=True, timeout=400, cwd="/"
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return json.loads(done.stdout.splitlines()[-1])


def exported(folders, form, *flags):
    """The summary and the lines. The file is beside the first folder, and has its name."""
    out = folders[0].with_suffix(f".{form}")
    result = cli("export", *folders, "--format", form, "--out", out, "--json", *flags)
    return result.json, [json.loads(line) for line in out.read_text().splitlines()]


def user(text):
    return {"role": "user", "content": text}


def asked(messages, reply, *, ids=False, at=0, finish="stop", **request):
    """A policy's call. With `ids`, each message is one token: its first letter."""
    message = reply if isinstance(reply, dict) else {"content": reply}
    tokens = {}
    if ids:
        prompt = [ord(one["content"][0]) for one in messages]
        tokens = {"prompt_token_ids": prompt, "token_ids": [ord(reply[0])], "logprobs": [-1.0]}
    logprobs = {"content": [{"token": "", "logprob": -1.0}]}
    return ModelCall(
        role="policy",
        request={"model": "m", "messages": list(messages), **request},
        response={"choices": [{"message": message, "finish_reason": finish, "logprobs": logprobs}]},
        text=message["content"] or "",
        started=at,
        seconds=0,
        **tokens,
    )


def episode(events, score=1, **fields):
    """None is an error."""
    axes = dict.fromkeys(("score", "correctness", "grounding", "efficiency"), score)
    grade = None if score is None else Score(**axes, formula="product", criteria=[], contract=[])
    known = {"task": "t", "env": "e", "task_hash": "h", "seed": 0, "prompt": "?", "score": grade}
    return Trajectory(**known | fields, events=events, status="scored" if grade else "error")
