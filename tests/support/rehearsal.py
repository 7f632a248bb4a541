"""Run a generated question's solver and grader in this process, which is far quicker than a sandbox."""

import contextlib
import tempfile
from pathlib import Path

from harness import Submission
from support.checking import FACTS


@contextlib.contextmanager
def _workspace(files):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name, content in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_bytes(content)
        yield Path.cwd()


def work(task, oracle):
    """The files that one of the task's own solvers writes."""
    with _workspace(task.files) as folder:
        exec(oracle.script(), {})
        made = (path for path in folder.iterdir() if path.is_file() and path.name not in task.files)
        return {path.name: path.read_bytes() for path in made}


def verdicts(task, files):
    with _workspace(files) as folder:
        facts = dict.fromkeys(FACTS) | {"answer": None, "workdir": str(folder), "files": [*files]}
        return task.secret.grader(Submission(facts, b""), task.secret.reference)


def score(task, files):
    """Every part has the same weight."""
    found = verdicts(task, files)
    return sum(one.score for one in found) / len(found)
