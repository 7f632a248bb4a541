"""The catalyst environment. Right answers are built by ASE and pymatgen, and not by its tools."""

import io
import json
import random
from types import SimpleNamespace

import numpy as np
import pytest
from ase import Atoms, build
from ase.calculators.emt import EMT
from ase.constraints import FixAtoms
from ase.io import write
from ase.spacegroup import crystal
from hypothesis import given, settings
from hypothesis import strategies as st
from pymatgen.core import Lattice, Structure
from scipy.spatial.transform import Rotation

from harness.envs.catalyst import oracle, tasks
from harness.envs.catalyst.inside import criteria, files, grader, tools
from harness.envs.catalyst.jobs import CRYSTALS, METAL_SITES, Job
from harness.tasks.grading import Submission
from support.helpers import cli

pytestmark = pytest.mark.filterwarnings("ignore")

PALLADIUM, RUTILE = tasks.SINGLE["co_on_palladium"], tasks.SINGLE["co2_on_rutile"]


def submission(answer, folder="/nonexistent", made=()):
    facts = dict.fromkeys(["ending", "protocol", "actions", "turns", "tokens", "seconds", "reward"])
    return Submission(facts | {"answer": answer, "workdir": str(folder), "files": [*made]}, b"")


def text_of(atoms, kind="vasp"):
    if kind == "json":
        return json.dumps(files.to_pymatgen(atoms).as_dict())
    write(file := io.BytesIO() if kind == "cif" else io.StringIO(), atoms, format=kind)
    return file.getvalue().decode() if kind == "cif" else file.getvalue()


def failures(job, answer):
    answer = answer if isinstance(answer, str) else text_of(answer)
    whole, *parts = grader.grade_structure(submission(answer), job.reference())
    failed = {one.name for one in parts if not one.score} if parts else {whole.reason}
    assert whole.score == (not failed) and not any(one.weight for one in parts)
    return failed


def palladium(site="hcp", height=1.3, size=(3, 3, 5), vacuum=7, a=3.89, facet="111", bond=1.14):
    slab = getattr(build, f"fcc{facet}")("Pd", size, a)
    build.add_adsorbate(slab, Atoms("CO", [(0, 0, 0), (0, 0, bond)]), height, site)
    slab.center(vacuum, axis=2)
    slab.info.clear()
    return slab


def rutile(over=5, molecule=None):
    """CO2 on rutile (110), over a five-fold or a six-fold titanium."""
    cell = [4.594, 4.594, 2.959, 90, 90, 90]
    bulk = crystal(["Ti", "O"], [(0, 0, 0), (0.305, 0.305, 0)], spacegroup=136, cellpar=cell)
    slab = build.surface(bulk, (1, 1, 0), 7, vacuum=9, periodic=True).repeat((2, 3, 1))
    metal = slab.positions[slab.symbols == "Ti", 2]
    low, high = metal.min() + 2, metal.max() - 2
    slab = slab[(slab.positions[:, 2] > low - 0.3) & (slab.positions[:, 2] < high + 0.3)]
    top = [one for one in slab if one.symbol == "Ti" and one.z > high - 2]
    near = [(slab.get_distances(one.index, range(len(slab)), True) < 2.2).sum() - 1 for one in top]
    molecule = molecule or build.molecule("CO2")
    molecule.rotate("z", "x")
    molecule.translate(
        top[near.index(over)].position + np.array([0, 0, 2.4]) - molecule[0].position
    )
    return slab + molecule


def moved(atoms, which, by):
    atoms.positions[which] += by
    return atoms


def without(atoms, which):
    del atoms[which]
    return atoms


@settings(max_examples=24)
@given(st.booleans(), st.sampled_from(["vasp", "cif", "extxyz", "json"]), st.integers(0, 10**6))
def test_a_right_answer_passes_in_any_cell_origin_orientation_and_format(oxide, kind, seed):
    chance = np.random.default_rng(seed)
    job, atoms = (RUTILE, rutile()) if oxide else (PALLADIUM, palladium(size=(3 + seed % 2, 3, 5)))
    mix = np.eye(3) + np.tril(chance.integers(-1, 2, (3, 3)), -1)
    mix = mix @ (np.eye(3) + np.triu(chance.integers(-1, 2, (3, 3)), 1))
    turn = Rotation.random(random_state=seed).as_matrix() * chance.choice([1, -1])
    cell = chance.permutation(mix) @ atoms.cell.array @ turn
    atoms = Atoms(
        atoms.numbers, atoms.positions @ turn + chance.uniform(0, 50, 3), cell=cell, pbc=True
    )
    atoms.wrap()
    assert not failures(job, text_of(atoms[chance.permutation(len(atoms))], kind))


