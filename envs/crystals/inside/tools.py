"""The tools and the grader of the discovery tasks."""

import contextlib
import json
import re
from typing import Any

from harness import Submission, Toolkit, Verdict, tool
from harness.errors import SandboxError, Undecided

from ...common.inside import texts
from ...common.inside.errors import Unclear
from . import likeness
from .rules import Rules

Given = str | dict[str, Any]
MAX_ITEMS = 50


class _OutOfCalls(Exception):
    pass


class DiscoveryTools(Toolkit):
    """The tools, with the model calls that are left and the structures kept so far."""

    def __init__(self, secret: Any, seed: int) -> None:
        self.wanted, self.calls_left = Rules(**secret), secret["calls"]
        self.kept: dict[str, str] = {}  # {id: text}

    def read(self, given: Any) -> Any:
        """The structure that an id, a text or a JSON value gives. Else a ValueError."""
        from . import judging

        text = given.strip() if isinstance(given, str) else json.dumps(given)
        if re.fullmatch(r"s\d+", text) and text not in self.kept:
            raise ValueError(f"there is no structure {text[:20]}")
        return judging.read(self.kept.get(text, given if isinstance(given, str) else text))

    def _for_model(self, given: Given) -> Any:
        from . import judging

        structure = self.read(given)
        if problem := judging.foreign(structure, self.wanted):
            raise ValueError(problem)
        if not self.calls_left:
            raise ValueError("no model calls are left")
        return judging.atoms_of(structure)

    def _report(self, atoms: Any, found: Any = None) -> dict[str, Any]:
        from . import judging

        text = json.dumps(judging.write(atoms))
        structure = judging.read(text)
        facts = judging.screen(structure, self.wanted)
        if found:
            energy = judging.weigh(structure, found)
            facts |= energy | {"problem": facts["problem"] or energy["problem"]}
        self.kept[name := f"s{len(self.kept) + 1}"] = text
        return {"id": name} | facts | {"calls_left": self.calls_left}

    @tool
    def known(self, elements: list[str]) -> list[str]:
        """List the known formulas made of these elements. Costs no calls.

        A crystal may also be too like a known one of other elements, which `check` tells.

        Args:
            elements: Symbols, such as ["Na", "Cl"].
        """
        from harness.genbench.inside.chemistry import counts_of

        from . import judging

        formulas = judging.known_formulas(self.wanted.allowed)
        return sorted(one for one in formulas if counts_of(one).keys() <= set(elements))

    @tool
    def check(self, structure: Given) -> dict[str, Any]:
        """Test a structure against every rule but those on energy and forces. Costs no calls.

        Args:
            structure: An id, the text of a CIF or POSCAR, or the JSON form in the task.
        """
        from . import judging

        given = self.read(structure)
        if problem := judging.foreign(given, self.wanted):
            raise ValueError(problem)
        return self._report(judging.atoms_of(given))

    @tool
    def evaluate(self, structure: Given) -> dict[str, Any]:
        """Test a structure, as it is, against every rule that needs no relaxation. Costs one call.

        Args:
            structure: An id, the text of a CIF or POSCAR, or the JSON form in the task.
        """
        from . import judging

        atoms = self._for_model(structure)
        self.calls_left -= 1
        return self._report(atoms, judging.evaluate(atoms))

    @tool
    def relax(self, structure: Given, max_calls: int = 25) -> dict[str, Any]:
        """Relax the positions and the cell, then test the result against every rule.

        Args:
            structure: An id, the text of a CIF or POSCAR, or the JSON form in the task.
            max_calls: The most calls to spend, from 1 to 100. It stops sooner if it converges.
        """
        from harness.genbench.inside import batching

        from . import judging

        if not 1 <= max_calls <= 100:
            raise ValueError("max_calls must be from 1 to 100")
        start, seen = self._for_model(structure), list[tuple[Any, Any]]()

        def ask(atoms: Any) -> Any:
            if len(seen) == max_calls or not self.calls_left:
                raise _OutOfCalls
            self.calls_left -= 1
            seen.append((atoms.copy(), found := judging.evaluate(atoms)))
            return found

        with contextlib.suppress(_OutOfCalls):
            batching.relax(start, ask, 0.05, max_calls)
        report = self._report(*min(seen, key=lambda one: one[1].energy))
        return report | {"structure": json.loads(self.kept[report["id"]])}


def _items(answer: str | None) -> list[Any]:
    """A JSON list; or one structure; or ids. Each may stand in a code fence or in prose."""
    text = (block := texts.block_in(answer or "")).strip()
    with contextlib.suppress(ValueError, RecursionError):
        items = json.loads(text)
        return items if isinstance(items, list) else [items]
    if re.fullmatch(r"(?:\W++|s\d++)*+", text):
        return re.findall(r"s\d+", text)
    with contextlib.suppress(Unclear):
        items = texts.document_in(answer, list, dict)
        if items and all(isinstance(one, str | dict) for one in items):
            return items if isinstance(items, list) else [items]
    if not re.search(r"_cell_length|\d\s+-?\d\S*\s+-?\d", text):  # no structure's text
        return list(dict.fromkeys(re.findall(r"\bs\d+\b", texts.ending(text)))) or [block]
    return [block]


def _assess(kit: DiscoveryTools, item: Any, earned: list[likeness.Shares]) -> dict[str, Any]:
    """From the cell, the elements and the positions alone: not even the tools are believed.

    A crystal that passes is added to `earned`.
    """
    from . import judging

    try:
        structure = kit.read(item)
    except (ValueError, RecursionError) as error:
        return {"problem": str(error)}
    try:
        facts = judging.screen(structure, kit.wanted)
    except SandboxError:
        raise
    except Exception as error:  # screening has a verdict for every flaw that we know of
        raise Undecided(f"Screening a crystal failed: {error!r}") from None
    if facts["problem"]:
        return facts
    shares = likeness.shares(judging.counts_of(structure))
    if any(likeness.alike(shares, one) for one in earned):
        return facts | {"problem": "it is an earlier crystal, but for like elements or a few atoms"}
    try:
        facts |= judging.weigh(structure, judging.evaluate(judging.atoms_of(structure)))
        problem = facts["problem"] or judging.strained(structure, kit.wanted)
    except judging.Unevaluable as error:
        problem = str(error)
    if not problem:
        earned.append(shares)
    return facts | {"problem": problem}


def grade(submission: Submission, reference: Any) -> list[Verdict]:
    """A verdict for each crystal that is wanted or given, whichever are more."""
    kit, items = submission.toolkit(DiscoveryTools), _items(submission.answer)
    if len(items) > MAX_ITEMS:
        return [Verdict("crystals", False, f"there are over {MAX_ITEMS}")]
    verdicts, earned = [], list[likeness.Shares]()
    for index in range(max(len(items), kit.wanted.count)):
        facts = _assess(kit, items[index], earned) if index < len(items) else {}
        problem = facts.pop("problem", "it is missing")
        reason = problem or "it is new and metastable"
        verdicts.append(Verdict(f"crystal {index + 1}", not problem, reason, facts))
    return verdicts
