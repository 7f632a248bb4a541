"""The user's SPARQL server. There is no default address."""

import json
import queue
import re
import threading
import time
from typing import TYPE_CHECKING, Any

from harness import SandboxError, Verdict
from harness.errors import Undecided

from . import ontology
from .inside import queries
from .inside.tools import GraphTools
from .standin import Call, expression_of

if TYPE_CHECKING:
    from harness import Trajectory

VARIABLE = "AGENTBENCH_KG_SPARQL_URL"
QUERY_SECONDS = 60
_MAX_BYTES = 64 << 20
_UNANSWERED = "the server did not answer this query"


class QueryFailed(Exception):
    """The server gave no result."""


class TooLarge(QueryFailed):
    """The result is over the limit, as it would be on any server."""


def check_server(trajectory: "Trajectory", reference: object = None) -> list[Verdict]:
    """A host grader. A query that went unanswered may have cost the agent the right answer, and
    nobody can tell whether the query was too heavy or the server too slow."""
    if sum(step.reward for step in trajectory.steps) == 1:
        return []
    for number, step in enumerate(trajectory.steps, 1):
        if step.failed and step.observation.endswith(_UNANSWERED):
            raise Undecided(
                f"The Freebase server answers the question's own solution, but twice failed on "
                f"the query of step {number}: use a faster one, or fewer --workers."
            )
    return []


class Freebase(GraphTools):
    """On the host: a sandbox has no network, and the address may hold a password."""

    host = True

    def _open(self, secret: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        ids = list(secret["entities"].values())
        return Endpoint(secret["endpoint"], ids, secret["calls"]), vars(ontology.load())


def _gold_queries(calls: list[Call]) -> list[str]:
    """Each query that the question's own solution sends."""
    goal = expression_of(calls)
    found, parts = [], [goal]
    for part in parts:
        parts += part.parts
        if part.operation in ("get_neighbors", "argmax", "argmin"):
            found.append(queries.outgoing(part.parts[0]))
    return [*dict.fromkeys(found), queries.values(goal)]


class Endpoint:
    """A SPARQL server that has been seen to know the question's entities."""

    def __init__(self, url: str, entities: list[str], calls: list[Call]) -> None:
        self.url, self.calls = url, calls
        if not self._control(queries.any_fact(entities)):
            raise self._fault(f"it has no fact about {' or '.join(entities)}")

    def select(self, query: str) -> list[str]:
        """A server that cannot answer the question's own solution is at fault; a trivial query
        would pass on an overloaded one. Any other failure is shown, for `check_server` to find."""
        gold = _gold_queries(self.calls)
        for _ in range(2):
            try:
                return self._request(query)
            except QueryFailed as error:
                failure = error
            if isinstance(failure, TooLarge) and query not in gold:
                raise failure
            for control in gold:
                found = self._control(control)
                if control == query:
                    return found
        raise QueryFailed(f"{failure}, so {_UNANSWERED}")

    def _control(self, query: str) -> list[str]:
        try:
            return self._request(query)
        except QueryFailed as error:
            raise self._fault(str(error)) from None

    def _fault(self, problem: str) -> SandboxError:
        place = re.split("[/?#]", self.url)[2].rpartition("@")[2]  # the rest may hold a password
        return SandboxError(f"The Freebase server at {place} fails ({problem}): check {VARIABLE}.")

    def _request(self, query: str) -> list[str]:
        """In a thread: requests' timeout is for each read, and a server can trickle for ever."""
        outcome: queue.SimpleQueue[list[str] | Exception] = queue.SimpleQueue()

        def work() -> None:
            try:
                outcome.put(self._post(query))
            except Exception as error:
                outcome.put(error)

        threading.Thread(target=work, daemon=True).start()
        try:
            found = outcome.get(timeout=QUERY_SECONDS)
        except queue.Empty:
            raise QueryFailed(f"it took over {QUERY_SECONDS:g} s") from None
        if isinstance(found, Exception):
            raise found
        return found

    def _post(self, query: str) -> list[str]:
        import requests

        deadline, body = time.monotonic() + QUERY_SECONDS, bytearray()
        headers = {"Accept": "application/sparql-results+json"}
        try:
            with requests.post(
                self.url, {"query": query}, headers=headers, timeout=QUERY_SECONDS, stream=True
            ) as reply:
                if not reply.ok:
                    raise QueryFailed(f"HTTP status {reply.status_code}")
                if reply.headers.get("X-SQL-State") == "S1TAT":  # Virtuoso's, with status 200
                    raise QueryFailed("the server ran out of time, and sent a part of the result")
                for chunk in reply.iter_content(1 << 16):
                    body += chunk
                    if len(body) > _MAX_BYTES:
                        raise TooLarge("the result is too large")
                    if time.monotonic() > deadline:
                        raise QueryFailed(f"it took over {QUERY_SECONDS:g} s")
            rows = json.loads(body)["results"]["bindings"]
            return [str(cell["value"]) for row in rows for cell in row.values()]
        except requests.RequestException as error:
            raise QueryFailed(type(error).__name__) from None
        except (ValueError, LookupError, TypeError, AttributeError):
            raise QueryFailed("the reply is not SPARQL results in JSON") from None
