"""The episode's own MariaDB server, as the agent meets it."""

import contextlib
import threading
import time
from collections.abc import Iterator
from typing import Any

from harness import Toolkit, tool
from harness.errors import Undecided

SOCKET = "/opt/sql/socket"
STATEMENT_SECONDS = 20
_TOO_LONG = 1969, "Query execution was interrupted (max_statement_time exceeded)"  # as MariaDB
_MAX_CHARACTERS = 12_000


def quoted(name: str) -> str:
    """A name as an SQL identifier."""
    return "`" + name.replace("`", "``") + "`"


def connect(user: str, database: str | None = None) -> Any:
    """A PyMySQL connection to the episode's server, which commits each statement."""
    import pymysql

    return pymysql.connect(
        unix_socket=SOCKET,
        user=user,
        database=database,
        charset="utf8mb4",
        init_command="SET collation_connection = @@collation_server",
        autocommit=True,
        client_flag=pymysql.constants.CLIENT.MULTI_STATEMENTS,
        cursorclass=pymysql.cursors.SSCursor,  # rows stream, so a huge result takes no memory
    )


@contextlib.contextmanager
def limited(user: str, database: str) -> Iterator[Any]:
    """A cursor whose work is interrupted after STATEMENT_SECONDS.

    MariaDB's own limit goes by the wall clock, which on a busy machine would stop a sound query.
    """
    import pymysql

    over, deadline = threading.Event(), time.monotonic() + STATEMENT_SECONDS

    def watch(thread: int) -> None:
        while not over.wait(0.25):
            if time.monotonic() > deadline:
                with contextlib.suppress(pymysql.Error), connect(user) as other:
                    other.cursor().execute(f"KILL {thread}")

    with connect(user, database) as connection:
        threading.Thread(target=watch, args=(connection.thread_id(),), daemon=True).start()
        try:
            yield connection.cursor()
        except pymysql.Error:
            if time.monotonic() > deadline:
                raise pymysql.OperationalError(*_TOO_LONG) from None
            raise
        finally:
            over.set()


def create(cursor: Any, database: str, table: dict[str, Any]) -> None:
    """Every column is TEXT, whatever its declared type, as upstream makes it."""
    columns = ", ".join(f"{quoted(name)} TEXT" for name in table["columns"])
    rows = (", ".join(cursor.connection.escape(str(cell)) for cell in row) for row in table["rows"])
    values = ", ".join(f"({row})" for row in rows)
    cursor.execute(f"CREATE DATABASE {quoted(database)}")
    cursor.execute(f"USE {quoted(database)}")
    cursor.execute(f"CREATE TABLE {quoted(table['name'])} ({columns})")
    cursor.execute(f"INSERT INTO {quoted(table['name'])} VALUES {values}")


class Database(Toolkit):
    """The task's table, which is made when the episode starts, and the tool that runs SQL."""

    def __init__(self, secret: dict[str, Any], seed: int) -> None:
        import pymysql

        self.name = secret["name"]
        with connect("agent") as connection:
            try:
                create(connection.cursor(), self.name, secret)
            except pymysql.Error:
                if secret["loads"]:  # else it is known, and stays as upstream leaves it
                    raise

    @tool
    def sql(self, query: str) -> str:
        """Run one SQL statement on the MariaDB database, and commit it. Returns the rows.

        Args:
            query: The statement. Put backticks around a name that holds spaces or punctuation.
        """
        import pymysql

        try:
            with limited("agent", self.name) as cursor:
                _stop_others(cursor)
                cursor.execute(query)
                text = _show(cursor)
                while cursor.nextset():  # upstream runs further statements, and shows the first
                    _show(cursor)
                return text
        except pymysql.Error as error:
            if type(error.__context__) in (ConnectionRefusedError, FileNotFoundError):
                # An earlier statement may have brought it down.
                raise Undecided("The database server has gone.") from None
            return "Error " + ": ".join(map(str, error.args))


def _stop_others(cursor: Any) -> None:
    """A statement that has outlived its call may hold the table's lock."""
    import pymysql

    cursor.execute("SELECT id FROM information_schema.processlist WHERE id != CONNECTION_ID()")
    for (number,) in cursor.fetchall():
        with contextlib.suppress(pymysql.Error):  # it has ended meanwhile
            cursor.execute(f"KILL {number}")


def _show(cursor: Any) -> str:
    """As Python prints a list of tuples."""
    shown, size, left_out = [], 0, 0
    for row in cursor:
        if size > _MAX_CHARACTERS:
            left_out += 1
        else:
            shown.append(repr(row)[: _MAX_CHARACTERS + 1])
            size += len(shown[-1]) + 2
    return f"[{', '.join(shown)}]" + (f"\n[{left_out} more rows]" if left_out else "")
