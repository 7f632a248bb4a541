"""Turn a function of `solvers/` into a solution, or with an edit into a wrong one."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from harness import Env
from harness.tasks.task import Solution

from ..tasks import solve

Edit = tuple[str, str]  # text of the solver, and what a mistaken one has in its place

_JSON = """import json
Path({filename!r}).write_text(json.dumps({call}, default=lambda value: value.tolist()))"""
_CSV = """rows = {call}
lines = [[{key!r}, *next(iter(rows.values()))], *([name, *rows[name].values()] for name in rows)]
Path({filename!r}).write_text("".join(",".join(map(str, line)) + "\\n" for line in lines))"""


@functools.cache
def _sources() -> dict[str, str]:
    """{a solver's name: its text, after its module's imports and constants}."""
    found = {}
    for path in sorted(Path(__file__).with_name("solvers").glob("*.py")):
        head, *functions = path.read_text("utf-8").split("\n\n\ndef ")
        for function in functions:
            found[function.partition("(")[0]] = f"{head}\n\n\ndef {function.rstrip()}"
    return found


@dataclass(frozen=True)
class Oracle:
    """A solver with the prompt's values. It saves `filename`: a table if that has a `key`."""

    name: str
    given: Mapping[str, Any]
    filename: str = ""
    key: str = ""
    edit: Edit | None = None

    def script(self) -> str:
        """The Python that it runs. ValueError if the edit does not fit the solver."""
        source = _sources()[self.name]
        if self.edit:
            if source.count(self.edit[0]) != 1:
                raise ValueError(f"The solver {self.name} must hold {self.edit[0]!r} once.")
            source = source.replace(*self.edit)
        call = f"{self.name}({', '.join(f'{k}={v!r}' for k, v in self.given.items())})"
        ending = _CSV if self.key else _JSON if self.filename else "{call}"
        return f"{source}\n\n\n{ending.format(call=call, filename=self.filename, key=self.key)}"

    def __call__(self, env: Env) -> None:
        """Play an episode."""
        solve(f"python3 - <<'END'\n{self.script()}\nEND", env)

    def mistaken(self, edits: Mapping[str, Edit]) -> dict[str, Solution]:
        """A wrong solution for each edit."""
        return {name: replace(self, edit=edit) for name, edit in edits.items()}
