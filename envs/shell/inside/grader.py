"""Compare the whole workspace, and the answer, with what they should be."""

from __future__ import annotations

import os

from harness import Submission, Verdict

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def grade(submission: Submission, reference: dict[str, Any]) -> Verdict:
    """Judge the answer if the reference has one, and otherwise the workspace."""
    if (answer := reference["answer"]) is not None:
        found = (submission.answer or "").strip()
        right = found == answer or _means(found, answer, submission.workdir)
        reason = f"the answer is {'right' if right else 'wrong'}"
        return Verdict("answer", right, reason, {"expected": answer, "found": found[:200]})
    problem = _difference(submission, reference["tree"])
    return Verdict(
        "workspace", not problem, problem or "the workspace is as asked", reference["tree"]
    )


def _means(found: str, answer: str, workdir: str) -> bool:
    """Whether `found` is that number or name, in another notation or in a sentence."""
    from ...common.inside import errors, numbers, texts  # slow to load, and seldom needed

    try:
        if answer.isdecimal():
            return numbers.number_in(found) == int(answer)
        return not {answer, f"./{answer}", f"{workdir}/{answer}"}.isdisjoint(
            texts.phrases_in(found)
        )
    except errors.Unclear:
        return False


def _difference(submission: Submission, tree: dict[str, str | None]) -> str:
    """`tree` has each file's text, and None for a folder."""
    folders = {name for name in tree if tree[name] is None}
    for name in tree:  # with every folder above it, and the workspace itself
        while name:
            folders.add(name := os.path.dirname(name))
    try:
        for folder in sorted(folders):
            path = os.path.normpath(os.path.join(submission.workdir, folder))
            if os.path.realpath(path) != path:
                return f"{folder or 'the workspace'} is a link"
            for name in (os.path.join(folder, one) for one in os.listdir(path)):
                if name not in tree and name not in folders:
                    return f"{name!a} should not be there"
        for name, text in tree.items():
            if text is not None and submission.read(name).strip() != text.strip().encode():
                return f"{name} has the wrong contents"
    except OSError:
        return "a file or folder is missing, or is not of the right kind"
    return ""
