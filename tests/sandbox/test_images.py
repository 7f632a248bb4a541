"""The image builder, and the start-up code of the `vasp` image."""

import ast
import importlib.util
import marshal
import runpy
import zipfile

import pytest

import harness
from harness.sandbox import base, bundle
from harness.sandbox.images import builder, recipes
from support.helpers import question, sh

STARTUP = recipes.startup("vasp")["sitecustomize.py"]


def test_a_tag_follows_the_contents_and_ignores_the_answers(tmp_path):
    (dockerfile := question(tmp_path) / "Dockerfile").write_text("ARG BASE\nFROM ${BASE}\n")
    first = recipes.recipe("shell", dockerfile).tag
    question(tmp_path, solution="echo other", human_prompt_seed="Other.")
    assert (
        recipes.recipe("shell", dockerfile).tag == first != recipes.recipe("vasp", dockerfile).tag
    )
    (tmp_path / "q/extra").write_text("x")
    assert recipes.recipe("shell", dockerfile).tag != first


def test_what_an_image_states_goes_into_its_recipe_and_its_description_does_not():
    vasp, simulation = map(recipes.recipe, ("vasp", "simulation"))
    assert simulation.files == vasp.files
    assert {"requirements.txt", "startup/bin/mat", "startup/mattools/cli.py"} < vasp.files.keys()
    assert not any(path.endswith(".toml") for path in vasp.files)
    assert 'OMPI_MCA_btl="self,vader"' in simulation.dockerfile
    assert "OMPI" not in vasp.dockerfile


def test_start_up_code_cannot_be_changed_by_the_agent(start):
    env = start(image="vasp")
    assert sh(env, "ls /opt/startup | grep -v pycache").split() == [
        "bin",
        "mattools",
        "sitecustomize.py",
    ]
    paths = "/opt/startup/{numpy.py,sitecustomize.py,bin/mat,mattools/cli.py}"
    assert (
        sh(env, f"for path in {paths}; do (echo >>$path) 2>/dev/null || echo no; done").split()
        == ["no"] * 4
    )


def test_an_image_with_another_python_compiles_the_guest_once(docker_api, monkeypatch):
    whole, sent = bundle.program, []
    modules = marshal.loads(bundle.modules(["harness.guest.main", "harness.guest.importer"]))
    foreign = marshal.dumps({name: (*one[:2], b"else", b"") for name, one in modules.items()})
    monkeypatch.setattr(base, "_compiled", {})
    monkeypatch.setattr(
        bundle, "program", lambda name, given: sent.append(given) or whole(name, given or foreign)
    )
    monkeypatch.setenv("HARNESS_POOL", "0")
    with harness.make(harness.Task(id="test", prompt="Test."), "docker") as env:
        for _ in range(2):
            env.reset()
            assert sh(env, "echo ok") == "ok"
    assert not sent[0]
    assert all(code and not source for _, source, _, code in marshal.loads(sent[1]).values())


def test_where_no_registry_answers_the_base_is_bootstrapped(docker_api, monkeypatch):
    monkeypatch.setenv("HARNESS_BASE_IMAGE", "127.0.0.1:1/debian:12")
    assert builder.built(docker_api, builder._debian(docker_api)) == builder.built(
        docker_api, "mat-harness/debian:bookworm"
    )


