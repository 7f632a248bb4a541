"""One run: read, check, score each family, and put the result together."""

import contextlib
import dataclasses
import datetime
import functools
import json
import math
import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from harness.errors import HarnessError, Skipped, UsageError
from harness.genbench import (
    containers,
    inputs,
    mlip,
    reference,
    report,
    scores,
    settings,
    stability,
)
from harness.genbench.analysis import Crystal, Row, analyse
from harness.genbench.distribution import distribution
from harness.genbench.diversity import diversity
from harness.genbench.matching import Pairs
from harness.genbench.pool import Pool, cores
from harness.genbench.settings import FAMILIES, METHODS, Settings, choose
from harness.messages import one_line, say
from harness.tasks import data


@dataclass(frozen=True)
class Request:
    """The arguments of `evaluate`."""

    cifs: str | Path | Sequence[Any] | None
    csv: str | Path | None
    families: Sequence[str] | None
    fingerprint_method: str | None
    config: str | Path | None
    name: str | None
    reference: str
    models: Sequence[str]
    relax: bool | None
    gpus: bool
    sandbox: str
    workers: int | None
    timeout: float
    out: str | Path | None
    progress: bool


def run(request: Request) -> Row:
    """The result's document, which is also saved if `request.out` is set."""
    with containers.Scratch() as scratch:
        return _run(request, scratch)


def _run(request: Request, scratch: containers.Scratch) -> Row:
    chosen, ignored = _settings(request)
    families = _families(request.families)
    source = choose("reference", request.reference, reference.REFERENCES)
    models = mlip.choose_models(request.models)
    found = _inputs(request, scratch)
    if request.out is not None:
        report.make_folder(Path(request.out))
    data.require("genbench")
    if ignored and request.progress:
        say(one_line(f"These settings have no effect: {', '.join(ignored)}."))
    pool = Pool(request.workers or cores(), request.timeout, request.progress)
    by_hash = "bawl" in chosen.fingerprint_method
    novelty = bool({"novelty", "sun"} & set(families))
    labelled = novelty or "uniqueness" in families or request.fingerprint_method is not None
    stand_in = source == "mp20" or not reference.bulk_path("index.sqlite", "auto")
    hashes = (by_hash and labelled) or (novelty and stand_in)
    with warnings.catch_warnings(action="ignore"):  # pymatgen's, about each odd element
        states = reference.table("lemat_icsd_oxi_state_mapping.json")
        crystals = analyse(found.inputs, states, chosen.thresholds, hashes, pool)
        valid = [crystal for crystal in crystals if crystal.row["valid"]]
        pairs = None if by_hash else Pairs(valid, chosen, pool)
        if labelled:
            scores.fingerprint(valid, chosen.fingerprint_method, pairs)
        machine = mlip.Machine(request.sandbox, request.gpus, pool.workers, request.progress)
        work = _Families(valid, chosen, source, pairs, models, machine, "stability" in families)
        results = {family: work.result(family) for family in families}
    rows = [crystal.row for crystal in crystals]
    document: Row = _plain(
        {
            "run_info": _run_info(request, chosen, ignored, families, rows),
            "validity_filtering": scores.filtering(rows),
            "results": {"validity": scores.validity(rows)} | results,
            "structures": rows,
            "passed_over": found.passed_over,
        }
    )
    if request.out is not None:
        path = report.save(document, Path(request.out))
        if request.progress:
            say(f"Wrote {path}, its .html report, and summary.csv beside it.")
    return document


