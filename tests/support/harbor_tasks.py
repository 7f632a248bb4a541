"""Harbor tasks of our own. Their images are our `shell` with a step or two on top."""

import textwrap

BASE = "FROM example.invalid/base:1\n"
BASES = "example.invalid/*=shell"  # for HARNESS_BASE_IMAGES, so that nothing is pulled
REWARD = "/logs/verifier/reward.txt"


def passes_if(condition):
    return f"#!/bin/bash\nif {condition}; then echo 1; else echo 0; fi >{REWARD}\n"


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
