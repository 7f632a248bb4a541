"""The seven tools, the answer, and its grader."""

import functools
import json
import re
from typing import Any

from harness import Submission, Toolkit, ToolResult, Verdict, tool

from . import queries
from .queries import NAMESPACE, Expression

MAX_SIZE = 100
# Three gold solutions need it, and the official vocabulary lacks it.
_UNLISTED = frozenset({"topic_server.population_number"})
_NUMBER = "type.int"


def f1(predicted: set[str], gold: set[str]) -> float:
    """The F1 score of a set of answers, which is 0 for an empty one."""
    return 2 * len(predicted & gold) / (len(predicted) + len(gold)) if predicted else 0.0


@functools.lru_cache(maxsize=1)
def _store(turtle: str) -> Any:
    """Outside the toolkit, since it cannot be pickled. A fork loads the same text again."""
    import pyoxigraph

    store = pyoxigraph.Store()
    store.load(turtle, pyoxigraph.RdfFormat.TURTLE)
    return store


class Graph:
    """A graph in memory, from its text in Turtle."""

    def __init__(self, turtle: str) -> None:
        self.turtle = turtle
        _store(turtle)  # a fault of ours must fail the start, and not the agent's calls

    def select(self, query: str) -> list[str]:
        """The first column of a SPARQL query's results."""
        return [row[0].value for row in _store(self.turtle).query(query)]


