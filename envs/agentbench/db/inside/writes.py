"""The rule for a change: the table's hash. Where it fails, the rows that differ."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from typing import Any

from harness import Submission, Verdict

from .database import connect, create, limited, quoted

Row = tuple[str | None, ...]
# Far more than a right table holds, so cutting a wrong one changes no verdict.
_MAX_ROWS, _MAX_CELL = 1000, 4000
_SHOWN = 5


def table_hash(rows: Iterable[Row]) -> str:
    """Upstream's, which it computes in SQL. MySQL 9 has no MD5()."""
    each = sorted(_md5(",".join(cell for cell in row if cell is not None))[:5] for row in rows)
    return _md5(",".join(each))


def _md5(text: str) -> str:
    return hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()


def grade(submission: Submission, reference: dict[str, Any]) -> Verdict:
    """Whether the table, as the agent left it, has the reference's hash."""
    import pymysql

    table = reference["table"]
    try:
        with connect("root") as root:
            root.cursor().execute("KILL USER agent")
        # As the agent, since it may have put a view that runs its own code in the table's place.
        with limited("agent", table["name"]) as cursor:
            rows = _read(cursor, table)
    except (pymysql.Error, UnicodeError) as error:  # MariaDB stores half a surrogate pair
        return Verdict("official", False, f"the table cannot be read: {error}")
    evidence: dict[str, Any] = {"hash": table_hash(rows), "expected": reference["hash"]}
    if evidence["hash"] == reference["hash"]:
        return Verdict("official", True, "the table is as it should be", evidence)
    have, want = Counter(rows), Counter(_expected(table, reference["sql"]))
    missing, extra = list((want - have).elements()), list((have - want).elements())
    evidence |= {"missing": _few(missing), "unexpected": _few(extra)}
    if not (missing or extra):
        reason = "the table is as the task's own SQL leaves it, and the stored hash is not"
    else:
        reason = f"the table differs in its rows: {len(missing)} missing, {len(extra)} unexpected"
        reason += f", such as {_few(extra)[0]}" if extra else ""
    return Verdict("official", False, reason, evidence)


def _read(cursor: Any, table: dict[str, Any]) -> list[Row]:
    cells = (f"LEFT(CONVERT({quoted(c)} USING utf8mb4), {_MAX_CELL})" for c in table["columns"])
    cursor.execute(f"SELECT {', '.join(cells)} FROM {quoted(table['name'])} LIMIT {_MAX_ROWS}")
    return list(cursor.fetchall())


def _expected(table: dict[str, Any], statement: str) -> list[Row]:
    """What the task's own SQL makes of a fresh copy. It only explains a verdict."""
    import pymysql

    try:
        with connect("root") as connection:
            create(cursor := connection.cursor(), "the expected table", table)
            cursor.execute(statement)
            return _read(cursor, table)
    except pymysql.Error:  # the agent has filled the disk, say
        return []


def _few(rows: list[Row]) -> list[list[str | None]]:
    return [[cell and cell[:100] for cell in row] for row in rows[:_SHOWN]]
