"""Run the MLIPs in their sandbox, and keep what they find so that no run repeats it."""

import contextlib
import hashlib
import importlib.resources
import json
import sqlite3
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pymatgen.core import Element

from harness.errors import HarnessError, SandboxError, Skipped, UsageError
from harness.genbench.analysis import Crystal, Row
from harness.genbench.pool import Progress
from harness.genbench.settings import choose
from harness.messages import one_line
from harness.paths import cache_dir
from harness.sandbox import backend
from harness.sandbox.base import Sandbox, Spec
from harness.sandbox.images import recipes
from harness.tasks import data

# The checkpoints behind LeMat-Bulk's hulls, by their names in the data folder.
CHECKPOINTS = {
    "orb": "orb-v3-conservative-inf-omat-20250404.ckpt",
    "mace": "mace-mp-0b3-medium.model",
    "uma": "uma-s-1.pt",
}
# Upstream's Fréchet statistics for MACE come from another checkpoint than its hull does.
MACE_FOR_EMBEDDINGS = "mace-mpa-0-medium.model"
STALL_SECONDS = 300.0
BATCH_ATOMS = {"cpu": 32, "cuda": 1024}
_CACHE_FORMAT = 1
_CODE = ("__init__.py", "batching.py", "models.py", "worker.py")
_FCC = [[0, 0.5, 0.5], [0.5, 0, 0.5], [0.5, 0.5, 0]]
# Elements in their ground states, near their PBE lattice constants, to test a hull's pairing.
_PROBES: dict[str, tuple[float, list[list[float]]]] = {
    "Al": (4.04, [[0, 0, 0]]),
    "Cu": (3.62, [[0, 0, 0]]),
    "Pd": (3.94, [[0, 0, 0]]),
    "Si": (5.46, [[0, 0, 0], [0.25, 0.25, 0.25]]),
}


@dataclass(frozen=True)
class Model:
    """An MLIP, and the weights to run it with."""

    name: str
    checkpoint: Path | None  # None for the weights in SevenNet's wheel

    @property
    def checkpoint_name(self) -> str:
        """What a result calls the weights."""
        return self.checkpoint.name if self.checkpoint else "7net-0"


class Machine(NamedTuple):
    """Where the models run, and whether their progress is shown."""

    sandbox: str
    gpu: bool
    cpus: int
    progress: bool


class Predictions(NamedTuple):
    """All that one model found in a run."""

    results: list[Row]  # for each structure: `energy` and more, or `error`
    probes: dict[str, float]  # eV per atom
    sha256: str | None  # the checkpoint's


def choose_models(asked: Sequence[str]) -> list[Model]:
    """By default, those whose checkpoints are in the data folder, or else SevenNet."""
    folder = data.folder("mlip-weights")
    here = [name for name, file in CHECKPOINTS.items() if (folder / file).is_file()]
    models: dict[str, Model] = {}
    for word in [asked] if isinstance(asked, str) else asked or here or ["sevennet"]:
        name, _, path = word.partition("=")
        name = choose("model", name, ("sevennet", *CHECKPOINTS))
        if name in models:
            raise UsageError(f"The model {name} is given twice.")
        if path and not Path(path).expanduser().is_file():
            raise UsageError(f"There is no checkpoint at {path}.")
        usual = folder / CHECKPOINTS[name] if name in CHECKPOINTS else None
        models[name] = Model(name, Path(path).expanduser() if path else usual)
    return list(models.values())


def for_embeddings(model: Model) -> Model:
    """The model as it is run for the Fréchet distance. A checkpoint of one's own stays."""
    if model.checkpoint_name != CHECKPOINTS["mace"]:
        return model
    return Model(model.name, data.folder("mlip-weights") / MACE_FOR_EMBEDDINGS)


class Predictor:
    """Each model runs once, for all the families that need it."""

    def __init__(
        self, crystals: Sequence[Crystal], machine: Machine, relaxation: tuple[float, int] | None
    ) -> None:
        self._crystals, self._machine, self._relaxation = crystals, machine, relaxation
        self._found: dict[Model, Predictions | HarnessError] = {}

    def __call__(self, model: Model) -> Predictions:
        """The model's predictions. A failure is kept too, and raised again on each call."""
        if model not in self._found:
            try:
                self._found[model] = self._predict(model)
            except HarnessError as error:
                self._found[model] = error
        if isinstance(found := self._found[model], HarnessError):
            raise found
        return found

    def _predict(self, model: Model) -> Predictions:
        cells = [
            [lattice.tolist(), [one.Z for one in species], positions.tolist()]
            for lattice, species, positions in (crystal.cell for crystal in self._crystals)
        ]
        cells += [
            [(a * np.array(_FCC)).tolist(), [Element(symbol).Z] * len(sites), sites]
            for symbol, (a, sites) in _PROBES.items()
        ]
        spec, digest = self._spec(model), _sha256(model)
        identity = model.name, digest, recipes.recipe(spec.image, spec.dockerfile).tag
        keys = [_key(identity, self._relaxation, cell) for cell in cells]
        with _cache() as cache:
            query = "SELECT result FROM results WHERE key = ?"
            found = {k: json.loads(row[0]) for k in keys for row in cache.execute(query, (k,))}
            todo = {key: cell for key, cell in zip(keys, cells, strict=True) if key not in found}
            progress = Progress(f"Running {model.name}", len(todo), self._machine.progress)
            for key, result in self._compute(model, spec, todo):
                found[key] = result
                if "error" not in result:
                    with cache:
                        cache.execute(
                            "REPLACE INTO results VALUES (?, ?)", (key, json.dumps(result))
                        )
                progress.advance()
        results, count = [found[key] for key in keys], len(self._crystals)
        probes = {
            symbol: result["energy"] / len(_PROBES[symbol][1])
            for symbol, result in zip(_PROBES, results[count:], strict=True)
            if "energy" in result
        }
        return Predictions(results[:count], probes, digest)

    def _spec(self, model: Model) -> Spec:
        layer = "uma" if model.name == "uma" else "cuda" if self._machine.gpu else None
        images = Path(str(importlib.resources.files("harness.images")))
        return Spec(
            image="mlip",
            dockerfile=images / "mlip-extras" / layer / "Dockerfile" if layer else None,
            gpu=self._machine.gpu,
            cpus=self._machine.cpus,
            memory_mb=8192,
            disk_mb=16384,
            processes=2048,  # threads count
        )

    def _compute(self, model: Model, spec: Spec, todo: dict[str, Any]) -> Iterator[tuple[str, Row]]:
        """After a crash or a stall it goes on one at a time, so that the next has one cause."""
        todo, alone = dict(todo), False
        device = "cuda" if spec.gpu else "cpu"
        while keys := list(todo):
            job: Row = {"model": model.name, "device": device, "relaxation": self._relaxation}
            job |= {
                "cells": list(todo.values()),
                "batch_atoms": 0 if alone else BATCH_ATOMS[device],
            }
            with contextlib.closing(start(self._machine.sandbox, spec, model)) as sandbox:
                for line in _run(sandbox, model, job):
                    if "index" in line:
                        del todo[key := keys[line.pop("index")]]
                        yield key, line
                    elif todo and alone:
                        del todo[key := next(iter(todo))]
                        yield key, line
            alone = True


