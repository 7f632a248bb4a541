"""Tasks as a user would write them, for benchmarks/harbor_check.py."""

import subprocess

from harness import Contract, Secret, Service, Task


def commands(*lines, answer=False):
    def solve(env):
        for line in lines:
            output = env.step({"tool": "bash", "args": {"command": line}})[0]
        env.step({"tool": "submit", "args": {"answer": output.strip() if answer else None}})

    return solve


def same_answer(submission, reference):
    return submission.answer == reference


def greets(submission, reference):
    return subprocess.run("greet", shell=True, capture_output=True, text=True).stdout == reference


tasks = [
    Task(
        id="own/service",
        prompt="What does the server on port 8000 hold at /gap?",
        services=[
            Service(
                start="mkdir -m 700 /srv/w; cd /srv/w; echo 1.12 >gap; python3 -m http.server",
                ready="curl -sf localhost:8000/gap",
            )
        ],
        contract=Contract(no_stray_files=True),
        secret=Secret(
            grader=same_answer,
            reference="1.12",
            solution=commands("port=8000", "curl -s localhost:$port/gap", answer=True),
        ),
    ),
    Task(
        id="own/root",
        prompt="Install a command `greet` that prints hello.",
        root=True,
        secret=Secret(
            grader=greets,
            reference="hello\n",
            solution=commands("cd /usr/local/bin", "echo 'echo hello' >greet; chmod +x greet"),
        ),
    ),
]