def test_a_build_gets_the_users_wheels_certificates_and_proxy_and_a_sandbox_does_not(
    docker_api, tmp_path, monkeypatch
):
    builder.build(docker_api, "shell")
    (wheels := tmp_path / "wheels").mkdir()
    with zipfile.ZipFile(wheels / "local_only-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("local_only.py", "")
        wheel.writestr(
            "local_only-1.dist-info/METADATA",
            "Metadata-Version: 2.1\nName: local_only\nVersion: 1\n",
        )
        wheel.writestr(
            "local_only-1.dist-info/WHEEL",
            "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        )
        wheel.writestr("local_only-1.dist-info/RECORD", "")
    (tmp_path / "ca.crt").write_text(f"certificate {tmp_path.name}")
    settings = {
        "PIP_FIND_LINKS": wheels,
        "SSL_CERT_FILE": tmp_path / "ca.crt",
        "https_proxy": "http://127.0.0.1:1",
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, str(value))
    (question(tmp_path) / "Dockerfile").write_text(
        f"ARG BASE\nFROM ${{BASE}}\n# {tmp_path}\nRUN echo $(cat $PIP_CERT) $https_proxy >/seen\n"
        "RUN env -u PIP_CERT pip install --break-system-packages --no-index local_only\n"
    )
    with harness.make(tmp_path / "q", "docker") as env:
        env.reset()
        assert (
            sh(env, "python3 -c 'import local_only' && cat /seen")
            == f"certificate {tmp_path.name} http://127.0.0.1:1"
        )
        assert sh(
            env, "env | grep -ci -e proxy -e pip_ -e cert; ls /etc | grep -c harness"
        ).startswith("0\n0")


def deferred(monkeypatch):
    monkeypatch.setenv("HARNESS_EAGER_IMPORTS", "1")
    return runpy.run_path(str(STARTUP))["DEFERRED"]


def test_deferred_names_are_only_called_or_looked_into(monkeypatch):
    """Any other use, such as `except`, `isinstance` or a base class, would meet the stand-in."""
    checked = 0
    for importer, modules in deferred(monkeypatch).items():
        with open(importlib.util.find_spec(importer).origin) as file:
            tree = ast.parse(file.read())
        names = set()
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom) and modules.get(node.module):
                names |= {
                    one.asname or one.name for one in node.names if one.name in modules[node.module]
                }
            elif isinstance(node, ast.Import):
                names |= {
                    one.asname or one.name.split(".")[0]
                    for one in node.names
                    if one.name in modules
                }
        allowed = {
            getattr(node, key, None) for node in ast.walk(tree) for key in ("func", "returns")
        }
        allowed |= {node.value for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
        allowed |= {  # `name is None`
            node.left
            for node in ast.walk(tree)
            if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Is)
        }
        uses = [node for node in ast.walk(tree) if isinstance(node, ast.Name) and node.id in names]
        assert [(importer, node.id, node.lineno) for node in uses if node not in allowed] == []
        checked += len(uses)
    assert checked > 20


SCRIPT = """
import sys
import numpy as np
from ase.build import molecule
from ase.neighborlist import NeighborList, get_distance_indices, get_distance_matrix
from pymatgen.core import Lattice, Structure
from pymatgen.core.surface import SlabGenerator
from pymatgen.electronic_structure.dos import Dos, Spin
from pymatgen.io.vasp import Poscar
from pymatgen.symmetry.analyzer import PointGroupAnalyzer
from pymatgen.io.ase import AseAtomsAdaptor

print([name for name in ("scipy.stats", "scipy.signal", "scipy.optimize") if name in sys.modules])
cell = Structure.from_spacegroup(225, Lattice.cubic(4.2), ["Mg", "O"], [[0, 0, 0], [0.5, 0.5, 0.5]])
print([len(slab) for slab in SlabGenerator(cell, (1, 1, 0), 8, 8).get_slabs()], cell.matches(cell * 2))
import scipy.optimize
print(scipy.optimize.linear_sum_assignment([[2, 1], [1, 2]]))
print(Dos(0, np.arange(9), {Spin.up: np.arange(9.0) ** 2}).get_smeared_densities(1)[Spin.up].round(6))
print(PointGroupAnalyzer(AseAtomsAdaptor.get_molecule(molecule("NH3"))).sch_symbol)
neighbours = NeighborList([0.5] * 3)
neighbours.update(molecule("H2O"))
print(get_distance_indices(get_distance_matrix(neighbours.get_connectivity_matrix()), 1))
"""


@pytest.mark.filterwarnings("ignore")
def test_deferring_changes_what_is_loaded_and_no_result(start):
    env = start(image="vasp", files={"script.py": SCRIPT.encode()})
    lazy, eager = (
        sh(env, f"HARNESS_EAGER_IMPORTS={on} python3 -W ignore script.py").split("\n")
        for on in ("", "1")
    )
    assert lazy[0] == "[]" != eager[0]
    assert lazy[1:] == eager[1:] and "C3v" in lazy


IDENTITIES = """
import importlib, sys
import ase, pymatgen.io.vasp
from pymatgen.io.vasp.outputs import Trajectory
from sitecustomize import DEFERRED, Deferred

assert isinstance(Trajectory, type) and Trajectory is pymatgen.core.trajectory.Trajectory
assert pymatgen.io.wannier90.Unk is pymatgen.io.vasp.outputs.Unk and ase.io.read
assert not hasattr(pymatgen.io, "nothing")
for importer in DEFERRED:
    values = vars(importlib.import_module(importer)).values()
    assert Deferred not in map(type, values), importer
from pymatgen.core.structure_matcher import linear_sum_assignment
print(linear_sum_assignment is sys.modules["scipy.optimize"].linear_sum_assignment)
"""


def test_no_stand_in_leaves_the_module_that_holds_it():
    task = harness.Task(id="t", prompt="t", image="vasp", files={"it.py": IDENTITIES.encode()})
    with harness.make(task, "embedded") as env:
        env.reset()
        assert sh(env, "python3 -W ignore it.py") == "True"
