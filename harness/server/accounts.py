"""Users, their logins and their API tokens. Only hashes of the secrets are stored."""

import hashlib
import math
import re
import secrets
import sqlite3
import threading
import time
import unicodedata
from dataclasses import dataclass
from typing import Any

import argon2

from harness.messages import suggest
from harness.server.errors import Rejected
from harness.server.state import State, new_id

LOGIN_SECONDS = 7 * 86400
MAX_TOKENS = 1000  # of one user's, unrevoked
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.@-]{0,63}")
_FAILURES, _PAUSE_SECONDS = 10, 300
_HINT_CHARACTERS = 6
_WRONG = "The name or the password is wrong."
_TOKENS = """SELECT tokens.id, agent, tokens.created, revoked, name, hint, by_operator,
    (SELECT count(*) FROM runs WHERE token = tokens.id),
    (SELECT max(created) FROM runs WHERE token = tokens.id)
    FROM tokens JOIN users ON users.id = user"""


@dataclass(frozen=True)
class Caller:
    """Who is asking: a login, or else a token."""

    user: int
    name: str
    operator: bool = False  # sees reference values and all runs, so never true of a token
    token: str | None = None  # its id
    agent: str | None = None  # its name


@dataclass(frozen=True)
class Token:
    """An API token without its secret. Times are Unix times."""

    id: str
    agent: str
    created: float
    revoked: float | None
    owner: str
    hint: str  # how the secret starts; empty if it was issued before that was kept
    by_operator: bool  # so its owner's other agents do not cap it on the leaderboard
    runs: int = 0
    last_run: float | None = None


@dataclass(frozen=True)
class User:
    """An account, as an operator sees it."""

    id: int
    name: str
    has_login: bool
    operator: bool
    locked: bool  # by wrong passwords
    tokens: int  # unrevoked

    @property
    def role(self) -> str:
        """In a word or two."""
        return "operator" if self.operator else "participant" if self.has_login else "no login"


class AlreadyIssued(Rejected):
    """The request for a token is a repeat."""


