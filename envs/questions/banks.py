"""Find the questions at a path, in any of mat-agent-bench's three layouts."""

import contextlib
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from harness import Task, UsageError
from harness.messages import one_line

from . import schema
from .criteria import UnknownVerifier, inside
from .reading import Broken, SizeLimit, find, read_text, read_yaml
from .tasks import is_foreign, task_of

_QUESTION, _MANIFEST = ("question.yaml", "question.yml"), ("manifest.yaml", "manifest.yml")
_NEAR_MISS = re.compile(r"questions?\W*(ya?ml|json|txt)\b.*|questions?.*\.ya?ml|solution\.sh", re.I)
_MAX_DEPTH = 2  # a bank, or a folder of banks
_MAX_BANK_MIB = 64


class _Unfit(NamedTuple):
    """A question that cannot be read, and that need not stop the rest of its bank."""

    id: str
    reason: str


Found = list[Task | _Unfit]


def load_path(path: Path) -> list[Task]:
    """A question's file or folder, a bank's folder, or format A's manifest or one of its files."""
    if not path.is_file():
        found = _load_folder(path, _MAX_DEPTH)
    elif path.name.lower() in _MANIFEST:
        found = _load_manifest(path)
    else:
        found = _load_file(path) if path.suffix.lower() in (".yaml", ".yml") else []
    unfit = [one for one in found if isinstance(one, _Unfit)]
    if unfit and len(unfit) == len(found):
        raise UsageError(unfit[0].reason)
    return [
        Task(id=one.id, prompt="", skip=one.reason) if isinstance(one, _Unfit) else one
        for one in found
    ]


@contextlib.contextmanager
def _naming(place: object) -> Iterator[None]:
    try:
        yield
    except (Broken, UsageError, OSError) as problem:
        raise UsageError(_sentence(place, problem)) from None


def _sentence(place: object, problem: Exception) -> str:
    line = one_line(f"{place}: {problem}")
    return line if line.endswith((".", "?")) else line + "."


def _load_folder(folder: Path, depth: int) -> Found:
    if file := find(folder, *_QUESTION):
        return _load_file(file)
    with _naming(folder):
        entries = sorted(one for one in folder.iterdir() if not one.name.startswith((".", "__")))
    if manifest := find(folder, *_MANIFEST):
        beside = filter(None, (find(one, *_QUESTION) for one in entries))
        return _load_manifest(manifest) + [task for one in beside for task in _load_file(one)]
    children = [one for one in entries if depth and one.is_dir()]
    tasks = [task for child in children for task in _load_folder(child, depth - 1)]
    for one in () if tasks else entries:  # or its question would be dropped without a word
        if _NEAR_MISS.fullmatch(one.name):
            raise UsageError(f"{folder} has {one.name}, but no question.yaml: add or rename it.")
    return tasks


def _load_file(file: Path) -> Found:
    document = None
    with _naming(file):
        try:
            document = _read_question(file)
            if not (
                isinstance(document, dict) and "questions" in document and "id" not in document
            ):
                return [task_of(schema.parse(document), file, file.parent)]
        except (Broken, UsageError) as problem:
            # Upstream passes over a file that it cannot read, so its banks may have some.
            keys = document or dict.fromkeys(re.findall(r"(?m)^(\w+):", read_text(file)), True)
            if not (isinstance(problem, UnknownVerifier) or is_foreign(keys, file.parent)):
                raise
            name = str(document.get("id")) if document and document.get("id") else file.parent.name
            return [_Unfit(re.sub(r"[^\w.-]", "_", name[:200]), _sentence(file, problem))]
    near = list(file.parents)[:_MAX_DEPTH]
    root = next((one for one in near if find(one, *_MANIFEST) or (one / "data").is_dir()), near[0])
    return _load_bank_file(file, document, root, None)


def _read_question(file: Path) -> Any:
    try:
        return read_yaml(file)
    except Broken:  # upstream lets a key be given twice
        if is_foreign(document := read_yaml(file, repeats=True), file.parent):
            return document
        raise


def _load_manifest(manifest: Path) -> Found:
    root = manifest.parent
    tasks: Found = []
    with _naming(manifest):
        entries = schema.parse_part(schema.Manifest, read_yaml(manifest)).banks
        files = [inside(root, entry.path.replace("\\", "/")) for entry in entries]
        if repeated := [file for file, count in Counter(files).items() if count > 1]:
            raise Broken(f"banks: {repeated[0].name} is listed twice")
    for entry, file in zip(entries, files, strict=True):
        with _naming(file):
            document = read_yaml(file)
        tasks += _load_bank_file(file, document, root, entry)
    return tasks


def _load_bank_file(file: Path, document: Any, root: Path, entry: schema.Header | None) -> Found:
    with _naming(file):
        bank = schema.parse_part(schema.BankFile, document)
        if entry:
            bank.agree_with(entry, "the manifest")
    tasks: Found = []
    size_limit = SizeLimit(_MAX_BANK_MIB, "the criteria of the file's questions")
    for index, raw in enumerate(bank.questions):
        name = f" ({raw['id']})" if isinstance(raw, dict) and "id" in raw else ""
        with _naming(place := f"{file}: questions.{index}{name}"):
            question = schema.parse(raw)
            question.agree_with(bank, "the file's header")
            question.mark_as_format_a()
            try:
                tasks.append(task := task_of(question, file, root))
            except UnknownVerifier as problem:
                tasks.append(_Unfit(question.id, _sentence(place, problem)))
            else:
                size_limit.spend(task.secret.reference)
    return tasks
