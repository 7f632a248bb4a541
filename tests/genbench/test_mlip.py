"""Stability and SUN in the mlip image: trained SevenNet, and small untrained MACE and ORB."""

import contextlib
import json
import sqlite3

import numpy as np
import pytest
from ase.build import bulk
from ase.calculators.emt import EMT
from ase.filters import FrechetCellFilter
from ase.optimize import BFGSLineSearch
from pymatgen.core import Structure

from harness.genbench import evaluate, mlip
from harness.genbench.inside import batching, models
from harness.genbench.inside.hull import Hull
from harness.sandbox.base import Spec
from harness.tasks import data
from support.crystal_helpers import cesium_chloride, column, rock_salt, tables  # noqa: F401
from support.needs import available
from support.paths import TESTS

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture
def run(tables, tmp_path, monkeypatch):  # noqa: F811
    available("docker")
    (tmp_path / "data").mkdir()
    (tmp_path / "data/genbench").symlink_to(tables.parent)
    monkeypatch.setenv("HARNESS_DATA", str(tmp_path / "data"))
    monkeypatch.setattr(mlip, "cache_dir", lambda: tmp_path)
    monkeypatch.setattr(mlip, "STALL_SECONDS", 1200)
    return lambda structures, **options: evaluate(
        structures, sandbox="docker", workers=1, **options
    )


def mixed(first, second, other, a):
    structure = rock_salt(first, other, a) * (2, 1, 1)
    return structure.replace(0, second)


def test_stability_and_sun_with_sevennet(run, tmp_path):
    new = mixed("K", "Rb", "I", 7.32)
    forged = Structure.from_sites(cesium_chloride("Na", "Cl", 4.2), properties={"e_above_hull": -1})
    structures = [
        rock_salt(),
        new,
        new * (1, 2, 1),
        forged,
        cesium_chloride("Cf", "Al", 3.7),
        rock_salt(a=3),
    ]
    options = {"families": ["stability", "sun"], "relax": True, "config": tmp_path / "short.yaml"}
    options["config"].write_text("preprocessor_config: {relaxation_config: {steps: 3}}")
    document = run(structures, **options)
    stability, sun = document["results"]["stability"], document["results"]["sun"]
    salt, first, supercell, stretched, unknown, invalid = column(document, "e_above_hull")
    assert abs(salt) < 0.02 and abs(first) < 0.02 and supercell == pytest.approx(first, abs=1e-4)
    assert stretched > 0.3 and unknown is invalid is None
    assert "do not know" in document["structures"][4]["mlip_error"]
    assert (stability["metastable_ratio"], stability["failed_count"]) == (3 / 5, 1)
    assert [bool(one) for one in column(document, "sun")] == [
        False,
        True,
        False,
        False,
        False,
        False,
    ]
    assert sun["combined_sun_msun_rate"] == sun["metasun_rate"] == 1 / 5
    assert stability["pairing"] == sun["pairing"] == "approximate" and "MP-20" in sun["reference"]
    assert column(document, "formation_energy")[0] == pytest.approx(-1.8, abs=0.1)
    relaxed = document["structures"][3]["models"]["sevennet"]
    assert relaxed["relaxed_energy"] < relaxed["energy"] - 0.2 and relaxed["relaxation_rmse"] > 0.1


@pytest.fixture(scope="module")
def checkpoints(tmp_path_factory):
    """{model: (a checkpoint that its library made, how our batches compare with its calculator)}"""
    available("docker")
    folder, made = tmp_path_factory.mktemp("checkpoints"), {}
    spec = Spec(image="mlip", memory_mb=4096)
    with contextlib.closing(mlip.start("docker", spec, mlip.Model("sevennet", None))) as sandbox:
        sandbox.write("make.py", (TESTS / "support/small_checkpoints.py").read_bytes())
        for name in ("mace", "orb", "sevennet"):
            script = f"{mlip.python(name)} make.py {name}"
            reply = sandbox.call("run", script=script, admin=False, seconds=1200)[0]
            assert reply["exit_code"] == 0, reply["output"]
            (folder / name).write_bytes(sandbox.read("small"))
            made[name] = folder / name, json.loads(reply["output"].splitlines()[-1])
    return made


