"""The tasks that are served: the operator's, and the questions that users add to their banks."""

import contextlib
import dataclasses
import functools
import json
import re
import secrets
import shutil
import threading
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from harness.errors import UsageError
from harness.messages import say
from harness.server import admission, uploads
from harness.server.accounts import Caller
from harness.server.errors import Rejected
from harness.server.settings import Settings
from harness.server.state import State
from harness.server.storage import Storage
from harness.tasks import catalog
from harness.tasks.hashing import content_hash
from harness.tasks.task import Task

OFFICIAL = "official"
MAX_BANKS, MAX_QUESTIONS, MAX_BYTES = 20, 500, 2 << 30  # of one user's
MAX_QUESTION_BYTES = 128 << 20
_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")


@dataclass(frozen=True)
class Bank:
    """A named set of questions. The official one has no `user`."""

    id: str
    user: int | None
    name: str
    description: str
    created: float

    @property
    def source(self) -> str:
        """Whether it is official or custom, in mat-agent-bench's words."""
        return "custom" if self.user else OFFICIAL


@dataclass(frozen=True)
class Upload:
    """An uploaded question, whether or not it is served."""

    id: str
    bank: str
    owner: str
    size: int
    problem: str | None  # why it is left out


class Banks:
    """`tasks` has every served task by id, and `official` the operator's.

    Only those are in any default. An upload that no longer loads is left out.
    """

    def __init__(self, state: State, settings: Settings, storage: Storage) -> None:
        self._state, self._settings, self._storage = state, settings, storage
        self._folder = settings.store.resolve() / "questions"
        self._official = Bank(OFFICIAL, None, "Official", "The operator's tasks.", time.time())
        ours = {admission.for_grading(task).image for task in settings.tasks if not task.dockerfile}
        self._images = {*admission.IMAGES, *ours}
        hidden = {folder for task in settings.tasks for folder in task.secret.folders}
        self._hidden = sorted({*hidden, settings.store.resolve()})
        self._adding, self._places = threading.Lock(), threading.Semaphore(8)
        self._hashes: dict[str, tuple[Task, str]] = {}
        self._homes: dict[str, str] = {}  # {uploaded task: its bank}
        self._problems: dict[str, str] = {}  # {uploaded task: why it is left out}
        self.official: Mapping[str, Task] = {task.id: task for task in settings.tasks}
        self.tasks = self.official
        for row in state.query("SELECT * FROM questions ORDER BY rowid"):
            try:
                self._serve(self._load(self._folder / row["folder"]), row["bank"])
            except UsageError as error:
                self._problems[row["id"]] = str(error).replace(f"{self._folder}/", "")
                say(f"Left out the uploaded question {row['id']}: {error}")

    @functools.cached_property
    def reserved(self) -> set[str]:
        """The selectors that stand for many tasks, and so never for an upload."""
        sources = catalog.environments()
        suites = {suite for source in sources.values() for suite in source.suites}
        return {*sources, *suites, *(task.env for task in self.official.values())}

    def all(self) -> list[Bank]:
        """The official bank, and then every user's."""
        return [self._official, *(Bank(*row) for row in self._state.query("SELECT * FROM banks"))]

    def get(self, bank_id: str) -> Bank:
        """The bank with this id. Raises Rejected if there is none."""
        row = _ID.fullmatch(bank_id) and self._state.one(
            "SELECT * FROM banks WHERE id = ?", bank_id
        )
        if not row and bank_id != OFFICIAL:
            raise Rejected(404, "There is no such bank.")
        return Bank(*row) if row else self._official

    def home(self, task_id: str) -> str:
        """Its bank's id, or "" if it is not served."""
        return OFFICIAL if task_id in self.official else self._homes.get(task_id, "")

    def hash(self, task: Task) -> str:
        """The task's content hash, worked out once."""
        known = self._hashes.get(task.id)
        if not known or known[0] is not task:  # a withdrawn question's id can be used again
            known = self._hashes[task.id] = task, content_hash(task)
        return known[1]

    def may_upload(self, caller: Caller | None) -> bool:
        """Whether this caller may make banks and add questions."""
        return bool(caller and (caller.operator or self._settings.allow_uploads))

    def writable(self, caller: Caller) -> list[Bank]:
        """The banks that the caller made."""
        return [bank for bank in self.all() if bank.user == caller.user]

    def create(
        self, caller: Caller, name: str, description: str = "", bank_id: str | None = None
    ) -> Bank:
        """Makes a bank for the caller. Without `bank_id`, the id comes from the name."""
        self._permit(caller)
        name, description = name.strip(), " ".join(description.split())
        if not (0 < len(name) <= 200 and len(description) <= 2000):
            raise Rejected(
                400, "A bank needs a name of up to 200 characters, and 2000 describe it."
            )
        if not (name + description).isprintable():
            raise Rejected(400, "A bank's name and description must be printable.")
        slug = re.sub(r"[^a-z0-9]+", "-", name.lower())[:64].strip("-")
        bank_id = bank_id or slug or f"bank-{secrets.token_hex(4)}"
        if not _ID.fullmatch(bank_id):
            raise Rejected(400, "A bank's id must be 1 to 64 letters, digits, _ or -.")
        with self._state.transaction():
            if any(bank.id.lower() == bank_id.lower() for bank in self.all()):
                raise Rejected(400, f"The bank id {bank_id} is taken.")
            if len(self.writable(caller)) >= MAX_BANKS:
                raise Rejected(400, f"A user may have {MAX_BANKS} banks.")
            bank = Bank(bank_id, caller.user, name, description, time.time())
            self._state.query("INSERT INTO banks VALUES (?, ?, ?, ?, ?)", *vars(bank).values())
        return bank

    def open_for(self, caller: Caller, bank_id: str) -> Bank:
        """The bank, if the caller may add to it. Raises Rejected otherwise."""
        self._permit(caller)
        if (bank := self.get(bank_id)).user != caller.user:
            raise Rejected(403, "Only its maker can add to a bank, and nobody to the official one.")
        return bank

    def add(
        self, caller: Caller, bank_id: str, question: bytes, files: Mapping[str, bytes | Path]
    ) -> Task:
        """`question` is YAML or JSON. Of `files`, only those that it declares are ever shown."""
        named = _named(question, files)
        size = sum(len(f) if isinstance(f, bytes) else f.stat().st_size for f in named.values())
        place = self._folder / secrets.token_hex(12)
        with self._turn():
            bank = self.open_for(caller, bank_id)
            self._check_room(caller, size)
            try:
                _write(place / "question", named)
                admission.try_loading(place / "question", self._images)
                task = self._load(place)
                if task.id in self.reserved:
                    raise Rejected(400, f"The id {task.id} is taken by a suite or environment.")
                uploads.make_durable(place)
                row = task.id, bank.id, place.name, size
                self._state.query("INSERT INTO questions VALUES (?, ?, ?, ?)", *row)
            except BaseException:
                shutil.rmtree(place, ignore_errors=True)
                raise
            self._serve(task, bank.id)
        return task

    def uploaded(self, caller: Caller) -> list[Upload]:
        """The questions that the caller may withdraw: their own, or all for an operator."""
        sql = """SELECT questions.id, bank, users.name, bytes FROM questions
            JOIN banks ON banks.id = bank JOIN users ON users.id = user WHERE user = ? OR ?
            ORDER BY questions.rowid DESC"""
        rows = self._state.query(sql, caller.user, caller.operator)
        return [Upload(r[0], r[1], r[2], r[3], self._problems.get(r[0])) for r in rows]

    def withdraw(self, caller: Caller, bank_id: str, question_id: str) -> None:
        """Stops serving a question, deletes its files and frees its id. Its scores stay."""
        with self._turn():
            if not self._drop(self._own(caller, bank_id), question_id):
                raise Rejected(404, "The bank has no such question.")

    def delete(self, caller: Caller, bank_id: str) -> None:
        """Withdraws all of a bank's questions, and frees its id."""
        with self._turn():
            self._drop(bank := self._own(caller, bank_id), None)
            self._state.query("DELETE FROM banks WHERE id = ?", bank.id)

    def _own(self, caller: Caller, bank_id: str) -> Bank:
        bank = self.get(bank_id)
        if not (bank.user and (caller.operator or bank.user == caller.user)):
            raise Rejected(
                403, "Only a bank's maker or an operator can withdraw what was uploaded."
            )
        return bank

    def _drop(self, bank: Bank, question_id: str | None) -> int:
        sql = "DELETE FROM questions WHERE bank = ? AND id = coalesce(?, id) RETURNING id, folder"
        rows = self._state.query(sql, bank.id, question_id)
        # One that was left out may have the id of an official task, which stays.
        gone = {row["id"] for row in rows} - self.official.keys()
        self.tasks = {name: task for name, task in self.tasks.items() if name not in gone}
        for row in rows:
            for known in (self._homes, self._problems, self._hashes):
                known.pop(row["id"], None)
            shutil.rmtree(self._folder / row["folder"], ignore_errors=True)
        return len(rows)

    @contextlib.contextmanager
    def _turn(self) -> Iterator[None]:
        """One is checked at a time. Few may wait, as each holds one of the server's threads."""
        if not self._places.acquire(blocking=False):
            raise Rejected(429, "Other questions are being checked.", retry_after=10)
        try:
            with self._adding:
                yield
        finally:
            self._places.release()

    def _permit(self, caller: Caller) -> None:
        if not self.may_upload(caller):
            raise Rejected(403, "This server was started with --no-bank-management.")

    def _check_room(self, caller: Caller, size: int) -> None:
        sql = """SELECT count(*), total(bytes) FROM questions JOIN banks ON banks.id = bank
            WHERE user = ?"""
        count, used = self._state.one(sql, caller.user)
        if size > MAX_QUESTION_BYTES:
            raise Rejected(413, f"A question may have {MAX_QUESTION_BYTES >> 20} MiB of files.")
        if count >= MAX_QUESTIONS or used + size > MAX_BYTES:
            most = f"{MAX_QUESTIONS} questions, of {MAX_BYTES >> 30} GiB in all"
            raise Rejected(413, f"A user may have {most}: withdraw some.")
        self._storage.check(caller.user, size)

    def _load(self, place: Path) -> Task:
        task = admission.load(place / "question", self._images)
        sql = "SELECT 1 FROM questions WHERE id = ? AND folder != ?"
        if task.id in self.tasks or self._state.one(sql, task.id, place.name):
            raise Rejected(400, f"The question id {task.id} is taken.")
        return dataclasses.replace(
            task, secret=dataclasses.replace(task.secret, folders=self._hidden)
        )

    def _serve(self, task: Task, bank_id: str) -> None:
        self._homes[task.id] = bank_id
        self.tasks = {**self.tasks, task.id: task}  # a new one, as others may be looping over it


