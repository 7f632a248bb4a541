"""Users, their logins and their API tokens. Only hashes of the secrets are stored."""

import collections
import hashlib
import re
import secrets
import sqlite3
import threading
import time
import unicodedata
from dataclasses import dataclass

import argon2

from harness.server.errors import Rejected
from harness.server.state import State, new_id

LOGIN_SECONDS = 7 * 86400
MAX_TOKENS = 1000  # of one user's, unrevoked
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.@-]{0,63}")
_FAILURES, _PAUSE_SECONDS = 10, 300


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


class Accounts:
    """Tells who a caller is. What a client may not do raises Rejected."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._hasher = argon2.PasswordHasher()
        self._hashing = threading.Lock()  # each hash takes 64 MiB
        self._failures: collections.deque[tuple[float, str]] = collections.deque(maxlen=100_000)

    def register(self, name: str, password: str) -> Caller:
        """A new user, who is no operator."""
        return self._add(_checked(name), self._hash(password))

    def make_operator(self, name: str, password: str) -> Caller:
        """For the command line alone. It also sets a new password, and ends the old logins."""
        name, hashed = _checked(name), self._hash(password)
        with self._state.transaction():
            user = self.local(name).user
            self._state.query(
                "UPDATE users SET password = ?, operator = 1 WHERE id = ?", hashed, user
            )
            self._state.query("DELETE FROM logins WHERE user = ?", user)
        return Caller(user, name, operator=True)

    def local(self, name: str) -> Caller:
        """For the command line alone: that user, made without a password if there is none."""
        row = self._state.one("SELECT id, name FROM users WHERE name = ?", _checked(name))
        return Caller(*row) if row else self._add(name, None)

    def reserved(self, purpose: str) -> Caller:
        """A user whose name nobody can register or log in with."""
        with self._state.transaction():
            row = self._state.one("SELECT id, name FROM users WHERE name = ?", f"({purpose})")
            return Caller(*row) if row else self._add(f"({purpose})", None)

    def guest(self) -> Caller:
        """A new user who cannot log in, to own a token that anyone may ask for."""
        return self._add(f"guest-{secrets.token_hex(6)}", None)

    def self_registered(self) -> set[int]:
        """The users who made their own login."""
        sql = "SELECT id FROM users WHERE password IS NOT NULL AND NOT operator"
        return {row["id"] for row in self._state.query(sql)}

    def log_in(self, name: str, password: str) -> str:
        """The secret for a cookie."""
        name = name.strip().lower() if _NAME.fullmatch(name.strip()) else ""
        row = self._state.one("SELECT id, password FROM users WHERE name = ?", name)
        with self._hashing:
            since = time.monotonic() - _PAUSE_SECONDS
            if sum(who == name and when > since for when, who in self._failures) >= _FAILURES:
                wait = f"Too many wrong passwords: wait {_PAUSE_SECONDS // 60} minutes."
                raise Rejected(429, wait, retry_after=_PAUSE_SECONDS)
            if not self._matches(row and row["password"], password):
                self._failures.append((time.monotonic(), name))
                raise Rejected(401, "The name or the password is wrong.")
        secret, now = secrets.token_hex(32), time.time()
        with self._state.transaction():
            self._state.query("DELETE FROM logins WHERE expires < ?", now)
            values = _digest(secret), row["id"], now + LOGIN_SECONDS
            self._state.query("INSERT INTO logins VALUES (?, ?, ?)", *values)
        return secret

    def log_out(self, secret: str) -> None:
        """Ends a login. An unknown secret is no error."""
        self._state.query("DELETE FROM logins WHERE hash = ?", _digest(secret))

    def by_login(self, secret: str | None) -> Caller | None:
        """The user whose login cookie this is, unless it is unknown or has expired."""
        sql = """SELECT id, name, operator FROM logins JOIN users ON id = user
            WHERE hash = ? AND expires > ?"""
        row = self._state.one(sql, _digest(secret or ""), time.time())
        return Caller(row["id"], row["name"], bool(row["operator"])) if row else None

    def issue(self, caller: Caller, agent: str) -> tuple[str, Token]:
        """The token itself, which cannot be shown again, and its record."""
        agent = agent.strip()
        if not (0 < len(agent) <= 100 and agent.isprintable()):
            raise Rejected(400, "An agent's name must be 1 to 100 printable characters.")
        secret = secrets.token_hex(32)
        token = Token(new_id("tok"), agent, time.time(), None, caller.name)
        with self._state.transaction():
            sql = "SELECT count(*) FROM tokens WHERE user = ? AND revoked IS NULL"
            if self._state.one(sql, caller.user)[0] >= MAX_TOKENS:
                raise Rejected(400, f"A user may have {MAX_TOKENS} tokens: revoke one.")
            values = token.id, _digest(secret), caller.user, agent, token.created
            self._state.query("INSERT INTO tokens VALUES (?, ?, ?, ?, ?, NULL)", *values)
        return secret, token

    def tokens(self, caller: Caller) -> list[Token]:
        """The caller's; for an operator, everyone's."""
        sql = """SELECT tokens.id, agent, tokens.created, revoked, name FROM tokens
            JOIN users ON users.id = user WHERE user = ? OR ? ORDER BY tokens.rowid DESC"""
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

    def _add(self, name: str, hashed: str | None) -> Caller:
        sql = "INSERT INTO users VALUES (NULL, ?, ?, 0, ?) RETURNING id, name"
        try:
            return Caller(*self._state.one(sql, name, hashed, time.time()))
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