class GraphTools(Toolkit):
    """The tools over one question's graph, and the variables that they have made."""

    def __init__(self, secret: dict[str, Any], seed: int) -> None:
        self.entities: dict[str, str] = secret["entities"]
        self.answers = set(secret["answers"])
        self.graph, vocabulary = self._open(secret)
        self.relations = frozenset(vocabulary["relations"])
        self.attributes = frozenset(vocabulary["attributes"])
        self.ranges: dict[str, str] = vocabulary["ranges"]
        self.variables: dict[str, tuple[Expression, str]] = {}  # {"#0": (what, its type)}
        self.listed: dict[tuple[str, Expression], list[str]] = {}

    def _open(self, secret: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        """What answers the queries, and the part of the ontology that it can meet."""
        return Graph(secret["turtle"]), secret["vocabulary"]

    @property
    def strict(self) -> bool:
        """Whether upstream's checks apply, which refuse some of its own solutions."""
        return self.protocol == "agentbench"

    @tool
    def get_relations(self, variable: str) -> str:
        """List the relations that lead from an entity or a variable.

        Args:
            variable: An entity's name, as the question lists it, or a variable such as #0.
        """
        return self._list("get_relations", self._either(variable), self.relations)

    @tool
    def get_neighbors(self, variable: str, relation: str) -> str:
        """Follow a relation, and make a new variable of what it leads to.

        Args:
            variable: An entity's name or a variable.
            relation: One that get_relations has listed for it.
        """
        source = self._either(variable)
        self._check_listed("get_relations", source, relation)
        kind = self.ranges.get(relation, "type.object")
        return self._define(Expression("get_neighbors", relation, (source,)), kind)

    @tool
    def intersection(self, variable1: str, variable2: str) -> str:
        """Make a new variable of the members that two variables share.

        Args:
            variable1: A variable.
            variable2: Another variable.
        """
        (first, kind), (second, other) = self._set(variable1), self._set(variable2)
        if self.strict and kind != other:
            raise ValueError(f"the two must have one type, and these are {kind} and {other}")
        return self._define(Expression("intersection", "", (first, second)), kind)

    @tool
    def get_attributes(self, variable: str) -> str:
        """List the numbers and dates that a variable's members have, for argmax or argmin.

        Args:
            variable: A variable.
        """
        allowed = self.attributes if self.strict else self.attributes | _UNLISTED
        return self._list("get_attributes", self._set(variable)[0], allowed)

    @tool
    def argmax(self, variable: str, attribute: str) -> str:
        """Make a new variable of the member with the greatest value of an attribute.

        Args:
            variable: A variable.
            attribute: One that get_attributes has listed for it.
        """
        return self._superlative("argmax", variable, attribute)

    @tool
    def argmin(self, variable: str, attribute: str) -> str:
        """Make a new variable of the member with the least value of an attribute.

        Args:
            variable: A variable.
            attribute: One that get_attributes has listed for it.
        """
        return self._superlative("argmin", variable, attribute)

    @tool
    def count(self, variable: str) -> str:
        """Make a new variable of the number of a variable's members.

        Args:
            variable: A variable.
        """
        return self._define(Expression("count", "", (self._set(variable)[0],)), _NUMBER)

    @tool
    def submit(self, answer: str) -> ToolResult:
        """End the episode, with a variable as the answer.

        Args:
            answer: The variable, such as #2.
        """
        found = self._select(queries.values(self._variable(answer)[0]))
        shown = {"size": len(found), "values": [value[:50] for value in sorted(found)[:20]]}
        return ToolResult(json.dumps(shown), reward=f1(found, self.answers), done=True)

    def _variable(self, text: str) -> tuple[Expression, str]:
        if (name := re.sub(r"^[Vv]ariable ", "", text.strip())) not in self.variables:
            known = ", ".join(self.variables) or "none yet"
            raise ValueError(f"{text[:100]!r} is no variable; the variables are: {known}")
        return self.variables[name]

    def _set(self, text: str) -> tuple[Expression, str]:
        found = self._variable(text)
        if found[0].operation == "count":
            raise ValueError("a count can only be the answer")
        return found

    def _either(self, text: str) -> Expression:
        name = self.entities.get(text, self.entities.get(text.strip(), text.strip()))
        if re.fullmatch(r"[mf]\.\w{1,50}" if self.strict else r"[mfg]\.\w{1,50}", name, re.ASCII):
            return Expression("entity", name, may_answer=not self.strict and name in self.answers)
        if "#" in text:
            return self._set(text)[0]
        known = "; ".join(self.entities)
        raise ValueError(f"{text[:100]!r} is no entity that can be used; the question has: {known}")

    def _select(self, query: str) -> set[str]:
        return {
            one.replace(NAMESPACE, "").replace("-08:00", "") for one in self.graph.select(query)
        }

    def _list(self, name: str, source: Expression, allowed: frozenset[str]) -> str:
        found = sorted(self._select(queries.outgoing(source)) & allowed)
        self.listed[name, source] = found
        return f"[{', '.join(found)}]"

    def _check_listed(self, name: str, source: Expression, word: str) -> None:
        if word not in self.listed.get((name, source), ()):
            raise ValueError(f"{name} has not listed {word[:100]!r} for it")

    def _superlative(self, operation: str, variable: str, attribute: str) -> str:
        source, kind = self._set(variable)
        self._check_listed("get_attributes", source, attribute)
        return self._define(Expression(operation, attribute, (source,)), kind)

    def _define(self, expression: Expression, kind: str) -> str:
        if expression.size() > MAX_SIZE:  # each call can double it
            raise ValueError(f"its query would have over {MAX_SIZE} patterns")
        self.variables[name := f"#{len(self.variables)}"] = expression, kind
        what = "a number" if expression.operation == "count" else f"instances of {kind}"
        return f"variable {name}, which holds {what}"


def grade(submission: Submission, answers: list[str]) -> list[Verdict]:
    """`submit` has run the query. No other tool ends an episode, or gives a reward."""
    score, found, reason = 0.0, {"size": 0, "values": []}, "no variable was submitted"
    if submission.ending == "ended":
        score, found = submission.reward, json.loads(submission.outputs[-1])
        reason = f"the variable has {found['size']} values, and F1 is {score:.3g}"
    return [
        Verdict("f1", score, reason, {"answer": found["values"], "expected": answers[:20]}),
        Verdict("exact_match", score == 1, reason, weight=0),
        Verdict("not_empty", bool(found["size"]), reason, weight=0),
    ]