def test_a_repeat_of_the_whole_cell_counts_at_the_same_coverage():
    assert not failures(PALLADIUM, palladium().repeat((2, 1, 1)))
    assert failures(PALLADIUM, palladium(size=(2, 2, 5)).repeat((2, 2, 1))) == {"width"}


def test_the_lower_face_counts():
    atoms = palladium()
    atoms.positions[:, 2] = atoms.cell[2, 2] - atoms.positions[:, 2]
    assert not failures(PALLADIUM, atoms)


@pytest.mark.parametrize("miller", METAL_SITES)
def test_each_of_ases_sites_passes_as_itself_alone(miller):
    for placed in METAL_SITES[miller]:
        atoms = palladium(placed, size=(3, 3, 7), facet="".join(map(str, miller)))
        for asked in METAL_SITES[miller]:
            job = PALLADIUM._replace(miller=miller, site=asked)
            assert failures(job, atoms) == ({"site"} if asked != placed else set()), (placed, asked)


def bridging_oxygens_gone():
    atoms = rutile()
    return atoms[atoms.positions[:, 2] > atoms.positions[:, 2].min() + 0.1]


def bent():
    molecule = build.molecule("CO2")
    molecule.positions[1:] = [(-0.25, 0, 1.15), (-0.25, 0, -1.15)]
    return rutile(molecule=molecule)


ON_TOP = PALLADIUM._replace(site="ontop")
# {the near miss: (the job, a function that builds it, the one criterion that it fails)}
MISSES = {
    "another facet": (ON_TOP, lambda: palladium("ontop", size=(3, 3, 6), facet="100"), "facet"),
    "a lattice constant 2% off": (PALLADIUM, lambda: palladium(a=3.97), "facet"),
    "a stacking fault": (PALLADIUM, lambda: moved(palladium(), slice(9), (1.375, 0.794, 0)), "facet"),
    "an atom out of place": (PALLADIUM, lambda: moved(palladium(), 20, (0.3, 0, 0)), "facet"),
    "a vacancy": (PALLADIUM, lambda: without(palladium(), 0), "facet"),
    "a vacancy and a doubled atom": (PALLADIUM, lambda: moved(palladium(), 0, (2.7506, 0, 0)), "facet"),
    "a face short of oxygen": (RUTILE, bridging_oxygens_gone, "stoichiometry"),
    "a layer too few": (PALLADIUM, lambda: palladium(size=(3, 3, 4)), "thickness"),
    "vacuum that the molecule fills": (PALLADIUM, lambda: palladium(vacuum=5.9), "vacuum"),
    "a narrow cell": (PALLADIUM, lambda: palladium(size=(4, 2, 5)), "width"),
    "fcc for hcp": (PALLADIUM, lambda: palladium("fcc"), "site"),
    "beside the site": (PALLADIUM, lambda: moved(palladium(), slice(-2, None), (0.3, 0, 0)), "site"),
    "the six-fold titanium": (RUTILE, lambda: rutile(6), "site"),
    "too high": (PALLADIUM, lambda: palladium(height=1.45), "height"),
    "too low": (PALLADIUM, lambda: palladium(height=1.15), "height"),
    "a stretched bond": (PALLADIUM, lambda: palladium(bond=1.3), "molecule"),
    "a bent molecule": (RUTILE, bent, "molecule"),
    "a missing atom": (PALLADIUM, lambda: without(palladium(), -1), "molecule"),
    "no molecule": (PALLADIUM, lambda: palladium()[:-2], "molecule"),
    "two molecules": (PALLADIUM, lambda: palladium() + moved(palladium()[-2:], slice(2), (2.75, 0, 0)), "molecule"),
    "oxygen down": (ON_TOP._replace(height=3), lambda: palladium("ontop", 3, vacuum=8, bond=-1.14), "orientation"),
    "a slab that is not clean": (PALLADIUM._replace(kind="slab", molecule=""), palladium, "clean"),
}  # fmt: skip


