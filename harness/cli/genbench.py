"""`harness genbench`."""

import json
import os
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from harness.cli.app import Json, Sandbox, app
from harness.errors import UsageError

_FAMILIES = "Any of distribution, diversity, novelty, uniqueness, hhi, sun and stability"
_METHODS = "bawl, short-bawl, structure-matcher (the default) or pdd."
_MODELS = "sevennet, mace, orb or uma, or NAME=CHECKPOINT. Repeat it for an ensemble."


@app.command()
def genbench(
    more: Annotated[list[str] | None, Argument(hidden=True, metavar="")] = None,
    cifs: Annotated[
        Path | None, Option(help="A folder, an archive or a file of structures, or a list.")
    ] = None,
    csv: Annotated[Path | None, Option(help="A table with a column of structures.")] = None,
    families: Annotated[
        list[str] | None, Option(metavar="F...", help=f"{_FAMILIES}. Validity always runs.")
    ] = None,
    fingerprint_method: Annotated[str | None, Option(help=_METHODS)] = None,
    config: Annotated[str | None, Option(help="One of LeMat-GenBench's, or a YAML file.")] = None,
    name: Annotated[str | None, Option(help="The run's name, which its files start with.")] = None,
    out: Annotated[Path | None, Option(help="The folder for them; results_final if unset.")] = None,
    reference: Annotated[str, Option(help="lemat-bulk, mp20, or auto: the best here.")] = "auto",
    model: Annotated[list[str] | None, Option(help=_MODELS)] = None,
    relax: Annotated[bool | None, Option(help="Relax each structure, for the RMSE.")] = None,
    gpus: Annotated[bool, Option("--gpus", help="Run the models on a GPU.")] = False,
    sandbox: Sandbox = "auto",
    workers: Annotated[int | None, Option(min=1, max=1024, help="All cores if unset.")] = None,
    timeout: Annotated[float, Option(help="CPU seconds for one structure's checks.")] = 30,
    summary: Annotated[
        list[Path] | None, Option(metavar="PATH...", help="Only print a CSV of earlier runs.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Score generated crystals as LeMat-GenBench does."""
    if more and not (families or summary):
        raise UsageError(f"Unexpected {more[0]!r}: give the structures with --cifs or --csv.")
    if summary:
        from harness.genbench import report

        if cifs or csv or as_json:
            raise UsageError("--summary reads earlier runs, and takes no other option.")
        return print(report.summary([*summary, *map(Path, more or ())]), end="")
    from harness.genbench import evaluate

    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):  # the cores go to processes
        os.environ.setdefault(variable, "1")
    document = evaluate(
        cifs,
        csv=csv,
        families=families and [*families, *(more or ())],
        fingerprint_method=fingerprint_method,
        config=config,
        name=name,
        reference=reference,
        models=model or (),
        relax=relax,
        gpus=gpus,
        sandbox=sandbox,
        workers=workers,
        timeout=timeout,
        out=out or (None if as_json and not name else "results_final"),
        progress=True,
    )
    print(json.dumps(document, indent=1) if as_json else _text(document))
    unread = not document["results"]["validity"]["total_structures"]
    raise typer.Exit(unread or any("error" in one for one in document["results"].values()))


def _first(lines: list[str]) -> list[str]:
    return lines if len(lines) <= 10 else [*lines[:10], f"  and {len(lines) - 10} more"]


def _text(document: dict[str, Any]) -> str:
    from harness.genbench.report import HEADLINES, shown

    rows = document["structures"]
    lines = [f"{sum(row['valid'] for row in rows)} of {len(rows)} inputs are valid."]
    lines += _first(
        [
            f"  {row['source']} is {row['status']}: {row['reason']}"
            for row in rows
            if row["status"] in ("unreadable", "unchecked") or "contradict" in (row["reason"] or "")
        ]
    )
    reasons = Counter(document["passed_over"].values())
    firsts = {why: name for name, why in reversed(document["passed_over"].items())}
    lines += _first(
        [
            f"  {firsts[why]}{f' and {n - 1} more are' if n > 1 else ' is'} passed over: {why}"
            for why, n in reasons.items()
        ]
    )
    for family, scores in document["results"].items():
        lines.append(family)
        lines += [f"  {key:26}{shown(scores[key])}" for key in HEADLINES[family] if key in scores]
        for key in ("skipped", "error", "reference", "novelty_reference", "note"):
            lines += [f"  {key}: {scores[key]}"] if scores.get(key, "none") != "none" else []
    return "\n".join("".join(c if c.isprintable() else "?" for c in line) for line in lines)
