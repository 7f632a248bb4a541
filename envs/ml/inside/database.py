"""The entries that an agent may have. No hidden label is among them, so none can leak."""

import csv
from typing import Any

from harness import Toolkit, tool

from .chemistry import ELEMENTS, system_of


class Database(Toolkit):
    """The search tool, which counts the entries that it has served."""

    def __init__(self, secret: Any, seed: int) -> None:
        self.columns: list[str] = secret["columns"]
        self.text: str = secret["entries"]  # CSV; one string is quick to snapshot
        self.allowance: int | None = secret["allowance"]
        self.served: set[int] = set()
        self.calls = 0

    @tool
    def search(
        self,
        save_as: str,
        any_of: list[str] | None = None,
        none_of: list[str] | None = None,
        limit: int | None = None,
        skip: int = 0,
    ) -> dict[str, Any]:
        """Find database entries by their elements, and write them to a CSV file.

        An entry is one crystal: its formula, and e_form, its formation energy per atom. Entries
        of one composition are polymorphs. They come in a shuffled order that does not change.

        Args:
            save_as: The file to write.
            any_of: Symbols, of which an entry must have at least one. By default any entry does.
            none_of: Symbols that it must not have.
            limit: The most entries to write. With 0 you learn only how many match.
            skip: How many matches to pass over first.
        """
        self.calls += 1
        wanted, barred = set(any_of or ELEMENTS), set(none_of or ())
        if unknown := (wanted | barred) - ELEMENTS.keys():
            raise ValueError(f"{min(unknown)[:20]!r} is not an element's symbol")
        if min(skip, limit or 0) < 0:
            raise ValueError("limit and skip cannot be negative")
        rows = list(csv.reader(self.text.splitlines()))
        systems = (set(system_of(row[0]).split("-")) for row in rows)
        matches = [n for n, one in enumerate(systems) if one & wanted and not one & barred]
        chosen = matches[skip:][:limit]
        left = None if self.allowance is None else self.allowance - len(self.served)
        if left is not None and (new := len(set(chosen) - self.served)) > left:
            raise ValueError(f"that is {new} new entries, and you may have {left}: set a limit")
        with open(save_as, "w", newline="") as file:
            # Charged before the first row is written, in case the last one cannot be.
            if self.allowance is not None:
                self.served.update(chosen)
            csv.writer(file, lineterminator="\n").writerows(
                [self.columns, *(rows[n] for n in chosen)]
            )
        report = {"matches": len(matches), "written": len(chosen), "columns": self.columns}
        if self.allowance is not None:
            report["entries_left"] = self.allowance - len(self.served)
        return report