@pytest.mark.parametrize("name", ["mace", "orb", "sevennet"])
def test_a_batch_gives_what_the_librarys_own_calculator_does(checkpoints, name):
    assert checkpoints[name][1]["error"] < 2e-3


def test_an_ensemble_labels_or_refuses_each_pairing(run, checkpoints, tables, monkeypatch):  # noqa: F811
    (home := data.folder("genbench")).unlink()
    (home / "reference").mkdir(parents=True)
    for file in tables.iterdir():
        if not file.name.startswith("mace_"):
            (home / "reference" / file.name).symlink_to(file)
    features = checkpoints["mace"][1]["features"]
    np.save(home / "reference/mace_mu.npy", np.ones(features))
    np.save(home / "reference/mace_sigma.npy", np.eye(features))
    chosen = ["sevennet", "uma", *(f"{name}={checkpoints[name][0]}" for name in ("mace", "orb"))]
    structures = [rock_salt(), cesium_chloride("Al", "Pd", 3.08), rock_salt("K", "Br", 6.6)]
    # The test above runs SevenNet. Here its energies are put on the hull, which spares a load.
    hull, predict = Hull(tables / "mp20_mlip_hull.csv.gz", "mace_energy"), mlip.Predictor._predict
    on_hull = [
        {"energy": len(s) * hull.energy(s.composition.get_el_amt_dict())} for s in structures
    ]
    monkeypatch.setattr(
        mlip.Predictor,
        "_predict",
        lambda self, model: (
            predict(self, model) if model.checkpoint else mlip.Predictions(on_hull, {}, None)
        ),
    )
    document = run(structures, families=["stability", "distribution"], models=chosen)
    stability, distribution = document["results"]["stability"], document["results"]["distribution"]
    pairings = {name: about["pairing"] for name, about in stability["models"].items()}
    assert pairings == {"sevennet": "approximate", "mace": "unverified"}
    assert "orb does not belong with its hull" in stability["note"] and "gated" in stability["note"]
    row = document["structures"][0]
    each = [one["e_above_hull"] for one in row["models"].values()]
    assert (row["e_above_hull"], row["e_above_hull_std"]) == pytest.approx(
        (np.mean(each), np.std(each))
    )
    lone = document["structures"][2]  # the small MACE lacks its elements
    assert lone["e_above_hull"] is None and lone["models"]["sevennet"]["e_above_hull"] < 0.1
    frechet = distribution["details"]["FrechetDistance"]
    assert (
        distribution["FrechetDistance"] == frechet["mace"] > 0 and "16 features" in frechet["orb"]
    )


def test_a_file_that_is_no_checkpoint_is_an_error_of_that_family_alone(run, tmp_path):
    (tmp_path / "notes.txt").write_text("not a model")
    results = run(
        [rock_salt()], families=["stability", "hhi"], models=[f"orb={tmp_path}/notes.txt"]
    )["results"]
    assert (
        "notes.txt did not load" in results["stability"]["error"]
        and results["hhi"]["hhi_combined_mean"]
    )


def test_a_structure_that_kills_the_model_fails_alone_and_the_rest_resume(
    run, tmp_path, monkeypatch
):
    """In the real sandbox and worker, with ASE's EMT for a model that dies on gold."""
    stand_in = """
import os
from ase.calculators.emt import EMT
def load(*_):
    def potential(batch):
        if any("Au" in atoms.symbols for atoms in batch):
            os._exit(9)
        return [Prediction(EMT().get_potential_energy(one), one.positions, None) for one in batch]
    return potential
"""
    start = mlip.start

    def patched(*arguments):
        sandbox = start(*arguments)
        sandbox.write("inside/models.py", sandbox.read("inside/models.py") + stand_in.encode())
        return sandbox

    monkeypatch.setattr(mlip, "start", patched)
    monkeypatch.setattr(mlip, "_PROBES", {})
    structures = [cesium_chloride("Cu", x, 3.1) for x in ("Pd", "Au", "Pt")]
    document = run(structures, families=["stability"])
    assert column(document, "mlip_error") == [
        None,
        "sevennet: the model's process ended with status 9",
        None,
    ]

    # As if it had been interrupted: what is in the cache is not sent to the model again.
    with contextlib.closing(sqlite3.connect(tmp_path / "genbench-mlip-1.sqlite")) as cache, cache:
        cache.execute("DELETE FROM results WHERE rowid = 1")
    sent, compute = [], mlip.Predictor._compute
    monkeypatch.setattr(
        mlip.Predictor, "_compute", lambda *a: sent.append(len(a[-1])) or compute(*a)
    )
    again = run(structures[::2], families=["stability"])
    assert sent == [1] and column(again, "e_above_hull") == column(document, "e_above_hull")[::2]


