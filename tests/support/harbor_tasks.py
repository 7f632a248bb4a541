"""Harbor tasks of our own. Their images are our `shell` with a step or two on top."""

import textwrap
import zipfile

from support.helpers import submit

BASE = "FROM example.invalid/base:1\n"
BASES = "example.invalid/*=shell"  # for HARNESS_BASE_IMAGES, so that nothing is pulled
REWARD = "/logs/verifier/reward.txt"


def passes_if(condition):
    return f"#!/bin/bash\nif {condition}; then echo 1 >{REWARD}; else echo 0 >{REWARD}; fi\n"


def write_wheel(folder, name):
    with zipfile.ZipFile(folder / f"{name}-1-py3-none-any.whl", "w") as archive:
        for path, text in {
            f"{name}.py": "WORD = 'done'",
            f"{name}-1.dist-info/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n",
            f"{name}-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
            f"{name}-1.dist-info/RECORD": "",
        }.items():
            archive.writestr(path, text)


def write_task(folder, toml="", files=None):
    """A task that asks for /app/out. A file that is given as None is left out."""
    usual = {
        "task.toml": toml,
        "instruction.md": "Write done into out.\n",
        "environment/Dockerfile": BASE + "WORKDIR /app\n",
        "tests/test.sh": passes_if("grep -qx done /app/out"),
        "solution/solve.sh": "#!/bin/bash\necho done >out\n",
    }
    for name, text in (usual | (files or {})).items():
        if text is not None:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(textwrap.dedent(text).lstrip("\n"))
    return folder


def solved(env):
    env.task.secret.solution(env)
    return env.trajectory.score


def graded(env):
    submit(env)
    return env.trajectory.score
