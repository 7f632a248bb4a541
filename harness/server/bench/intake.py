"""Read a submission's form. Whatever would be lost is refused, since a first attempt is final."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from harness.server import uploads
from harness.server.bench import meta
from harness.server.errors import Rejected
from harness.tasks.task import Task

RIGHT_FORM = (
    "Nothing was submitted, and no attempt was used. Send a multipart form, as in: "
    """curl --form-string 'meta={"answer": "42"}' -F 'file=@out.txt;filename=out.txt'"""
)
DRY_RUN = (
    f"A dry run, as the answer was the placeholder {meta.PLACEHOLDER}. It uses no attempt, and "
    "changes no figure. Its result is at /bench/results/QUESTION?dry_run=true."
)


@dataclass(frozen=True)
class Work:
    """What a form hands in."""

    meta: meta.Meta
    files: dict[str, Path]  # without those that the workspace has already
    dry_run: bool  # it is the pages' example as it stands, so it can tell nothing of the answer


def read(form: uploads.Form, task: Task) -> Work:
    """Raises Rejected with 400 if it hands in nothing, or has a part that would be ignored."""
    if form.text is None:
        raise Rejected(400, "The form has no field named meta.")
    if form.others:
        raise Rejected(
            400,
            f"The field {form.others[0][:60]!r} is neither meta nor a file, and would be ignored.",
        )
    said = meta.parse(form.text)
    uploads.check_tree([*form.files, *task.files])
    files = {path: file for path, file in form.files.items() if not _as_given(form, task, path)}
    if not (files or "answer" in said.model_fields_set or said.status != "completed"):
        raise Rejected(400, "meta has no answer, and no new or changed file came with it.")
    dry_run = said.answer == meta.PLACEHOLDER
    if dry_run and (files or said.model_dump() != meta.Meta(answer=said.answer).model_dump()):
        raise Rejected(
            400,
            f"The answer is still the placeholder {meta.PLACEHOLDER}. Replace it, with nothing if "
            "the task asks only for files.",
        )
    return Work(said, files, dry_run)


def _as_given(form: uploads.Form, task: Task, path: str) -> bool:
    """Written again, an input would pass for the newest file. A setup may have changed it."""
    if task.setup or (source := task.files.get(path)) is None:
        return False
    if isinstance(source, bytes):
        return hashlib.sha256(source).hexdigest() == form.digests[path]
    try:
        with open(source, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == form.digests[path]
    except OSError:  # grading meets it too, and reports it as our fault
        return False