class Accounts:
    """Tells who a caller is. What a client may not do raises Rejected.

    A method that takes a user's name acts for an operator, which its caller must have checked.
    """

    def __init__(self, state: State) -> None:
        self._state = state
        self._hasher = argon2.PasswordHasher()
        self._hashing = threading.Lock()  # each hash takes 64 MiB

    def register(self, name: str, password: str) -> Caller:
        """A new user, who is no operator."""
        return self._add(_checked(name), self._hash(password))

    def add_login(self, name: str, password: str) -> Caller:
        """An ordinary login, for a new user or for one who has only had tokens."""
        name, hashed = _checked(name), self._hash(password)
        with self._state.transaction():
            if self._row(name) and self.user(name).has_login:
                raise Rejected(409, f"{name} has a login already: reset its password instead.")
            self._store_password(caller := self.local(name), hashed)
        return caller

    def make_operator(self, name: str, password: str) -> Caller:
        """A new operator, or a new password for one. It never raises an existing user's rights."""
        name, hashed = _checked(name), self._hash(password)
        with self._state.transaction():
            if (row := self._row(name)) and not row["operator"]:
                verb = "reset" if row["password"] else "add"
                raise Rejected(
                    409,
                    f"{row['name']} is a participant, and an operator sees every reference. To set "
                    f"the password: harness user {verb} {name}. To grant an operator's rights: "
                    f"harness user promote {name}.",
                )
            self._store_password(caller := self.local(name), hashed)
            self.set_operator(name, True)
        return Caller(caller.user, caller.name, operator=True)

    def reset_password(self, name: str, password: str) -> None:
        """Ends the user's logins, and lifts a lock-out. Rights and tokens stay as they are."""
        hashed = self._hash(password)
        with self._state.transaction():
            self._store_password(self._with_login(name), hashed)

    def change_password(self, caller: Caller, old: str, new: str) -> str:
        """Ends all the caller's logins, and gives the secret of a new one."""
        hashed, row = self._hash(new), self._verified(caller.name, old)
        with self._state.transaction():
            self._check_unchanged(row)
            self._store_password(caller, hashed)
            return self._new_login(caller.user)

    def set_operator(self, name: str, operator: bool) -> None:
        """Grants an operator's rights or takes them back, also in logins that are open."""
        with self._state.transaction():
            user = self._with_login(name).user
            self._state.query("UPDATE users SET operator = ? WHERE id = ?", operator, user)

    def remove(self, name: str) -> None:
        """Takes the user's login, rights and tokens. The name stays taken, and the runs stay."""
        with self._state.transaction():
            user = self.user(name)
            self._store_password(Caller(user.id, user.name), None)
            self._state.query("UPDATE users SET operator = 0 WHERE id = ?", user.id)
            sql = "UPDATE tokens SET revoked = coalesce(revoked, ?) WHERE user = ?"
            self._state.query(sql, time.time(), user.id)

    def users(self, name: str | None = None) -> list[User]:
        """By name: all but the anonymous ones, or just that one."""
        sql = """SELECT id, name, password IS NOT NULL, operator,
            (SELECT count(*) >= ?1 FROM wrong_passwords WHERE name = users.name AND created > ?2),
            (SELECT count(*) FROM tokens WHERE user = users.id AND revoked IS NULL)
            FROM users WHERE name = ?3 OR (?3 IS NULL AND NOT anonymous) ORDER BY name"""
        rows = self._state.query(sql, _FAILURES, time.time() - _PAUSE_SECONDS, name)
        return [
            User(row[0], row[1], bool(row[2]), bool(row[3]), bool(row[4]), row[5]) for row in rows
        ]

    def user(self, name: str) -> User:
        """The user of that name, in any letter case."""
        if _NAME.fullmatch(name := name.strip()) and (found := self.users(name)):
            return found[0]
        hint = suggest(name[:64], [one.name for one in self.users()])
        raise Rejected(404, f"There is no user {name[:64]!r}.{hint}")

    def local(self, name: str) -> Caller:
        """For the command line alone: that user, made without a password if there is none."""
        row = self._row(name := _checked(name))
        return Caller(row["id"], row["name"]) if row else self._add(name, None)

    def reserved(self, purpose: str) -> Caller:
        """An anonymous user whose name nobody can register or log in with."""
        with self._state.transaction():
            row = self._row(name := f"({purpose})")
            return Caller(row["id"], name) if row else self._add(name, None, anonymous=True)

    def guest(self) -> Caller:
        """A new anonymous user who cannot log in, to own a token that anyone may ask for."""
        return self._add(f"guest-{secrets.token_hex(6)}", None, anonymous=True)

    def anonymous(self) -> set[int]:
        """The users that anyone can become, or become another of."""
        return {row[0] for row in self._state.query("SELECT id FROM users WHERE anonymous")}

    def issued_by_operators(self) -> set[str]:
        """The ids of those tokens."""
        return {row[0] for row in self._state.query("SELECT id FROM tokens WHERE by_operator")}

    def log_in(self, name: str, password: str) -> str:
        """The secret for a cookie."""
        row = self._verified(name.strip() if _NAME.fullmatch(name.strip()) else "", password)
        with self._state.transaction():
            self._check_unchanged(row)
            return self._new_login(row["id"])

    def log_out(self, secret: str) -> None:
        """Ends a login. An unknown secret is no error."""
        self._state.query("DELETE FROM logins WHERE hash = ?", _digest(secret))

    def by_login(self, secret: str | None) -> Caller | None:
        """The user whose login cookie this is, unless it is unknown or has expired."""
        sql = """SELECT id, name, operator FROM logins JOIN users ON id = user
            WHERE hash = ? AND expires > ?"""
        row = self._state.one(sql, _digest(secret or ""), time.time())
        return Caller(row["id"], row["name"], bool(row["operator"])) if row else None

    def issue(
        self, owner: Caller, agent: str, by_operator: bool = True, token_id: str | None = None
    ) -> tuple[str, Token]:
        """The token itself, which cannot be shown again, and its record.

        A request that may be repeated gives a `token_id`, and the repeat is refused.
        """
        agent = agent.strip()
        if not (0 < len(agent) <= 100 and agent.isprintable()):
            raise Rejected(400, "An agent's name must be 1 to 100 printable characters.")
        secret, token_id = secrets.token_hex(32), token_id or new_id("tok")
        hint = secret[:_HINT_CHARACTERS]
        token = Token(token_id, agent, time.time(), None, owner.name, hint, by_operator)
        with self._state.transaction():
            if self._state.one("SELECT 1 FROM tokens WHERE id = ?", token_id):
                raise AlreadyIssued(409, "That form has issued its token already.")
            sql = "SELECT count(*) FROM tokens WHERE user = ? AND revoked IS NULL"
            if self._state.one(sql, owner.user)[0] >= MAX_TOKENS:
                raise Rejected(400, f"A user may have {MAX_TOKENS} tokens: revoke one.")
            values = token.id, _digest(secret), owner.user, agent, token.created, hint, by_operator
            self._state.query("INSERT INTO tokens VALUES (?, ?, ?, ?, ?, NULL, ?, ?)", *values)
        return secret, token

    def tokens(self, caller: Caller) -> list[Token]:
        """The caller's, or for an operator everyone's: those in use first, and the newest first."""
        sql = f"{_TOKENS} WHERE user = ? OR ? ORDER BY revoked IS NOT NULL, tokens.rowid DESC"
        return [Token(*row) for row in self._state.query(sql, caller.user, caller.operator)]

    def revoke(self, caller: Caller, token: str) -> None:
        """Revokes a token by its id: the caller's own, or anyone's for an operator."""
        sql = """UPDATE tokens SET revoked = coalesce(revoked, ?)
            WHERE id = ? AND (user = ? OR ?) RETURNING id"""
        values = time.time(), token, caller.user, caller.operator
        if not (token.isascii() and self._state.query(sql, *values)):
            raise Rejected(404, "You have no such token.")

    def by_token(self, secret: str | None) -> Caller | None:
        """The holder of a valid API token, who never has an operator's rights."""
        sql = """SELECT user, name, tokens.id, agent FROM tokens JOIN users ON users.id = user
            WHERE hash = ? AND revoked IS NULL"""
        row = self._state.one(sql, _digest((secret or "").strip()))
        return Caller(row["user"], row["name"], False, row["id"], row["agent"]) if row else None

    def _row(self, name: str) -> Any:
        return self._state.one("SELECT * FROM users WHERE name = ?", name)

    def _with_login(self, name: str) -> Caller:
        if not (user := self.user(name)).has_login:
            raise Rejected(409, f"{user.name} has no login: add one first.")
        return Caller(user.id, user.name)

    def _store_password(self, owner: Caller, hashed: str | None) -> None:
        self._state.query("UPDATE users SET password = ? WHERE id = ?", hashed, owner.user)
        self._state.query("DELETE FROM logins WHERE user = ?", owner.user)
        self._state.query("DELETE FROM wrong_passwords WHERE name = ?", owner.name)

    def _verified(self, name: str, password: str) -> Any:
        """The user's row. Failures are in the store, where the command line can clear them."""
        with self._hashing:
            row, now = self._row(name), time.time()
            sql = (
                "SELECT count(*), min(created) FROM wrong_passwords WHERE name = ? AND created > ?"
            )
            count, first = self._state.one(sql, name, now - _PAUSE_SECONDS)
            if count >= _FAILURES:
                wait = f"wait {_PAUSE_SECONDS // 60} minutes, or have an operator reset it"
                left = math.ceil(first + _PAUSE_SECONDS - now)
                raise Rejected(429, f"Too many wrong passwords: {wait}.", retry_after=left)
            if self._matches(row and row["password"], password):
                return row
            with self._state.transaction():
                sql = "DELETE FROM wrong_passwords WHERE created <= ?"
                self._state.query(sql, now - _PAUSE_SECONDS)
                self._state.query("INSERT INTO wrong_passwords VALUES (?, ?)", name, now)
        raise Rejected(401, _WRONG)

    def _check_unchanged(self, row: Any) -> None:
        """A reset or a removal must win over a password that was being checked meanwhile."""
        if self._row(row["name"])["password"] != row["password"]:
            raise Rejected(401, _WRONG)

    def _new_login(self, user: int) -> str:
        secret, now = secrets.token_hex(32), time.time()
        self._state.query("DELETE FROM logins WHERE expires < ?", now)
        values = _digest(secret), user, now + LOGIN_SECONDS
        self._state.query("INSERT INTO logins VALUES (?, ?, ?)", *values)
        return secret

    def _add(self, name: str, hashed: str | None, anonymous: bool = False) -> Caller:
        sql = "INSERT INTO users VALUES (NULL, ?, ?, 0, ?, ?) RETURNING id, name"
        try:
            return Caller(*self._state.one(sql, name, hashed, time.time(), anonymous))
        except sqlite3.IntegrityError:
            raise Rejected(409, f"The name {name} is taken.") from None

    def _hash(self, password: str) -> str:
        if not 8 <= len(password) <= 1024:
            raise Rejected(400, "A password must have 8 to 1024 characters.")
        with self._hashing:
            return self._hasher.hash(_bytes(password))

    def _matches(self, hashed: str | None, password: str) -> bool:
        if not hashed:
            self._hasher.hash(b"")  # so that an unknown name takes as long
            return False
        try:
            return self._hasher.verify(hashed, _bytes(password))
        except argon2.exceptions.VerificationError:
            return False


def _checked(name: str) -> str:
    if name.strip().lower().startswith("guest-"):
        raise Rejected(400, "Names that start with guest- are kept for registered tokens.")
    if not _NAME.fullmatch(name.strip()):
        raise Rejected(400, "A name must be 1 to 64 letters, digits, or _ . @ - after the first.")
    return name.strip()


def _bytes(password: str) -> bytes:
    """Keyboards differ in how they compose an accented letter."""
    return unicodedata.normalize("NFKC", password).encode(errors="surrogatepass")


def _digest(secret: str) -> str:
    """256 random bits need no slow hash."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
