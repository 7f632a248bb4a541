"""The spectra environment on NMR8K: its molecules, its predictor, and real episodes."""

import gzip
import json
import re
import subprocess
import sys
from types import SimpleNamespace

import pytest

import harness
from harness.envs.spectra import environment, library, oracle, records, screening
from harness.envs.spectra.inside import chemistry, grader, nmr
from harness.envs.spectra.inside.graph import RADIUS, Graph
from harness.envs.spectra.inside.shifts import Predictor
from harness.envs.spectra.molecules import LEVELS, TRAINING, USED
from harness.episodes.toolbox import Toolbox
from harness.tasks import data
from harness.tasks.tools import LiveTools
from support.helpers import sh, submit
from support.needs import absent, available, needs
from support.paths import TOP

CHOSEN = LEVELS[1] + LEVELS[2]


@pytest.fixture(autouse=True, scope="module")
def nmr8k():
    needs("rdkit")
    needs("molmass")
    if not data.is_present(records.DATASET):
        absent("NMR8K is not here: harness data fetch science/nmr")


@pytest.fixture(scope="module")
def predictor():
    return Predictor(library.table())


def use(env, tool, **arguments):
    return env.step({"tool": tool, "args": arguments})[0]


def test_listing_needs_neither_rdkit_nor_the_data(tmp_path):
    code = """import sys
from harness.envs.spectra import environment as e
print([len(list(e.load(split))) for split in e.splits], {'rdkit', 'molmass'} & set(sys.modules))"""
    output = subprocess.check_output([sys.executable, "-c", code], env={"HARNESS_DATA": tmp_path})
    assert output == b"[20, 20, 160, 160, 2] set()\n"


def test_what_is_public_is_the_same_for_every_molecule():
    for split in environment.splits:
        tasks = [task.instance(0) for task in environment.load(split)]
        faces = {(task.prompt, json.dumps(task.labels), len(task.files)) for task in tasks}
        assert len(faces) == len({json.dumps(task.labels) for task in tasks})
        assert all(re.fullmatch(r"spectra-[12]-(\d\d|train)[a-z_-]*", task.id) for task in tasks)
        assert all("Corral" in task.unofficial for task in tasks)


def test_verbosity_changes_the_descriptions_and_never_shows_a_hidden_argument():
    toolbox = Toolbox(next(environment.load("level1")))
    levels = ("none", "brief", "detailed", "procedural", "workflow", "comprehensive")
    sizes = [len(json.dumps(toolbox.schemas(level))) for level in levels]
    assert sizes == sorted(set(sizes))
    shown = {
        k for one in toolbox.schemas("full") for k in one["function"]["parameters"]["properties"]
    }
    assert shown == {"command", "timeout", "answer", "candidate", "mz", "ppm", "formula", "nucleus"}
    assert "functional_groups" not in Toolbox(next(environment.load("level2"))).tools


def test_the_host_reads_a_record_as_rdkit_does():
    from rdkit import Chem

    for number in (*USED, *list(records.texts())[::40]):
        ours = records.read(number)["graph"]
        theirs = Graph.of(Chem.RemoveAllHs(Chem.MolFromSmiles(records.read(number)["smiles"])))
        assert ours.identity() == theirs.identity(), number
        assert sorted(ours.environments()[-1]) == sorted(theirs.environments()[-1]), number


def test_a_damaged_download_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("HARNESS_DATA", str(tmp_path))
    records.path().parent.mkdir(parents=True)
    for content in (b"not gzip", gzip.compress(b"x" * 99)[:-9], gzip.compress(b"")):
        records.path().write_bytes(content)
        with pytest.raises(harness.UsageError, match="harness data fetch science/nmr"):
            records.read(CHOSEN[0])


def test_every_molecule_is_distinct_and_its_record_sound(predictor):
    found = [records.read(number) for number in USED]
    assert len({record["graph"].skeleton() for record in found}) == len(USED)
    assert not [r["smiles"] for r in found if screening.flaw(r) or screening.outlier(r, predictor)]


