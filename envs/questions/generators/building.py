"""Questions that ask for several structures, and give credit for each."""

from collections.abc import Mapping
from typing import Any

from harness import Contract, Task

from .common import check, checked
from .oracles import Edit, Oracle

_MATCH = {"target_name": "POSCAR", "ltol": 0.001, "angle_tol": 0.1}
_FORM = (
    " Use the POSCAR format, with the cell right to 0.1% and the atoms to 0.02 Å. Each file earns "
    "an equal share of the score."
)


def structures(
    name: str,
    prompt: str,
    *,
    given: Mapping[str, Any],
    files: Mapping[str, str],
    targets: Mapping[str, str],
    mistakes: Mapping[str, Edit],
) -> Task:
    """`given` fills the prompt, and goes to the solver `name`. `targets` are the right POSCARs."""
    oracle = Oracle(name, given)
    return checked(
        name,
        "structure_construction",
        prompt.format(**given) + _FORM,
        checks={
            path: check("struct_file_matches", {"filename": path, "target": target, **_MATCH})
            for path, target in targets.items()
        },
        solution=oracle,
        wrong=oracle.mistaken(mistakes),
        files=files,
        contract=Contract(unchanged=list(files)),  # no files, or a missing one would void the rest
    )
