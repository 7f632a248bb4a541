"""LeMat-GenBench's scores for generated crystals. See docs/environments/genbench.md."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

__all__ = ["evaluate"]


def evaluate(
    cifs: str | Path | Sequence[Any] | None = None,
    *,
    csv: str | Path | None = None,
    families: Sequence[str] | None = None,
    fingerprint_method: str | None = None,
    config: str | Path | None = None,
    name: str | None = None,
    reference: str = "auto",
    models: Sequence[str] = (),
    relax: bool | None = None,
    gpus: bool = False,
    sandbox: str = "auto",
    workers: int | None = None,
    timeout: float = 30,
    out: str | Path | None = None,
    progress: bool = False,
) -> dict[str, Any]:
    """Score structures, and return the document that `harness genbench --json` prints.

    The arguments are that command's options. `cifs` may also be a list of paths, pymatgen
    structures and ASE atoms. Files are written only if `out` names a folder.
    """
    arguments = dict(locals())
    from harness.genbench.run import Request, run

    return run(Request(**arguments))
