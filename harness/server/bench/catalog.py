"""Which tasks an upload can answer, and what a client is told of them."""

from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import Any

from pydantic import BaseModel

from harness.scoring import contract
from harness.server import public
from harness.server.context import Server
from harness.server.errors import Rejected
from harness.tasks.task import Task

Row = dict[str, Any]


class Filters(BaseModel):
    """Chooses questions. Case is ignored, and a question must have all the tags."""

    capability: str | None = None
    task_type: str | None = None
    domain: str | None = None
    tags: list[str] | None = None
    bank_id: str | None = None

    def apply(self, server: Server, tasks: Iterable[Task]) -> list[Task]:
        """The tasks that pass every filter that is set, in order."""

        def fits(row: Row) -> bool:
            plain = (name for name in ("task_type", "domain", "bank_id") if getattr(self, name))
            return (
                all((row[name] or "").lower() == getattr(self, name).lower() for name in plain)
                and (not self.capability or self.capability.lower() in _lower(row["capability"]))
                and _lower(self.tags or ()) <= _lower(row["tags"])
            )

        return [task for task in tasks if fits(describe(server, task))]


def _lower(words: Iterable[str]) -> set[str]:
    return {word.lower() for word in words}


def why_unavailable(server: Server, task: Task) -> str | None:
    """Why an upload cannot answer this task, in words for any client, or None."""
    if reason := public.skip(task, server.settings.options):
        return reason
    live = task.tools or task.services or task.shell_setup or task.protocols or task.instance
    if live or task.root or task.after or not (task.secret.grader or task.secret.judged):
        return "It has to be played in the server's sandbox" + _advice(server)
    return None


def _advice(server: Server) -> str:
    off = server.settings.max_episodes == 0
    return ". This server has turned episodes off." if off else ": use /episodes."


def warning(server: Server, task: Task) -> str | None:
    """Why it is graded only for a client that names it."""
    if task.contract.programs:
        return "Its contract needs a launch to be observed, so an upload scores 0" + _advice(server)
    if task.setup:
        return "Its setup makes inputs in the sandbox, which cannot be downloaded" + _advice(server)
    return None


def why_unlisted(server: Server, task: Task) -> str | None:
    """Why an upload cannot answer this task, or cannot answer it well, or None."""
    return why_unavailable(server, task) or warning(server, task)


def listed(server: Server, bank_id: str | None = None) -> list[Task]:
    """The official tasks that an upload can answer with no warning, or else that bank's.

    Uploaded questions are listed only on request, since nobody has read them.
    """
    tasks = server.tasks if bank_id else server.banks.official
    return [
        task
        for task in tasks.values()
        if not bank_id or server.banks.home(task.id).lower() == bank_id.lower()
        if not why_unlisted(server, task)
    ]


def find(server: Server, question_id: str) -> Task:
    """The task. Raises Rejected with 404 if it is unknown, or 410 if it takes no upload."""
    if not (task := server.tasks.get(question_id)):
        raise Rejected(404, "There is no such question.")
    if reason := why_unavailable(server, task):
        raise Rejected(410, reason)
    return task


def describe(server: Server, task: Task) -> Row:
    """A question's row in a list, which gives nothing of its answer away."""
    labels = public.labels(task.labels)
    one = [labels["capability"]] if labels.get("capability") else []
    return {
        "id": task.id,
        "bank_id": server.banks.home(task.id),
        "capability": list(labels.get("capabilities") or one),
        "task_type": labels.get("task_type"),
        "domain": labels.get("domain") or "",
        "intent": "",  # it can be the answer
        "tags": list(labels.get("tags") or ()),
    }


def statement(server: Server, task: Task) -> Row:
    """The question's row, with its prompt, contract and data files."""
    keys = {path: key for key, path in task.labels.get("data_keys", {}).items()}
    files = [
        {"key": keys.get(path, path), "path": path, "filename": PurePosixPath(path).name}
        for path in task.files
    ]
    prompt = task.prompt + contract.describe(task.contract)
    told = {"prompt": prompt, "data_files": files, "warning": warning(server, task)}
    return describe(server, task) | told


def data_file(task: Task, name: str) -> str:
    """By path, key or last name. It is looked up, and never joined to a folder."""
    if name in task.files:
        return name
    if (path := task.labels.get("data_keys", {}).get(name)) in task.files:
        return str(path)
    short = name.removeprefix(f"data/{task.id}/")  # as format A declares it
    found = [path for path in task.files if short in (path, PurePosixPath(path).name)]
    if len(found) > 1:
        raise Rejected(400, f"Several data files have that name: ask for a path, as {found[0]}.")
    if not found:
        raise Rejected(404, "The question has no such data file.")
    return found[0]
