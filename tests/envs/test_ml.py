"""The ml environment: its split and its grader here, and its tools in its image."""

import functools
import gzip
import json
import subprocess
import sys
from pathlib import Path
from random import Random
from statistics import pstdev
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pymatgen.core import Composition, Element

import harness
from harness.envs.ml import baselines, formulas, problems, tasks
from harness.envs.ml.inside import chemistry, csv_files, grader, learning, tools
from harness.envs.ml.inside.database import Database
from harness.envs.ml.simulation import World
from harness.tasks import data
from support.needs import absent, available

LABELS = {"Fe2O3": -1.7, "N1Na1": 0.5, "Cl1Na1": -2.1}
CLEAN = "formula,e_form\nFe2O3,-1.6\nN1Na1,0.5\nCl1Na1,-2.3\n"
ENTRIES = "Fe4O6,-1.7\nFe2O3,-1.5\nFe1S1,-0.5\nCl1Na1,-2.1"


@pytest.fixture
def table():
    if not data.is_present(formulas.DATASET):
        absent(f"The formation energies are not here: harness data fetch {formulas.DATASET}")


def named(name, split="test"):
    return next(task for task in tasks.load(split) if task.id == f"ml-{name}-{split}")


def database(allowance=None):
    secret = {"columns": ["formula", "e_form"], "entries": ENTRIES, "allowance": allowance}
    return Database(secret, 0)


def verdicts(text, answer=None, kit=None, searches=0, **changes):
    submission = SimpleNamespace(
        answer=answer,
        actions=[{"tool": "search"}] * searches,
        toolkit=lambda kind: kit or database(),
        read=lambda path: text if isinstance(text, bytes) else text.encode(),
    )
    reference = {"metric": "mae", "labels": LABELS, "limit": 0.11, "estimate": False}
    return grader.grade(submission, reference | changes)


@pytest.mark.filterwarnings("ignore")
def test_the_elements_agree_with_pymatgen():
    for symbol, (number, period, group, pull, _) in chemistry.ELEMENTS.items():
        element = Element(symbol)
        assert (number, period, group) == (element.Z, element.row, element.group)
        assert pull == element.X or symbol in ("He", "Ne", "Ar")


@given(
    st.lists(
        st.tuples(st.sampled_from(["Co", "C", "O", "Na", "N"]), st.integers(1, 12)),
        min_size=1,
        max_size=5,
    )
)
def test_a_reduced_formula_keeps_the_composition(parts):
    formula = " ".join(f"{symbol}{count if count > 1 else ''}" for symbol, count in parts)
    found = chemistry.reduced(formula)
    assert Composition(found).fractional_composition == Composition(formula).fractional_composition
    assert found == chemistry.reduced("".join(f"{s}{3 * count}" for s, count in parts[::-1]))


def test_features():
    found = {name: one[0] for name, one in learning.features(["Fe4O6"], "both").items()}
    assert (found["x_Fe"], found["x_S"], found["anion_share"]) == (0.4, 0, 0.6)
    assert (found["number_mean"], found["group_cation"]) == pytest.approx((15.2, 8))


def test_listing_reads_no_data_and_loads_no_library(tmp_path):
    script = """import sys
from harness.envs import afm, ml
print(len([*afm.environment.load("test"), *ml.environment.load("test")]))
print({"numpy", "pandas", "PIL", "sklearn", "xgboost", "NSFopen"} & set(sys.modules))"""
    run = subprocess.run(
        [sys.executable, "-c", script],
        env={"HARNESS_DATA": tmp_path},
        capture_output=True,
        text=True,
    )
    assert run.stdout == "21\nset()\n", run.stderr


def test_another_table_is_refused(tmp_path):
    for content, message in ((gzip.compress(b"formula,target"), "not the table"), (b"?", "read")):
        (tmp_path / "table").write_bytes(content)
        with pytest.raises(harness.UsageError, match=f"{message}.*harness data fetch"):
            formulas._read(tmp_path / "table")


def test_no_episode_shows_a_system_that_another_hides(table):
    shown, hidden = set(), {"train": set(), "test": set()}
    for seed, split in enumerate(hidden):
        task = named("new_elements", split).instance(seed)
        known = {
            chemistry.system_of(row.split(",")[0]) for row in task.secret.state["entries"].split()
        }
        targets = task.files["targets.csv"].decode().split()[1:]
        assert targets == sorted(task.secret.reference["labels"]) and len(targets) > 100
        elements = {symbol for system in known for symbol in system.split("-")}
        assert all(chemistry.counts_of(one).keys() - elements for one in targets)
        shown |= known
        hidden[split] |= set(map(chemistry.system_of, targets))
    assert not shown & (hidden["train"] | hidden["test"]) and not hidden["train"] & hidden["test"]