def test_no_target_hangs_on_a_convention():
    from rdkit import Chem

    for number in CHOSEN:
        molecule = chemistry.read(records.read(number)["smiles"])
        assert not molecule.HasSubstructMatch(Chem.MolFromSmarts("a=*"))  # is a pyridone aromatic?
        symmetries = molecule.GetSubstructMatches(molecule, uniquify=False)
        orbits = {frozenset(images) for images in zip(*symmetries, strict=True)}
        assert orbits == set(map(frozenset, Graph.of(molecule).classes()))


def test_the_screening_catches_bad_records(predictor):
    record = records.read(CHOSEN[0])
    (atom, shift), *rest = record["13C"]
    assert "no shift" in screening.flaw(record | {"13C": rest})
    assert "coincide" in screening.flaw(record | {"13C": [(atom, rest[0][1]), *rest]})
    assert screening.outlier(record | {"13C": [(atom, shift + 30), *rest]}, predictor)


def test_the_screening_prefers_ethyl_acetate_for_its_own_shifts(predictor):
    def lead(smiles, carbonyl, methyl, oxygen):
        record = {
            "graph": Graph.of(chemistry.read(smiles)),
            "multiple": [(carbonyl, oxygen)],
            "13C": [(0, 14.2), (1, 60.5), (carbonyl, 171.4), (methyl, 21.0)],
            "1H": [(0, 1.26), (1, 4.12), (methyl, 2.05)],
        }
        return screening.lead(record, predictor)

    assert lead("CCOC(C)=O", 3, 4, 5) > screening.MIN_LEAD > 0 > lead("CCC(=O)OC", 2, 5, 3)


def test_the_rivals_include_the_other_ring_positions():
    ortho = Graph.of(chemistry.read("ClC1=CC=CC=C1C"))
    rivals = {one.identity() for one in screening.exchanges(ortho, [(1, 2), (3, 4), (5, 6)])}
    for isomer in ("Cc1cccc(Cl)c1", "Cc1ccc(Cl)cc1"):
        assert Graph.of(chemistry.read(isomer)).identity() in rivals


@pytest.mark.parametrize("number", CHOSEN[::8])
def test_the_spectra_single_out_the_molecule(number, predictor):
    assert screening.lead(records.read(number), predictor) >= screening.MIN_LEAD


def test_the_peak_lists_of_a_made_up_record():
    graph = Graph.of(chemistry.read("CC(C)OC(=O)C=C"))
    record = {
        "graph": graph,
        "solvents": {"1H": "CDCl3", "13C": "CDCl3"},
        "13C": [(0, 21.8), (1, 67.8), (4, 165.7), (6, 129.2), (7, 130.1)],
        "1H": [(2, 1.27), (1, 5.08), (6, 6.1), (7, 5.79), (7, 6.38)],
    }
    rows = ["6.38  1H  m", "6.10  1H  m", "5.79  1H  m", "5.08  1H  sept", "1.27  6H  d"]
    assert nmr.proton(record).splitlines()[2:] == rows
    assert nmr.carbon(record).splitlines()[2:] == ["165.7", "130.1", "129.2", "67.8", "21.8"]
    assert nmr.hsqc(record).splitlines()[2:4] == ["130.1  6.38  CH2", "130.1  5.79  CH2"]
    assert nmr.hsqc(record).splitlines()[-1] == "21.8  1.27  CH/CH3"


def test_the_table_has_no_task_molecule(monkeypatch):
    """Were one in it, each of its carbons would match at the full radius."""

    def matched(table, number):
        found = Predictor(table).predict(records.read(number)["graph"])
        return all(carbon.radius == RADIUS for _, carbon, _ in found if carbon)

    assert not [number for number in CHOSEN if matched(library.table(), number)]
    text, other = (records.texts()[number] for number in CHOSEN[:2])
    monkeypatch.setattr(records, "texts", lambda: {1: text, 2: text, 3: other})
    table = library.build([1])
    assert matched(table, 3) and not matched(table, 2) and matched(library.build([]), 2)


def test_a_damaged_table_is_built_again(tmp_path, monkeypatch):
    monkeypatch.setattr(library, "build", lambda without: "table")
    build = library._cached.__wrapped__
    assert build(records.path(), tmp_path) == "table"
    (kept,) = (tmp_path / "spectra").iterdir()
    kept.write_text(kept.read_text()[:-3])
    assert build(records.path(), tmp_path) == "table"
    monkeypatch.setattr(library, "build", None)
    assert build(records.path(), tmp_path) == "table"


