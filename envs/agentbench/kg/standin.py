"""A small graph for one question, for those who have no Freebase.

It is built backwards from the answers, along the question's gold calls. Spare nodes make every one
of those calls necessary, and decoys from the same part of the real schema hide the path.
"""

import itertools
import random
from collections.abc import Iterator, Sequence
from typing import Any

from . import ontology
from .inside.queries import NAMESPACE, Expression

Triple = tuple[str, str, str | int]
Call = list[str]  # a tool's name, then its arguments
_DECOYS = (8, 4, 2)  # relations of a node on the path, one hop from it, and two


def build(question: dict[str, Any], seed: int) -> dict[str, Any]:
    """The graph in Turtle, and the vocabulary that it uses."""

    def term(one: str | int) -> str:
        return str(one) if isinstance(one, int) else f"<{NAMESPACE}{one}>"

    triples = _Builder(question, seed).triples
    return {
        "turtle": "".join(f"{term(s)} {term(p)} {term(o)} .\n" for s, p, o in triples),
        "vocabulary": ontology.load().vocabulary(relation for _, relation, _ in triples),
    }


def expression_of(calls: list[Call]) -> Expression:
    """The last variable that these calls make."""
    made: list[Expression] = []

    def resolve(text: str) -> Expression:
        return made[int(text[1:])] if text.startswith("#") else Expression("entity", text)

    for operation, *arguments in calls:
        if operation in ("intersection", "count"):
            made.append(Expression(operation, "", tuple(map(resolve, arguments))))
        elif operation not in ("get_relations", "get_attributes"):
            made.append(Expression(operation, arguments[1], (resolve(arguments[0]),)))
    return made[-1]


class _Builder:
    def __init__(self, question: dict[str, Any], seed: int) -> None:
        self.schema, self.random = ontology.load(), random.Random(seed)
        self.triples: list[Triple] = []
        self._gold = {call[-1] for call in question["calls"]}
        # A relation of the path names a subject, for the types that have none of their own.
        self._subjects = sorted(
            {name.partition(".")[0] for name in self._gold} & self.schema.of_subject.keys()
        )
        self._numbers = itertools.count()
        self._pools: dict[str, list[str]] = {}
        goal, members = expression_of(question["calls"]), question["answers"]
        self._avoid = int(members[0]) if goal.operation == "count" else 0
        if goal.operation == "count":
            goal, members = goal.parts[0], self._nodes(self._avoid)
        self._fill(goal, members)
        for entity in sorted(set(question["entities"].values()) - goal.left_out()):
            self._decorate([entity], "", 0)

    def _nodes(self, number: int | None = None) -> list[str]:
        if number is None:  # counting a wrong set must not give the right number
            number = self.random.choice([n for n in range(2, 6) if n != self._avoid])
        return [f"m.invented_{next(self._numbers)}" for _ in range(number)]

    def _fill(self, expression: Expression, members: list[str]) -> list[str]:
        """Make it come to `members`. Returns nodes that leaving out one of its calls would add."""
        if expression.operation == "intersection":
            spare = []
            for part in expression.parts:
                extra = self._nodes() + self._nodes(2 * len(members))
                spare += extra + self._fill(part, members + extra)
            return spare
        if expression.operation == "get_neighbors":
            return self._hop(expression, members)
        losers, sign = self._nodes(), 1 if expression.operation == "argmax" else -1
        spare = self._fill(expression.parts[0], members + losers)
        for nodes, low, high in ((members, 0, 0), (losers, -900, -1), (spare, 1, 900)):
            for node in nodes:
                value = 1000 + sign * self.random.randint(low, high)
                self.triples.append((node, expression.name, value))
        return losers + spare

    def _hop(self, expression: Expression, members: list[str]) -> list[str]:
        relation, source = expression.name, expression.parts[0]
        if source.operation == "entity":
            sources, strays = [source.name], []
        else:
            strays = self._fill(source, sources := self._nodes())
        spare = self._nodes(len(strays))
        pairs = (*zip(itertools.cycle(sources), members), *zip(strays, spare, strict=True))
        self.triples += [(start, relation, end) for start, end in pairs]
        self._decorate(sources, relation.rpartition(".")[0], 0, self._rivals(relation))
        self._decorate(members, self.schema.ranges.get(relation, ""), 0)
        return spare

    def _rivals(self, relation: str) -> list[str]:
        """Up to two of its subject that lead to the same type, which then gives nothing away."""
        ranges, related = self.schema.ranges, self._about(relation)
        same = [name for name in related if ranges[name] == ranges.get(relation)]
        return self.random.sample(same, min(2, len(same)))

    def _about(self, name: str) -> list[str]:
        related = self.schema.of_subject.get(name.partition(".")[0], ())
        return [one for one in related if one not in self._gold]

    def _nearest_first(self, kind: str) -> Iterator[list[str]]:
        """The relations of a type, then of its subject's other types, then of the question's."""
        yield self.schema.of_type.get(kind, [])
        for subject in (kind, *self._subjects, "people"):  # the last always has enough
            yield self._about(subject)

    def _decorate(self, nodes: list[str], kind: str, depth: int, first: Sequence[str] = ()) -> None:
        names = list(first)
        for group in self._nearest_first(kind):
            unused = [name for name in group if name not in self._gold and name not in names]
            names += self.random.sample(unused, min(len(unused), _DECOYS[depth] - len(names)))
            if len(names) == _DECOYS[depth]:
                break
        for name in names:
            if name in self.schema.attributes:
                # All tie, so that a wrong superlative cannot pick the answer by chance.
                self.triples += [(node, name, 1) for node in nodes]
            else:
                ends = self._pool(self.schema.ranges[name], depth + 1)
                self.triples += [(node, name, end) for node in nodes[:6] for end in ends]

    def _pool(self, kind: str, depth: int) -> list[str]:
        if kind not in self._pools:
            self._pools[kind] = self._nodes()
            if depth < len(_DECOYS):
                self._decorate(self._pools[kind], kind, depth)
        return self._pools[kind]
