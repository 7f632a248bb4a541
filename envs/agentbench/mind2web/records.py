"""Mind2Web's records and ranks, flattened into steps."""

import collections
import pickle
import random
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from .inside import page

Record = dict[str, Any]
Ranks = Mapping[str, Mapping[str, int]]

FORMAT = 1  # part of the cached file's name
TOP = 10


def steps(record: Record, ranks: Ranks | None) -> Iterator[Record]:
    """Without ranks, the candidates are the right elements and seeded wrong ones."""
    for place, action in enumerate(record["actions"]):
        name = f"{record['annotation_id']}_{action['action_uid']}"
        present = {node.get(page.ID) for node in page.parse(action["cleaned_html"]).iter()}
        right, wrong = (
            [one[page.ID] for one in action[side] if one[page.ID] in present]
            for side in ("pos_candidates", "neg_candidates")
        )
        if ranks is None:
            random.Random(name).shuffle(wrong)
            right, wrong = right[:TOP], wrong[: max(0, TOP - len(right))]
        elif (right or wrong) and not ranks.get(name, {}).keys() >= {*right, *wrong}:
            raise ValueError(f"the ranks lack candidates of the step {name}")
        else:
            right, wrong = (
                [one for one in ids if ranks[name][one] < TOP] for ids in (right, wrong)
            )
        candidates, operation = sorted({*right, *wrong}), action["operation"]
        value = "" if operation["op"] == "CLICK" else operation["value"].partition("\n")[0]
        yield {
            "task": record["confirmed_task"],
            "previous": record["action_reprs"][:place][-5:],
            "html": action["cleaned_html"],
            "candidates": candidates,
            "elements": right if len(candidates) > 1 else [],  # upstream asks only from two on
            "operation": f"{operation['op']} {value}".strip(),
        }


class _NumpyType:
    def __init__(self, code: str, *flags: object) -> None:
        self.code = code

    def __setstate__(self, state: object) -> None:
        pass


def _numpy_number(kind: _NumpyType, data: bytes) -> int:
    """Ranks are whole numbers. The scores beside them are never used."""
    return int.from_bytes(data, "little") if kind.code[0] in "iu" else 0


class _DataOnly(pickle.Unpickler):
    """A pickle can run any code. This one builds only dictionaries and numbers."""

    def find_class(self, module: str, name: str) -> Any:
        allowed = {
            "builtins.dict": dict,
            "collections.defaultdict": collections.defaultdict,
            "collections.OrderedDict": collections.OrderedDict,
            "numpy.dtype": _NumpyType,
            "numpy.core.multiarray.scalar": _numpy_number,
            "numpy._core.multiarray.scalar": _numpy_number,
        }
        if f"{module}.{name}" not in allowed:
            raise ValueError(f"it asks for {module}.{name}, and only plain data is loaded")
        return allowed[f"{module}.{name}"]


def read_ranks(path: Path) -> Ranks:
    """The candidates' ranks, from a pickle that may hold only data. Else a ValueError."""
    with open(path, "rb") as file:
        try:
            return dict(_DataOnly(file).load()["ranks"])
        except (pickle.UnpicklingError, EOFError) as error:
            raise ValueError(f"it is cut short or is no pickle ({error})") from None