@dataclass
class _Families:
    """Scores the valid structures. What several families need is worked out once."""

    crystals: list[Crystal]
    settings: Settings
    reference: str
    pairs: Pairs | None
    models: list[mlip.Model]
    machine: mlip.Machine
    wants_relaxation: bool

    def __post_init__(self) -> None:
        relax = self.settings.relax_structures and self.wants_relaxation
        relaxation = (self.settings.fmax, self.settings.steps) if relax else None
        self._predict = mlip.Predictor(self.crystals, self.machine, relaxation)

    def result(self, family: str) -> Row:
        """One family's trouble leaves the others to run."""
        if not self.crystals:
            return {"skipped": "No structure is valid."}
        try:
            return getattr(self, f"_{family}")()  # type: ignore[no-any-return]
        except Skipped as reason:
            return {"skipped": str(reason)}
        except Exception as error:
            return {"error": one_line(error if isinstance(error, HarnessError) else repr(error))}

    def _diversity(self) -> Row:
        return diversity(self.crystals)

    def _hhi(self) -> Row:
        return scores.hhi(self.crystals, self.settings)

    def _uniqueness(self) -> Row:
        return scores.uniqueness(self.crystals, self.settings.fingerprint_method)

    def _novelty(self) -> Row:
        return self._novel

    @functools.cached_property
    def _novel(self) -> Row:
        known = reference.known_crystals(self.reference)
        return scores.novelty(self.crystals, known, self.settings.fingerprint_method, self.pairs)

    def _distribution(self) -> Row:
        embeddings, notes = {}, []
        for model in (mlip.for_embeddings(one) for one in self.models if one.name != "sevennet"):
            try:
                found = self._predict(model).results
                embeddings[model.name] = [one["embedding"] for one in found if "embedding" in one]
                notes.append(f"{model.name} ran as {model.checkpoint_name}.")
            except HarnessError as error:
                notes.append(f"No Fréchet distance from {model.name}: {error}")
        caution = "Fréchet distances hold only for the checkpoints behind the reference statistics."
        absent = "The Fréchet distance needs MACE, ORB or UMA: `harness data fetch mlip-weights`."
        note = " ".join([*notes, caution] if embeddings else notes or [absent])
        return distribution(self.crystals, embeddings) | {"note": note}

    @functools.cached_property
    def _energies(self) -> Row:
        arguments = self.crystals, self.models, self._predict, self.settings, self.reference
        return stability.add_energies(*arguments)

    def _stability(self) -> Row:
        about = self._energies
        return stability.stability(self.crystals, list(about["models"]), self.settings) | about

    def _sun(self) -> Row:
        novel, about = self._novel, self._energies
        return (
            stability.sun(self.crystals, self.pairs, self.settings)
            | about
            | {"novelty_reference": novel["reference"]}
            | {"novelty_fingerprint_method": novel["fingerprint_method"]}
        )


def _settings(request: Request) -> tuple[Settings, list[str]]:
    chosen, ignored = settings.load(request.config or settings.DEFAULT_CONFIG)
    method = choose("fingerprint", request.fingerprint_method or chosen.fingerprint_method, METHODS)
    relax = chosen.relax_structures if request.relax is None else request.relax
    choose("sandbox", request.sandbox, ("auto", "docker", "embedded"))
    if not 0 < request.timeout < 1e6:
        raise UsageError(f"The timeout must be above 0 and below 1e6 s, not {request.timeout}.")
    if request.workers is not None and request.workers < 1:
        raise UsageError(f"There must be at least one worker, not {request.workers}.")
    return dataclasses.replace(chosen, fingerprint_method=method, relax_structures=relax), ignored


def _families(asked: Sequence[str] | None) -> list[str]:
    words = " ".join([asked] if isinstance(asked, str) else asked or FAMILIES)
    known = ("validity", *FAMILIES)
    names = dict.fromkeys(choose("family", word, known) for word in words.replace(",", " ").split())
    return [name for name in names if name != "validity"]


def _inputs(request: Request, scratch: containers.Scratch) -> inputs.Found:
    cifs = request.cifs
    if (cifs is None) == (request.csv is None):
        raise UsageError("Give either --cifs or --csv.")
    if cifs is None:
        return inputs.from_csv(Path(request.csv or ""), scratch)
    if isinstance(cifs, str | Path):
        return inputs.from_cifs(Path(cifs), scratch)
    found = []
    for index, item in enumerate(cifs):
        if isinstance(item, str | os.PathLike):
            found += inputs.Input(Path(item).name, Path(item)).separated()
        else:
            found.append(
                inputs.Input(f"structure_{index}", "", "it is no pymatgen structure or ASE atoms")
            )
            with contextlib.suppress(AttributeError, TypeError, ValueError):
                is_ase = hasattr(item, "pbc") and hasattr(item, "numbers")
                text = (
                    containers.text_of(item) if is_ase else json.dumps(item.as_dict(), default=str)
                )
                found[-1] = inputs.Input(f"structure_{index}", text)
    if not found:
        raise UsageError("The list of structures is empty.")
    return inputs.Found(found)


def _run_info(
    request: Request, chosen: Settings, ignored: list[str], families: list[str], rows: list[Row]
) -> Row:
    return {
        "format": report.FORMAT,
        "run_name": request.name or "run",
        "config_name": Path(request.config or settings.DEFAULT_CONFIG).stem,
        "timestamp": datetime.datetime.now().strftime("%Y%m%d_%H%M%S"),
        "n_inputs": len(rows),
        "n_structures": sum(row["status"] != "unreadable" for row in rows),
        "benchmark_families": ["validity", *families],
        "validity_mandatory": True,
        "fingerprint_method": chosen.fingerprint_method,
        "settings": dataclasses.asdict(chosen),
        "ignored_settings": ignored,
        "versions": {name: version(name) for name in ("mat-harness", "pymatgen", "spglib")},
    }


def _plain(value: Any) -> Any:
    """What strict JSON can hold: Python's own types, and null for a number that is not finite."""
    if isinstance(value, dict):
        return {key: _plain(one) for key, one in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(one) for one in value]
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    return value
