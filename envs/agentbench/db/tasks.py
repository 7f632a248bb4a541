"""Turn the official records into tasks."""

import functools
import json
import shlex
from collections.abc import Iterator
from typing import Any

from harness import Env, Limits, Secret, Service, Task
from harness.tasks import data

from ..suite import labels, reading
from .inside import reads, writes
from .inside.database import SOCKET, STATEMENT_SECONDS, Database, quoted
from .protocol import STATEMENTS, DbProtocol

DATASET = "agentbench/dbbench"

_LIMITS = Limits(steps=STATEMENTS + 1, command_seconds=STATEMENT_SECONDS + 10, setup_seconds=120)
_UNOFFICIAL = (
    "AgentBench's data and rule, but on MariaDB instead of MySQL and with our own prompts."
)
_HOW = {
    "read": 'Query the table, then submit a JSON list of the values, such as ["first", "second"].',
    "write": "Make the change with SQL, then submit. Only the table's final rows count.",
}
_CLIENT = f"mariadb --no-defaults --socket={SOCKET} --user=root"
_UNLOADABLE = {
    "db-dev-005": "A column has no name, so the table is not made.",
    **dict.fromkeys(
        ("db-test-013", "db-test-014"), "Two columns share a name, so the table is not made."
    ),
    **dict.fromkeys(
        ("db-test-017", "db-test-077"), "Its rows differ in length, so the table is empty."
    ),
}
_MISLABELLED: dict[str, dict[str, tuple[int, ...]]] = {
    "Its table gives another answer than its label.": {
        "dev": (11,),
        "test": (21, 22, 23, 24, 25, 28, 29, 55, 67, 75, 84, 87, 88, 91, 93),
    },
    "Its table allows other answers as well as its label.": {
        "test": (2, 3, 10, 15, 35, 40, 43, 47)
    },
    "It asks for a total, and its label counts the rows.": {"dev": (15,), "test": (69, 70, 71)},
}
_BROKEN = _UNLOADABLE | {
    **{
        f"db-{split}-{index:03d}": why
        for why, where in _MISLABELLED.items()
        for split, indices in where.items()
        for index in indices
    },
    "db-dev-000": "Its table lacks the row that it asks about.",
    "db-test-004": "It asks for a city, and its label is an airport.",
    "db-test-225": "Its stored hash is not that of the table that its own SQL leaves.",
}


def load(split: str) -> Iterator[Task]:
    """A task for each official record of the split."""
    path = data.folder(DATASET) / ("dev.jsonl" if split == "dev" else "standard.jsonl")
    with reading(path):
        lines = [line for line in path.read_bytes().splitlines() if line.strip()]
        for index, line in enumerate(lines):
            yield _task(f"db-{split}-{index:03d}", split, json.loads(line))


def _task(name: str, split: str, record: dict[str, Any]) -> Task:
    kind, contents = record["type"][0], record["table"]["table_info"]
    table = {
        "name": record["table"]["table_name"],
        "columns": [column["name"] for column in contents["columns"]],
        "rows": contents["rows"],
        "loads": name not in _UNLOADABLE,
    }
    if writing := kind in ("INSERT", "UPDATE", "DELETE"):
        statement, digest = record["label"][0], record["answer_md5"].split("'")[1]
        secret = Secret(
            grader=writes.grade,
            reference={"table": table, "hash": digest, "sql": statement},
            state=table,
            solution=functools.partial(_write, statement),
            imports=["pymysql"],
        )
    else:
        solution = functools.partial(_answer, record["label"])
        secret = Secret(
            grader=reads.grade, reference=record["label"], state=table, solution=solution
        )
    how = _HOW["write" if writing else "read"]
    return Task(
        id=name,
        prompt=f"{record['description']}\n{record['add_description']}\n\n{how}",
        image="sql",
        services=[_server(table["name"])],
        tools=[Database],
        bash=False,
        limits=_LIMITS,
        protocols={DbProtocol.name: DbProtocol},
        labels=labels(
            split, broken=_BROKEN.get(name), category=kind if writing else "SELECT", type=kind
        ),
        unofficial=_UNOFFICIAL,
        secret=secret,
    )


def _server(database: str) -> Service:
    """The agent's account has every right on its own database, and none on files or the server."""
    account = (
        "CREATE USER IF NOT EXISTS agent@localhost; "
        f"GRANT ALL ON {quoted(database)}.* TO agent@localhost"
    )
    client = f"{_CLIENT} --default-character-set=utf8mb4"
    return Service(
        start="exec mariadbd --defaults-file=/opt/sql/server.cnf --user=root",
        ready=f"[[ -S {SOCKET} ]] && {client} -e {shlex.quote(account)}",
        snapshot=f"{client} -e 'KILL USER agent; FLUSH TABLES'",
    )


def _write(statement: str, env: Env) -> None:
    env.step({"tool": "sql", "args": {"query": statement}})
    env.step({"tool": "submit", "args": {}})


def _answer(label: list[str], env: Env) -> None:
    """The records' own queries mostly fail or disagree with their labels, so this is the label."""
    env.step({"tool": "submit", "args": {"answer": json.dumps(label, ensure_ascii=False)}})
