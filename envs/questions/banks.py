"""Find the questions at a path, in any of mat-agent-bench's three layouts."""

import contextlib
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness import Task, UsageError
from harness.messages import one_line

from . import schema
from .criteria import inside
from .reading import Broken, SizeLimit, find, read_yaml
from .tasks import task_of

_QUESTION, _MANIFEST = ("question.yaml", "question.yml"), ("manifest.yaml", "manifest.yml")
_NEAR_MISS = re.compile(r"questions?\W*(ya?ml|json|txt)\b.*|questions?.*\.ya?ml|solution\.sh", re.I)
_MAX_DEPTH = 2  # a bank, or a folder of banks
_MAX_BANK_MIB = 64


def load_path(path: Path) -> list[Task]:
    """A question's file or folder, a bank's folder, or format A's manifest or one of its files."""
    if not path.is_file():
        return _load_folder(path, _MAX_DEPTH)
    if path.name.lower() in _MANIFEST:
        return _load_manifest(path)
    return _load_file(path) if path.suffix.lower() in (".yaml", ".yml") else []


@contextlib.contextmanager
def _naming(place: object) -> Iterator[None]:
    try:
        yield
    except (Broken, UsageError, OSError) as problem:
        line = one_line(f"{place}: {problem}")
        raise UsageError(line if line.endswith((".", "?")) else line + ".") from None


def _load_folder(folder: Path, depth: int) -> list[Task]:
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


def _load_file(file: Path) -> list[Task]:
    with _naming(file):
        document = read_yaml(file)
        if not (isinstance(document, dict) and "questions" in document and "id" not in document):
            return [task_of(schema.parse(document), file, file.parent)]
    near = list(file.parents)[:_MAX_DEPTH]
    root = next((one for one in near if find(one, *_MANIFEST) or (one / "data").is_dir()), near[0])
    return _load_bank_file(file, document, root, None)


def _load_manifest(manifest: Path) -> list[Task]:
    root, tasks = manifest.parent, []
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


def _load_bank_file(
    file: Path, document: Any, root: Path, entry: schema.Header | None
) -> list[Task]:
    with _naming(file):
        bank = schema.parse_part(schema.BankFile, document)
        if entry:
            bank.agree_with(entry, "the manifest")
    tasks, size_limit = [], SizeLimit(_MAX_BANK_MIB, "the criteria of the file's questions")
    for index, raw in enumerate(bank.questions):
        name = f" ({raw['id']})" if isinstance(raw, dict) and "id" in raw else ""
        with _naming(f"{file}: questions.{index}{name}"):
            question = schema.parse(raw)
            question.agree_with(bank, "the file's header")
            question.mark_as_format_a()
            tasks.append(task_of(question, file, root))
            size_limit.spend(tasks[-1].secret.reference)
    return tasks