def _named(question: bytes, files: Mapping[str, bytes | Path]) -> dict[str, bytes | Path]:
    if len(files) > uploads.MAX_FILES:
        raise Rejected(413, f"An upload may have {uploads.MAX_FILES} files.")
    named: dict[str, bytes | Path] = {admission.FILE: _as_yaml(question)}
    for name, source in files.items():
        if (path := uploads.checked_path(name)) in named:
            raise Rejected(400, f"Two files are named {path!r}.")
        if isinstance(source, bytes) and len(source) > uploads.MAX_FILE_BYTES:
            most = uploads.MAX_FILE_BYTES >> 20
            raise Rejected(413, f"{path!r} is over the limit of {most} MiB.")
        named[path] = source
    uploads.check_tree(named)
    return named


def _as_yaml(question: bytes) -> bytes:
    """JSON is YAML, but for its tabs and its way of escaping an emoji."""
    try:
        text = json.dumps(json.loads(question), ensure_ascii=False)
        return re.sub(r"[\x7f-\x9f\u2028\u2029]", lambda m: ascii(m[0])[1:-1], text).encode()
    except (ValueError, RecursionError):
        return question


def _write(folder: Path, files: Mapping[str, bytes | Path]) -> None:
    for path, source in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(source, bytes):
            (folder / path).write_bytes(source)
        else:
            shutil.copyfile(source, folder / path)