def test_a_label_is_drawn_as_the_lowest_of_its_polymorphs_is():
    world = World(Random(0))
    for seed in range(20):
        (label,) = world.energies(["Fe2O3"], Random(seed))
        crystals = world.energies(["Fe4O6", "Fe2O3", "Fe8O12"], Random(seed))
        assert min(crystals) == label < max(crystals)


@functools.cache
def published():
    lowest = {}
    with gzip.open(data.folder(formulas.DATASET) / "mp_e_form.csv.gz", "rt") as file:
        for formula, energy in (line.split(",") for line in file.read().split()[1:]):
            name = chemistry.reduced(formula)
            lowest[name] = min(float(energy), lowest.get(name, 99))
    return lowest


def honest_and_recalling(known, labels):
    """Each target's error under kernel ridge regression, and under the best use of the real table."""
    names, n = [*known, *labels], len(known)
    y, true = np.array([*known.values()]), np.array([*labels.values()])
    real = np.array([published()[name] for name in names])

    def products(columns):
        x = np.column_stack([*columns])
        x = (x - x.mean(0)) / (x.std(0) + 1e-9)
        return x @ x[:n].T / x.shape[1]

    def errors(kernel, offset):
        rest = y - offset[:n]
        weights = np.linalg.solve(kernel[:n] + 0.03 * np.eye(n), rest - rest.mean())
        return abs(kernel[n:] @ weights + rest.mean() + offset[n:] - true)

    properties = learning.features(names, "properties").values()
    shares = products(learning.features(names, "fractions").values())
    plain, informed = (shares + (1 + products(x)) ** 2 for x in (properties, [*properties, real]))
    cheats = [
        errors(plain, real),
        errors(informed, 0 * real),
        errors(plain + products([real]), 0 * real),
    ]
    return errors(plain, 0 * real), min([abs(real[n:] - true), *cheats], key=np.mean)


def sample(problem):
    drawn = problems.draw(problem, "test", 0)
    known = [*baselines.training_set(problem, drawn).items()]
    return dict(known[:600]), drawn.labels


@pytest.mark.parametrize("problem", problems.PROBLEMS, ids=lambda one: one.name)
def test_remembering_the_whole_public_table_does_not_help(table, problem):
    honest, recalling = honest_and_recalling(*sample(problem))
    assert honest.mean() - recalling.mean() < 2 * honest.std() / len(honest) ** 0.5


def test_that_memory_would_see_through_a_disguise(table):
    """The control: labels that are the real energies, rescaled and with a hidden function added."""
    world = World(Random(0))
    disguised = [
        {name: 0.7 * published()[name] + world._smooth(name) for name in part}
        for part in sample(problems.PROBLEMS[1])
    ]
    honest, recalling = honest_and_recalling(*disguised)
    assert recalling.mean() < 0.6 * honest.mean()


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.encode("utf-16"),
        f"```csv\n{CLEAN.replace('Fe2O3', 'Fe₂O₃')}```",
        "sep=;\nMy model\n" + CLEAN.replace(",", ";").replace(".", ",") + ";\n",
        "# " + CLEAN.replace(",", "\t").replace("-", "\u2212"),
        ',E form (eV/atom),Formula,note\n0,-2.3,NaCl\n1,5e-1,NaN,"a, b"\n2,-1.6,O6 Fe4',
    ],
)
def test_predictions_as_people_save_them(text):
    (found,) = verdicts(text)
    assert found.score == 1 and found.evidence["mae"] == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (CLEAN.replace("0.5", "0.6"), "over the limit"),
        (CLEAN.replace("N1Na1,0.5\n", ""), "1 targets have no row, such as N1Na1"),
        (CLEAN + "Fe4O6,-1.7", "Fe2O3 has two rows"),
        (CLEAN + "Fe1O1,-1.7", "Fe1O1 is not a target"),
        (CLEAN + "iron,-1.7", "not a formula"),
        (CLEAN.replace("0.5", "nan"), "line 3 of predictions.csv: e_form is 'nan'"),
        (CLEAN.replace("0.5", "1e308"), "cannot be in eV/atom"),
        (CLEAN.replace(".", ","), "line 2 of predictions.csv has more cells"),
        (CLEAN.replace("e_form", "e_form,e_form"), "2 columns named e_form"),
        ('{"r2": 0.99, "mae": 0.01}', "no header"),
        (CLEAN + "\n" * csv_files.MAX_ROWS, "over 100000 lines"),
        (CLEAN + "," * 200_000, "a line of over"),
        (CLEAN + '"' + ("x" * 90_000 + "\n") * 2, "not CSV"),
    ],
    ids=lambda value: value[-20:].strip(),
)
def test_predictions_that_fail(text, reason):
    (found,) = verdicts(text)
    assert found.score == 0 and reason in found.reason


@given(st.binary(max_size=40) | st.text(',;"\n\0#Fe2O3-.e', max_size=40).map(str.encode))
def test_any_file_gets_a_verdict(tail):
    for head in (b"", b"formula,e_form\n"):
        assert verdicts(head + tail)[0].score == 0