@pytest.mark.parametrize("name", MISSES)
def test_a_near_miss_fails_one_criterion_alone(name):
    job, make, criterion = MISSES[name]
    assert failures(job, make()) == {criterion}


def test_a_bulk_crystal():
    def made(a=4.594, u=0.305, other="O"):
        lattice = Lattice.tetragonal(a, 2.959)
        return Structure.from_spacegroup(136, lattice, ["Ti", other], [(0, 0, 0), (u, u, 0)])

    job, larger = tasks.SINGLE["bulk_rutile"], made() * [[1, 1, 0], [-1, 1, 0], [0, 1, 2]]
    assert not failures(job, made().to(fmt="cif", symprec=0.01))
    assert not failures(job, larger.translate_sites(range(24), [0.1, 0.2, 0.3]).to(fmt="poscar"))
    assert not failures(
        job, made().add_oxidation_state_by_element({"Ti": 4, "O": -2}).to(fmt="cif")
    )
    assert failures(job, made(a=4.7).to(fmt="poscar")) == {"crystal"}
    assert failures(job, larger.translate_sites([9], [0.2, 0, 0], False).to(fmt="poscar")) == {
        "crystal"
    }
    assert failures(job, made(u=0.33).to(fmt="poscar")) == {"crystal"}
    assert failures(job, made(other="F").to(fmt="poscar")) == {"stoichiometry"}


def test_text_as_people_save_it():
    text = text_of(palladium())
    frozen = palladium()
    frozen.set_constraint(FixAtoms(range(9)))
    frozen.set_velocities(np.ones((len(frozen), 3)))
    assert not failures(PALLADIUM, frozen)  # with selective dynamics and velocities
    untitled = text.partition("\n")[2]
    for variant in (
        "\ufeff" + text.replace("\n", "\r\n"),
        f"```\n{text}```",
        f"Here is the slab:\n\n```poscar\n{text}```\nIt has three layers.",
        "\n" + untitled,
        untitled,
    ):
        assert not failures(PALLADIUM, variant)


def test_a_file_counts_unless_a_later_step_needs_the_text(tmp_path):
    (tmp_path / "a.cif").write_text(text_of(palladium(), "cif"), encoding="utf-16")

    def score(answer, job=PALLADIUM):
        return grader.grade_structure(submission(answer, tmp_path, ["a.cif"]), job.reference())[
            0
        ].score

    assert score("a.cif") and score(f" {tmp_path}/a.cif\n") and score("./a.cif")
    assert score("I saved the slab as `a.cif`.") and not score("a.cif or b.cif")
    assert (
        not score("b.cif")
        and not score("a\0")
        and not score("a.cif", PALLADIUM._replace(passed_on=True))
    )


def test_what_is_too_large_or_disordered_is_refused():
    poscar, cif = text_of(palladium()), text_of(palladium(), "cif")
    for text, why in (
        (poscar + poscar, "other text after"),
        (poscar + " " * files.MAX_CHARACTERS, "characters long"),
        (poscar.replace(" 45 ", " 4500000000 "), "1000 atoms"),
        (poscar.replace(" 1.0000000000000000\n", " nan\n"), "sane number"),
        (poscar.replace(" 1.0000000000000000\n", " 0.001\n"), "no room"),
        (cif.replace("1.0000\n", "0.5000\n", 1), "partly occupied"),
    ):
        assert why in failures(PALLADIUM, text).pop()


@settings(max_examples=60)
@given(
    st.sampled_from(["vasp", "cif", "extxyz", "json"]),
    st.sampled_from(["bulk", "adsorb"]),
    st.data(),
)
def test_a_damaged_structure_gets_a_verdict(kind, job, data):
    words = text_of(palladium(size=(1, 1, 2)), kind).split(" ")
    filled = [index for index, word in enumerate(words) if word]
    for index in data.draw(st.lists(st.sampled_from(filled), min_size=1, max_size=2)):
        words[index] = data.draw(
            st.sampled_from(["", "0", "-7", "150", "1e300", "nan", "X", "O", "\n"])
        )
    assert failures(PALLADIUM._replace(kind=job), " ".join(words))


