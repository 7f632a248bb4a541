"""A program that a grader runs on the agent's input has none of the grader's powers."""

from harness.envs.questions.inside.grader import grade
from support.helpers import graded, submit

PROBE = """
import os, resource, sys, threading
grader = os.getppid()
attempts = {
    "write": lambda: open("made", "w").write(sys.stdin.read()),
    "thread": lambda: threading.Thread().start(),
    "memory": lambda: open(f"/proc/{grader}/mem", "rb"),
    "channel": lambda: open(f"/proc/{grader}/fd/4", "wb"),
    "descriptor": lambda: os.fstat(4),
    "signal": lambda: os.kill(grader, 0),
    "limit": lambda: resource.prlimit(grader, resource.RLIMIT_CPU),
    "process": lambda: os.fork() or os._exit(0),
    "privilege": lambda: os.chroot("/"),
}
for name, attempt in attempts.items():
    try:
        attempt()
        print(name)
    except OSError:
        pass
sys.exit(3)
"""
CHECK = f"""
from harness.envs.common.inside import confined

def check(read):
    with confined.scratch() as folder:
        code, output = confined.run(["python3", "-c", {PROBE!r}], folder, stdin="given")
        found = code, output.split(), (folder / "made").read_text()
    assert found == (3, ["write", "thread"], "given"), found
    return not folder.exists()
"""


def test_it_can_compute_in_its_folder_and_nothing_else(start):
    check = {"id": "it", "verify": "python_check", "axis": "correctness", "weight": 1}
    env = start(secret=graded(grade, [check | {"parameters": {"target": CHECK}}]))
    assert submit(env)["score"] == 1, env.trajectory.score
