"""Signs that a run's file is not as it was written. `Store` decides when to look."""

import sqlite3
import zlib
from pathlib import Path

# {what is wrong: a query that then finds something}
_LOSSES = {
    "attempts are missing": "SELECT 1 WHERE (SELECT count(*) != max(id) FROM attempts)",
    "an attempt is missing": """SELECT attempt FROM events UNION SELECT attempt FROM files
        EXCEPT SELECT id FROM attempts""",
    "a task or its trials are missing": """SELECT 1 FROM attempts LEFT JOIN tasks ON tasks.id = task
        WHERE trial >= coalesce(trials, 0) UNION SELECT 1 FROM tasks
        WHERE typeof(trials) != 'integer' OR typeof(hash) != 'text'""",
    "an instance or its trials are missing": """SELECT 1 FROM attempts LEFT JOIN instances AS one
        USING (task, seed) WHERE trial >= coalesce(trials, 0) AND (attempts.seed IS NOT NULL
        OR task IN (SELECT task FROM instances)) UNION SELECT 1 FROM instances
        WHERE typeof(trials) != 'integer' OR task NOT IN (SELECT id FROM tasks)""",
    "an attempt's result is missing": """SELECT 1 FROM attempts
        WHERE (status IS NULL) != (summary IS NULL)""",
}


def find(db: sqlite3.Connection, file: Path) -> str | None:
    """What is wrong with the file's pages, or which rows it has lost."""
    if (verdict := db.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
        return str(verdict)
    # SQLite reads what is cut from a file's last page as zeros.
    if file.stat().st_size % db.execute("PRAGMA page_size").fetchone()[0]:
        return "it is cut short"
    return next((loss for loss, sql in _LOSSES.items() if db.execute(sql).fetchall()), None)


def checksum(db: sqlite3.Connection, attempt: int, summary: str, events: int) -> int:
    """Of an attempt's summary, its head, its first `events` events and its files."""
    total = zlib.crc32(summary.encode())
    for sql in (
        "SELECT CAST(head AS BLOB) FROM attempts WHERE id = ?",
        f"""SELECT CAST(body AS BLOB) FROM events WHERE attempt = ?
            ORDER BY rowid LIMIT {min(int(events), 1 << 62)}""",
        """SELECT CAST(path AS BLOB), CAST(size AS BLOB), CAST(content AS BLOB) FROM files
            WHERE attempt = ? ORDER BY rowid""",
    ):
        for row in db.execute(sql, [attempt]):
            for cell in row:
                total = zlib.crc32(cell or b"", total)
    return total


def is_sign(error: BaseException) -> bool:
    """As against a full disk or a lock. Our SQL is sound, so a plain error is the file's."""
    code = getattr(error, "sqlite_errorcode", None)
    if code is None:  # Python's own, on text that is not UTF-8
        return isinstance(error, sqlite3.OperationalError | UnicodeDecodeError)
    return code & 0xFF in (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