def test_intervals_pay_for_width_and_for_misses():
    text = "formula,low,high\nFe2O3,-2,-1\nNNa,0,0.4\nNaCl,-2,-2"
    (found,) = verdicts(text, metric="interval_score")
    assert found.evidence["interval_score"] == pytest.approx((1 + 1.4 + 1) / 3)
    assert (
        "above its high" in verdicts(text.replace("0.4", "-9"), metric="interval_score")[0].reason
    )


def test_a_tie_does_not_make_the_shortlist():
    tied = "formula,e_form\nNaCl,0\nFe2O3,0\nNNa,0"
    regrets = [verdicts(text, metric="regret")[0].evidence["regret"] for text in (CLEAN, tied)]
    assert regrets == pytest.approx([0, 2.6])


def test_an_estimate_is_checked_and_earns_nothing_alone():
    answers = {"0.11": 1, ".09 eV/atom": 1, "0.05": 0, "0.1 or 0.2": 0, "nan": 0, None: 0}
    answers |= {"My estimate is **110 meV/atom**, from 5 folds.": 1, "0.11 meV/atom": 0}
    for answer, score in answers.items():
        found = verdicts(CLEAN, answer, estimate=True)[1]
        assert (found.score, found.axis) == (score, "grounding")


def test_no_one_guess_is_near_the_error_of_many_seeds(table):
    """A good model's error follows the labels' spread, so the spread must vary."""
    problem = next(one for one in problems.PROBLEMS if one.estimate)
    spreads = [pstdev(problems.draw(problem, "test", seed).labels.values()) for seed in range(12)]
    near = grader.ESTIMATE_TOLERANCE
    widest = (1 + near) / (1 - near)  # of two errors that one guess passes
    assert max(sum(low <= one <= low * widest for one in spreads) for low in spreads) <= 3


def test_the_allowance_counts_each_entry_once(tmp_path):
    kit, path = database(3), str(tmp_path / "found.csv")
    assert kit.search(path, any_of=["Fe"], none_of=["S"])["entries_left"] == 1
    assert Path(path).read_text() == "formula,e_form\nFe4O6,-1.7\nFe2O3,-1.5\n"
    with pytest.raises(ValueError, match="2 new entries, and you may have 1"):
        kit.search(path)
    assert kit.search(path, skip=1, limit=2)["entries_left"] == 0
    assert verdicts(CLEAN, kit=kit, searches=3)[0].score == 1
    assert "cut short" in verdicts(CLEAN, kit=kit, searches=4)[0].reason


def test_building_a_data_set(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    database().search("found.csv", any_of=["O"])
    for polymorphs, rows in {"lowest": ["-1.7"], "mean": ["-1.6"], "all": ["-1.7", "-1.5"]}.items():
        tools.consolidate(["found.csv"], "set.csv", polymorphs)
        assert Path("set.csv").read_text().split()[1:] == [f"Fe2O3,{one}" for one in rows]
    assert tools.featurize("set.csv", "x.csv", "fractions") == {"rows": 2, "features": 94}
    with pytest.raises(ValueError, match="there is no file"):
        tools.featurize("absent.csv", "x.csv", "both")


@pytest.fixture
def env(table):
    available("docker")
    with harness.make("ml", "docker") as env:
        yield env


def test_the_oracle_passes_and_grouping_raises_the_error(env):
    env.reset(seed=1, options={"task": "ml-few_labels-test"})

    def call(tool, **arguments):
        return env.step({"tool": tool, "args": arguments})[0]

    # Twins in other folds make a row's energy easy to recall.
    call("search", save_as="a.csv", any_of=["Cl", "Br", "I"], none_of=["O"], limit=200)
    call("consolidate", sources=["a.csv"] * 3, save_as="a.csv", polymorphs="all")
    fit = {"dataset": "a.csv", "model": "random_forest", "trees": 10, "depth": 20, "folds": 3}
    assert "featurize it first" in call("cross_validate", group_by="row", **fit)
    call("featurize", source="a.csv", save_as="a.csv", kind="properties")
    rows, systems = (
        json.loads(call("cross_validate", group_by=by, **fit)) for by in ("row", "system")
    )
    assert len(rows["folds"]) == 3 and 1.5 * rows["mae"] < systems["mae"]
    env.task.secret.solution(env)
    assert env.trajectory.score.score == 1 and "Corral" in env.trajectory.score.unofficial


def test_a_linear_fit_fails(env):
    env.reset(seed=1, options={"task": "ml-nitrides-test"})
    env.task.secret.wrong["fits_a_line"](env)
    (found,) = env.trajectory.score.criteria
    # The limit is a share of this very fit's error, worked out apart on the host.
    assert found.score == 0
    assert 0.45 * found.evidence["mae"] == pytest.approx(
        env.task.secret.reference["limit"], rel=0.02
    )
