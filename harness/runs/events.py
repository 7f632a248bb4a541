"""An event as rows: its body in `events`, and its bulk in `pieces`. See docs/reference/runs.md."""

import json
import sqlite3
from collections import defaultdict
from typing import Any

from harness import pieces
from harness.pieces import Packed, Path, Piece
from harness.trajectory import BULKY, ModelCall, Step

_KEY = "pieces"  # of a body: the path of each value that is null there, and its piece's digest

Row = tuple[str, list[Piece]]


def as_row(event: ModelCall | Step) -> Row:
    """The event's body, and the pieces that it names."""
    holes: list[tuple[Path, Piece]] = []
    if isinstance(event, Step):
        fields = event.model_dump()
        if event.images and (piece := pieces.bulk(event.images)):
            fields["images"], holes = None, [(("images",), piece)]
    else:
        fields = event.packed().dump_packed()
        for name in BULKY:
            if isinstance(value := fields[name], Packed):
                fields[name] = json.loads(value.outline)
                holes += [((name, *path), piece) for path, piece in value.holes]
    if holes:
        fields[_KEY] = [(path, piece.digest.hex()) for path, piece in holes]
    return json.dumps(fields), [piece for _, piece in holes]


def insert(db: sqlite3.Connection, attempt: int, row: Row) -> None:
    """Adds an event, with those of its pieces that the run lacks."""
    body, named = row
    for piece in named:
        _insert_piece(db, piece)
    db.execute("INSERT INTO events VALUES (?, ?)", (attempt, body))


def _insert_piece(db: sqlite3.Connection, piece: Piece) -> None:
    """After its parts, so that a run which has a piece has all of it."""
    if _has(db, piece.digest):
        return
    for part in piece.parts:
        _insert_piece(db, part)
    parts = b"".join(part.digest for part in piece.parts)
    row = (piece.digest, None, parts) if parts else (piece.digest, piece.text.decode(), None)
    db.execute("INSERT INTO pieces (digest, text, parts) VALUES (?, ?, ?)", row)


def _has(db: sqlite3.Connection, digest: bytes) -> bool:
    return bool(db.execute("SELECT 1 FROM pieces WHERE digest = ?", [digest]).fetchall())


def parse(db: sqlite3.Connection, body: str, whole: bool = True) -> ModelCall | Step:
    """The event of a body in either format. Unless `whole`, a model call's bulk stays null."""
    fields = json.loads(body)
    named = fields.pop(_KEY, ())
    holes: dict[str, list[tuple[Path, Piece]]] = defaultdict(list)
    for (name, *path), digest in named if whole or fields["kind"] == "step" else ():
        holes[name].append((tuple(path), _piece(db, bytes.fromhex(digest))))
    packed: dict[str, Any] = {name: Packed.of(fields[name], own) for name, own in holes.items()}
    if fields["kind"] == "step":
        return Step.model_validate(fields | {k: pieces.opened(v) for k, v in packed.items()})
    return ModelCall.model_validate(fields).model_copy(update=packed).packed()


def _piece(db: sqlite3.Connection, digest: bytes) -> Piece:
    """Raises LookupError or ValueError if it is lost or altered."""
    if piece := pieces.held(digest):
        return piece
    sql = "SELECT CAST(text AS BLOB), parts FROM pieces WHERE digest = ?"
    text, parts = db.execute(sql, [digest]).fetchall()[0]
    if not _is_sound(digest, text, parts):
        raise ValueError("a piece has another digest")
    if text is not None:
        return pieces.leaf(text)
    size = pieces.DIGEST_BYTES
    return pieces.joined([_piece(db, parts[at : at + size]) for at in range(0, len(parts), size)])


def _is_sound(digest: bytes, text: bytes | None, parts: object) -> bool:
    content = parts if text is None else text
    return isinstance(content, bytes) and pieces.digest_of(content, text is not None) == digest


def damage(db: sqlite3.Connection) -> str | None:
    """What is wrong with the run's pieces.

    They are numbered without gaps, and the last is always one that an event names. So none can be
    lost unseen, and no tree needs to be walked.
    """
    if db.execute("SELECT 1 FROM sqlite_master WHERE name = 'pieces'").fetchall():
        if db.execute("SELECT count(*) != max(id) FROM pieces").fetchone()[0]:
            return "pieces are missing"
        rows = db.execute("SELECT digest, CAST(text AS BLOB), parts FROM pieces")
        if not all(_is_sound(*row) for row in rows):
            return "a piece is not as it was written"
    elif db.execute("PRAGMA user_version").fetchone()[0] == 1:
        return None
    # A body ends with its pieces. SQLite's JSON functions would refuse a NaN before them.
    for (body,) in db.execute("SELECT body FROM events WHERE substr(body, -4) = ?", ['"]]}']):
        named = json.loads(body).get(_KEY, ())
        if not all(_has(db, bytes.fromhex(digest)) for _, digest in named):
            return "a piece is missing"
    return None
