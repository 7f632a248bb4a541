"""Run a verifier in this process, on real files, after the loader's own validation."""

import tempfile
from pathlib import Path

from harness import Submission
from harness.envs.questions.inside import grader
from harness.tasks import catalog
from support.helpers import checklist, question

FACTS = ("ending", "protocol", "actions", "turns", "tokens", "seconds", "reward")


def load(verify, value, **reference):
    with tempfile.TemporaryDirectory() as folder:
        return catalog.select([question(folder, **checklist(verify, value, **reference))])[0]


def verdicts(task, answer=None, files=None, **facts):
    """Each of `files` is text, or ASE's atoms."""
    with tempfile.TemporaryDirectory() as folder:
        for name, content in (files or {}).items():
            (path := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode()) if isinstance(content, str) else content.write(path)
        seen = {"answer": answer, "workdir": str(Path(folder).resolve()), "files": [*(files or ())]}
        submission = Submission(dict.fromkeys(FACTS) | facts | seen, b"")
        return grader.grade(submission, task.secret.reference)


def grade(task, answer=None, files=None, **facts):
    (first, *rest) = verdicts(task, answer, files, **facts)
    return all(verdict.score for verdict in (first, *rest))


def passes(verify, value, answer=None, files=None, tolerance=None, beside=None, **facts):
    return grade(load(verify, value, tolerance=tolerance, **beside or {}), answer, files, **facts)


def sorts(verify, value, right, wrong, name="f", **reference):
    """Assert that it passes each of `right` and none of `wrong`: files, or one file's content."""
    task = load(verify, value, **reference)
    for expected, cases in ((True, right), (False, wrong)):
        for case in cases:
            (verdict,) = verdicts(task, files=case if isinstance(case, dict) else {name: case})
            assert verdict.score == expected, (case, verdict.reason, verdict.evidence)
