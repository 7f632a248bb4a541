"""The text protocol of AgentBench v0.2's KG tasks. Its rules are upstream's; the words are ours."""

import re
from typing import Any

from harness.episodes.base import Outcome

from ..dialogue import alternate
from ..history import Windowed

ROUNDS = 15
PARAMETERS = {
    "get_relations": ("variable",),
    "get_neighbors": ("variable", "relation"),
    "intersection": ("variable1", "variable2"),
    "get_attributes": ("variable",),
    "argmax": ("variable", "attribute"),
    "argmin": ("variable", "attribute"),
    "count": ("variable",),
}
_RULES = f"""You answer questions from Freebase by calling functions. A function that gives a set \
or a number stores it in a new variable: #0, then #1, and so on. You are told a variable's type, \
and never its members.

get_relations(x) lists the relations that lead from x, an entity or a variable.
get_neighbors(x, relation) follows a relation that get_relations(x) has listed.
intersection(a, b) keeps what two variables share. They must have the same type.
get_attributes(v) lists the numbers and dates that the members of a variable have.
argmax(v, attribute) keeps the member with the greatest value. Call get_attributes(v) first.
argmin(v, attribute) keeps the member with the least value. Call get_attributes(v) first.
count(v) counts the members of a variable.

Write a "Thought:" line, and then one "Action:" line with one call. When a variable holds the \
answer, write "Final Answer: #" and its number instead. You have {ROUNDS} replies."""
_EXAMPLE = [
    "I am ready.",
    "Question: which films did Agnès Varda both direct and edit?\nEntities: [Agnès Varda]",
    "Thought: I need the relations of this entity.\nAction: get_relations(Agnès Varda)",
    "Observation: [film.director.film, film.editor.film, people.person.nationality]",
    "Thought: First the films that she directed.\n"
    "Action: get_neighbors(Agnès Varda, film.director.film)",
    "Observation: variable #0, which holds instances of film.film",
    "Thought: Now those that she edited.\nAction: get_neighbors(Agnès Varda, film.editor.film)",
    "Observation: variable #1, which holds instances of film.film",
    "Thought: The answer is in both.\nAction: intersection(#0, #1)",
    "Observation: variable #2, which holds instances of film.film",
    "Thought: #2 holds the films that she directed and edited.\nFinal Answer: #2",
]
_CALL = re.compile(rf"\b({'|'.join(PARAMETERS)})\(")


class KgProtocol(Windowed):
    """A worked example, and then a call or the final answer in each reply."""

    rounds = ROUNDS

    def opening(self, prompt: str, info: dict[str, Any]) -> list[dict[str, Any]]:
        """The rules, the example, and the question without its paragraph on tools."""
        # The prompt's last paragraph is about the tools.
        return alternate([_RULES, *_EXAMPLE, prompt.rpartition("\n\n")[0]])

    def step(self, action: str) -> Outcome:
        """An observation that the model makes up is dropped, from the history too."""
        return super().step(action.partition("Observation:")[0].replace("\\_", "_"))

    def parse(self, reply: str) -> dict[str, Any] | str:
        """The reply's call or answer, or else what to tell the model."""
        return parse(reply)

    def observe(self, observation: str, info: dict[str, Any]) -> str:
        """The result, under upstream's label."""
        return f"Observation: {observation}"


def parse(reply: str) -> dict[str, Any] | str:
    """Arguments end at the first `)` and are split at commas, even inside an entity's name."""
    if found := re.search(r"(?:Find|Final) Answer: (#\d+)", reply):
        return {"tool": "submit", "args": {"answer": found[1]}}
    lines = (line for line in reply.split("\n") if line.startswith("Action") and ":" in line)
    if not (found := _CALL.search(line := next(lines, ""))):
        return 'That reply has no "Action:" line that calls one of the functions.'
    text, closed, _ = line[found.end() :].partition(")")
    names, values = PARAMETERS[found[1]], [value.strip() for value in text.split(",")]
    if not closed or len(names) != len(values):
        return f"The call must have the form {found[1]}({', '.join(names)})."
    return {"tool": found[1], "args": dict(zip(names, values, strict=True))}