def test_batched_relaxations_take_the_steps_that_ase_takes_alone():
    sizes = []

    def emt(batch):
        sizes.append(len(batch))
        found = [(EMT(), atoms.copy()) for atoms in batch]
        return [
            models.Prediction(c.get_potential_energy(a), c.get_forces(a), c.get_stress(a))
            for c, a in found
        ]

    structures = [
        bulk("Cu", a=3.9) * (2, 1, 1),
        bulk("Fe"),
        bulk("Au", a=4.0),
        bulk("Al", a=4.3),
        bulk("Ni", a=1),
    ]
    structures[0].rattle(0.05)
    ends = dict(batching.relax_all(emt, structures, 0.02, 50, batch_atoms=4))
    assert (
        isinstance(ends.pop(1), Exception) and "collapsed" in str(ends.pop(4)) and max(sizes) == 3
    )
    assert sorted(ends) == [0, 2, 3]
    for index, end in ends.items():
        (atoms := structures[index]).calc = EMT()
        assert end.first.energy == pytest.approx(atoms.get_potential_energy())
        BFGSLineSearch(FrechetCellFilter(atoms), logfile=None).run(0.02, 50)
        assert end.converged and end.atoms.positions == pytest.approx(atoms.positions)
        assert end.atoms.cell.array == pytest.approx(atoms.cell.array)


@pytest.mark.parametrize("method", ["bawl", "structure-matcher"])
def test_sun_keeps_the_first_of_each_pool(tables, monkeypatch, method):  # noqa: F811
    """With energies that put each structure at a chosen height above the real hull."""
    new, other = mixed("K", "Rb", "I", 7.32), mixed("K", "Rb", "Br", 6.75)
    heights = [
        (rock_salt(), -0.01),
        (new, 0.05),
        (new, -0.01),
        (new, -0.02),
        (other, 0.2),
        (other, 0.09),
    ]
    hull = Hull(tables / "mp20_mlip_hull.csv.gz", "mace_energy")
    results = [
        {"energy": len(one) * (hull.energy(one.composition.get_el_amt_dict()) + height)}
        for one, height in heights
    ]
    monkeypatch.setattr(mlip.Predictor, "_predict", lambda *_: mlip.Predictions(results, {}, None))
    document = evaluate(
        [one for one, _ in heights],
        families=["sun", "stability"],
        fingerprint_method=method,
        reference="mp20",
        models=["sevennet"],
    )
    sun, stability = document["results"]["sun"], document["results"]["stability"]
    assert column(document, "sun") == [0, 0.5, 1, 0, 0, 0.5]
    assert (sun["stable_unique_indices"], sun["metasun_structure_indices"]) == ([0, 2], [1, 5])
    assert (sun["sun_rate"], sun["msun_rate"], sun["metastable_count"]) == (1 / 6, 2 / 6, 2)
    assert (stability["stable_count"], stability["metastable_count"]) == (3, 5)


def test_without_a_gpu_the_family_is_skipped_before_anything_is_built(run, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    results = run([rock_salt()], families=["stability"], gpus=True)["results"]
    assert "needs a gpu" in results["stability"]["skipped"]


def test_the_frechet_distance_asks_for_the_checkpoint_of_its_statistics(run, tmp_path):
    (tmp_path / "data/mlip-weights").mkdir()
    (tmp_path / "data/mlip-weights" / mlip.CHECKPOINTS["mace"]).touch()
    found = run([rock_salt()], families=["distribution"])["results"]["distribution"]
    assert found["FrechetDistance"] is None and "mace-mpa-0-medium.model" in found["note"]
