"""What a variable stands for, and its query in standard SPARQL 1.1."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

NAMESPACE = "http://rdf.freebase.com/ns/"


@dataclass(frozen=True)
class Expression:
    """`name` goes into queries, so it is a checked id or a word of the vocabulary."""

    operation: str  # entity, or the tool that made it
    name: str = ""  # the entity, relation or attribute
    parts: tuple["Expression", ...] = ()
    may_answer: bool = False  # of an entity; upstream's queries leave out those that they name

    def size(self) -> int:
        """About how many patterns its query has. A superlative names its part twice."""
        times = 2 if self.operation in ("argmax", "argmin") else 1
        return 1 + times * sum(part.size() for part in self.parts)

    def left_out(self) -> set[str]:
        """The entities within it that may not be among its answers."""
        if self.operation == "entity":
            return set() if self.may_answer else {self.name}
        return {name for part in self.parts for name in part.left_out()}


def values(expression: Expression) -> str:
    """The query for the expression's members, or for their number if it is a count."""
    if expression.operation == "count":
        return f"SELECT (COUNT(DISTINCT ?x) AS ?n) WHERE {{ {_members(expression.parts[0])} }}"
    return f"SELECT DISTINCT ?x WHERE {{ {_members(expression)} }}"


def outgoing(expression: Expression) -> str:
    """The query for the relations that start from the expression's members."""
    if expression.operation == "entity":
        return f"SELECT DISTINCT ?r WHERE {{ {_iri(expression.name)} ?r ?o }}"
    return f"SELECT DISTINCT ?r WHERE {{ {{ {values(expression)} }} ?x ?r ?o }}"


def any_fact(entities: list[str]) -> str:
    """A query that has a result if the graph knows any of these entities."""
    choices = " UNION ".join(f"{{ {_iri(name)} ?r ?o }}" for name in entities)
    return f"SELECT ?r WHERE {{ {choices} }} LIMIT 1"


def _iri(name: str) -> str:
    return f"<{NAMESPACE}{name}>"


def _members(expression: Expression) -> str:
    fresh = (f"?v{number}" for number in itertools.count())
    return f"{_pattern(expression, '?x', fresh)} {_filters(expression, '?x')}"


def _filters(expression: Expression, x: str) -> str:
    """Upstream's: no text in another language, and no entity that it starts from."""
    others = "".join(f" FILTER({x} != {_iri(name)})" for name in sorted(expression.left_out()))
    return f"FILTER(!isLiteral({x}) || lang({x}) = '' || langMatches(lang({x}), 'en')){others}"


def _pattern(expression: Expression, x: str, fresh: Iterator[str]) -> str:
    """Each hop is a DISTINCT subquery, or the rows would multiply with the paths to a node."""
    if expression.operation == "intersection":
        return " ".join(_pattern(part, x, fresh) for part in expression.parts)
    part, edge, y = expression.parts[0], _iri(expression.name), next(fresh)
    if expression.operation != "get_neighbors":  # ties all stay, as in upstream's query
        z, order = next(fresh), "DESC" if expression.operation == "argmax" else "ASC"
        rivals = f"{_pattern(part, z, fresh)} {z} {edge} {y} . {_filters(part, z)}"
        best = f"{{ SELECT {y} WHERE {{ {rivals} }} ORDER BY {order}({y}) LIMIT 1 }}"
        body = f"{best} {_pattern(part, x, fresh)} {x} {edge} {y} ."
    elif part.operation == "entity":
        body = f"{_iri(part.name)} {edge} {x} ."
    else:
        body = f"{_pattern(part, y, fresh)} {y} {edge} {x} ."
    return f"{{ SELECT DISTINCT {x} WHERE {{ {body} }} }}"