@pytest.mark.parametrize("split", ["level1", "level2"])
def test_the_spectra_alone_give_the_computed_targets(split):
    """The oracle reads the peak lists, and the grader has only the structure, for all 40."""
    for seed, listed in enumerate(environment.load(split)):
        task = listed.instance(seed)
        tools = LiveTools(task.tools, task.secret.state, seed)
        env = SimpleNamespace(
            step=lambda action, tools=tools: [tools.call(action["tool"], action["args"])["text"]],
            trajectory=SimpleNamespace(inputs={}),
        )
        for step in list(grader.STEPS)[:4]:
            answer = str(oracle.RIGHT[step](env))
            assert grader.judge(step, answer, task.secret.reference["smiles"]).score, (seed, step)


def test_training_draws_other_molecules_by_the_seed():
    for task, pool in zip(environment.load("train"), TRAINING.values(), strict=True):
        drawn = [task.instance(seed).secret.reference["smiles"] for seed in (*range(20), 0)]
        assert drawn[0] == drawn[-1] and len(set(drawn)) > 10
        assert set(drawn) <= {records.read(number)["smiles"] for number in pool}


def test_an_episode_keeps_the_molecule_hidden():
    available("docker")
    with harness.make("spectra:level1", "docker") as env:
        env.reset(seed=0, options={"task": "spectra-1-04"})
        smiles = env.task.secret.reference["smiles"]
        for tool in ("mass_spectrum", "infrared", "hsqc", "functional_groups"):
            assert "not measured" in use(env, tool)
        bands = [line.split() for line in env.trajectory.steps[1].observation.splitlines()[2:]]
        assert any(1700 < int(place) < 1850 and int(height) > 30 for place, height in bands)  # C=O
        facts = env.trajectory.sandbox
        assert facts["tools"]["infrared"]["image"] != facts["image"]
        assert "No module" in sh(env, "python3 -c 'import tblite'")
        assert "takes nothing" in use(env, "infrared", smiles="CCO")
        assert "PATH=" in sh(env, "cat /proc/[0-9]*/{cmdline,environ} | tr -d '\\0'")
        assert sh(env, "find /workspace /tmp -type f") == ""
        with env.fork(1)[0] as branch:
            assert use(branch, "hsqc") == use(env, "hsqc")
            assert submit(branch, smiles)["score"] == 1
        assert json.dumps(smiles)[1:-1] not in env.trajectory.model_dump_json()
        assert submit(env, "COC(=O)CC=CCl")["score"] == 0  # an isomer


def test_a_chain_passes_on_its_answers(kind):
    needs("tblite")  # where the host stands in for the images
    with harness.make("spectra:subtasks2", kind) as env:
        env.reset(seed=3, options={"task": "spectra-2-01-formula"})
        assert submit(env, "C6H6")["score"] == 0
        prompt, _ = env.reset(options={"task": "spectra-2-01-unsaturation"})
        assert "C6H6" in prompt and submit(env, "5")["score"] == 1
        with pytest.raises(harness.UsageError, match="carbon_environments"):
            env.reset(options={"task": "spectra-2-01-structure"})


def test_the_oracle_passes_and_its_isomer_does_not():
    available("docker")
    with harness.make("spectra:level1", "docker") as env:
        secret = env.tasks["spectra-1-04"].secret
        for play, reason in ((secret.solution, "right"), (secret.wrong["an_isomer"], "wrong")):
            env.reset(seed=0, options={"task": "spectra-1-04"})
            play(env)
            assert not any(step.failed or step.exit_code for step in env.trajectory.steps)
            assert env.trajectory.score.criteria[0].reason == f"the answer is {reason}"


def test_the_example_in_the_docs(capsys):
    available("docker")
    page = (TOP / "docs/environments/spectra.md").read_text()
    exec(re.search(r"(?ms)^```python\n(.*?)^```", page)[1], {})
    assert "13C NMR" in (output := capsys.readouterr().out) and "Predicted from" in output