def _sha256(model: Model) -> str | None:
    if not model.checkpoint:
        return None
    try:
        with open(model.checkpoint, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        fix = "run `harness data fetch mlip-weights`"
        fix = "get it from facebook/UMA, which is gated" if model.name == "uma" else fix
        raise Skipped(f"Cannot read {model.checkpoint} ({error.strerror}): {fix}.") from None


def _key(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


@contextlib.contextmanager
def _cache() -> Iterator[sqlite3.Connection]:
    path = cache_dir() / f"genbench-mlip-{_CACHE_FORMAT}.sqlite"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.closing(sqlite3.connect(path, timeout=60)) as cache:
            cache.execute("CREATE TABLE IF NOT EXISTS results (key TEXT PRIMARY KEY, result TEXT)")
            yield cache
    except (sqlite3.Error, OSError) as error:
        raise HarnessError(f"Cannot use the cache {path} ({error}). It may be deleted.") from None


def start(kind: str, spec: Spec, model: Model) -> Sandbox:
    """A sandbox with the package `inside`, and any checkpoint, in its working folder."""
    try:
        chosen = backend(kind)
    except SandboxError as error:
        raise Skipped(f"The models run in a sandbox. {error}") from None
    needs = chosen.prepare(spec, frozenset())
    sandbox = chosen.start(spec)
    try:
        if missing := sandbox.call("missing", needs=list(needs))[0]["missing"]:
            raise Skipped(
                f"The models need the mlip image, or {', '.join(missing)} here: start a Docker "
                "engine, and run `harness images build mlip`."
            )
        code = importlib.resources.files("harness.genbench.inside")
        for name in _CODE:
            sandbox.write(f"inside/{name}", code.joinpath(name).read_bytes())
        if model.checkpoint:  # some formats run code as they load, so never on the host
            sandbox.write("checkpoint", model.checkpoint.read_bytes())
    except BaseException:
        sandbox.close()
        raise
    return sandbox


def python(model: str) -> str:
    """Shell words for the interpreter of a model's environment."""
    return f"$(command -v /opt/{model}/bin/python || command -v python3)"


def _run(sandbox: Sandbox, model: Model, job: Row) -> Iterator[Row]:
    """The worker's results. The last has no index, and says what befell any that are left."""
    job = job | {"checkpoint": model.checkpoint and "./checkpoint"}
    sandbox.write("job.json", json.dumps(job).encode())
    sandbox.write("results.jsonl", b"")
    script = (
        f"(OMP_WAIT_POLICY=passive {python(model.name)} -m inside.worker >log 2>&1;"
        """ printf '\\n{"exit": %d}\\n' $? >>results.jsonl) >/dev/null 2>&1 &"""
    )
    sandbox.call("run", script=script, admin=False, seconds=30)
    offset, loaded = 0, False
    deadline = time.monotonic() + STALL_SECONDS
    while time.monotonic() < deadline:
        chunk = sandbox.call("read", path="results.jsonl", offset=offset, size=4 << 20)[1]
        if not (chunk := chunk[: chunk.rfind(b"\n") + 1]):
            time.sleep(0.2)
            continue
        offset, deadline = offset + len(chunk), time.monotonic() + STALL_SECONDS
        for line in (json.loads(one) for one in chunk.splitlines() if one.endswith(b"}")):
            if "exit" in line and not loaded:
                log = sandbox.read("log").decode(errors="replace").strip().splitlines()[-1:]
                raise HarnessError(
                    one_line(f"{model.checkpoint_name} did not load: {''.join(log)}")
                )
            if "exit" in line:
                yield {"error": f"the model's process ended with status {line['exit']}"}
                return
            loaded = True
            if line:
                yield line
    if not loaded:
        raise HarnessError(f"{model.checkpoint_name} did not load in {STALL_SECONDS:g} s.")
    yield {"error": f"one evaluation took over {STALL_SECONDS:g} s"}