def test_a_ranking():
    job = tasks.SINGLE["rank_oxygen_on_platinum"]
    energies = {}
    for site in METAL_SITES[job.miller]:  # by a plain scan, on a slab of another size
        slab = build.fcc111("Pt", (3, 4, 4), 3.92, vacuum=10)
        build.add_adsorbate(slab, "O", 9, site)
        slab.calc, scan = EMT(), []
        apart, start = slab.get_potential_energy(), slab.positions[-2, 2]
        for height in np.arange(1.5, 2.3, 0.05):
            slab.positions[-1, 2] = start + height
            scan.append(slab.get_potential_energy() - apart)
        energies[site] = min(scan)

    def score(answer):
        return grader.grade_ranking(submission(answer), job.reference()).score

    def ranked(order, shift=0):
        return json.dumps(
            [[name, energies[name.lower().replace("-", "")] + shift] for name in order.split()]
        )

    assert score(ranked("fcc hcp bridge ontop"))
    assert score(json.dumps(dict(json.loads(ranked("HCP fcc bridge on-top")))))  # EMT ties the two
    assert not score(ranked("fcc hcp ontop bridge"))
    assert not score(ranked("fcc hcp bridge ontop", 0.02))
    for answer in (
        ranked("fcc hcp bridge"),
        ranked("fcc fcc bridge ontop"),
        "[[1]]",
        "[" * 999,
        '[["fcc", NaN]]',
        None,
    ):
        assert not score(answer)


def on_the_host(job, inputs, folder):
    """The oracle's answer and its score, with the tools and the grader called in this process."""

    def step(action):
        name, arguments = action["tool"], action["args"]
        if name == "bash":
            return [(folder / arguments["command"].removeprefix("cat ")).read_text()]
        if name == "submit":
            return [answers.append(arguments["answer"])]
        return [json.dumps(getattr(tools, name)(**arguments))]

    answers = []
    oracle.solve(job, SimpleNamespace(step=step, trajectory=SimpleNamespace(inputs=inputs)))
    made = submission(answers[0], folder, [path.name for path in folder.iterdir()])
    if job.kind == "rank":
        return grader.grade_ranking(made, job.reference())
    return grader.grade_structure(made, job.reference())[0]


DRAWN = {
    f"{kind}-{n}": tasks.draw(kind, random.Random(n))
    for kind, n in [("adsorb", 0), ("adsorb", 1), ("rank", 2)]
}


@pytest.mark.parametrize("name", tasks.SINGLE | DRAWN)
def test_the_tools_solve_each_task(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    verdict = on_the_host((tasks.SINGLE | DRAWN)[name], {}, tmp_path)
    assert verdict.score, verdict.reason


def test_the_best_site_is_the_models():
    job = Job("adsorb", CRYSTALS["Pd"], (1, 0, 0), "O", "best")
    ends = criteria.model_energies(job.reference())
    for site, wrong in (("hollow", set()), ("bridge", {"site", "height"})):
        atoms = palladium(site, ends[site][0], (3, 3, 6), facet="100")[:-1]
        atoms.symbols[-1] = "O"
        assert failures(job, atoms) == wrong


def test_a_tool_says_what_is_wrong(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tools.build_bulk(227, [5.431] * 3 + [90] * 3, ["Si"], [[0, 0, 0]])
    for call, why in (
        (lambda: tools.find_sites("absent.cif"), "no file absent.cif"),
        (lambda: tools.find_sites("bulk.vasp"), "not a slab"),
        (lambda: tools.cut_slabs("bulk.vasp", [0, 0, 0], 8, 10), "not all zero"),
        (lambda: tools.cut_slabs("bulk.vasp", [1, 0, 0], 8000, 10), "up to 50"),
        (lambda: tools.build_bulk(1, [4] * 3 + [90] * 3, ["Xx"], [[0, 0, 0]]), "not an element"),
        (lambda: tools.adsorption_energy(text_of(rutile()), "O", [0, 0, 0]), "EMT has no"),
        (lambda: tools.add_adsorbate(text_of(palladium()), "O", [0, 0], 2), "three coordinates"),
    ):
        with pytest.raises(ValueError, match=why):
            call()


def test_a_chain_in_the_sandbox(docker_api, tmp_path):
    flags = [
        "--agent",
        "oracle",
        "--sandbox",
        "docker",
        "--workers",
        1,
        "--out",
        tmp_path / "run",
        "--json",
    ]
    episodes = cli("eval", "catalyst-chain_gold_*", *flags).json["episodes"]
    assert [one["score"] for one in episodes] == [1] * 4
    assert all("not comparable with Corral" in one["unofficial"] for one in episodes)
