"""The estimators against brute force and SciPy, and the reports that show them."""

import csv
import itertools
import json
import math
import os
import random
import runpy
import subprocess
import sys
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from harness.reports import publish, report, statistics
from harness.runs.store import Store
from support.helpers import cli
from support.needs import needs
from support.paths import TESTS
from support.stored import write


@given(st.lists(st.booleans(), min_size=1, max_size=8), st.data())
def test_pass_at_k_is_the_mean_over_every_choice_of_k_trials(passes, data):
    k = data.draw(st.integers(1, len(passes)))
    choices = list(itertools.combinations(passes, k))
    counts = len(passes), sum(passes), k
    assert statistics.pass_at_k(*counts) == pytest.approx(fmean(map(any, choices)))
    assert statistics.pass_hat_k(*counts) == pytest.approx(fmean(map(all, choices)))


@given(st.floats(0, 1), st.integers(1, 4))
def test_pass_at_k_has_no_bias(chance, k):
    weights = [math.comb(6, c) * chance**c * (1 - chance) ** (6 - c) for c in range(7)]
    for estimate, truth in (
        (statistics.pass_at_k, 1 - (1 - chance) ** k),
        (statistics.pass_hat_k, chance**k),
    ):
        assert sum(w * estimate(6, c, k) for c, w in enumerate(weights)) == pytest.approx(
            truth, abs=1e-9
        )


@given(st.lists(st.floats(0, 1), min_size=1, max_size=300))
def test_an_interval_holds_the_mean_and_is_never_a_point(values):
    low, high = statistics.interval(values)
    assert 0 <= low <= fmean(values) <= high <= 1 and low < high


@pytest.mark.parametrize("tasks", [5, 12, 50, 200])
@pytest.mark.parametrize("shape", [(0.1, 0.1), (0.1, 1), (2, 2), (1, 0.05)])
def test_intervals_cover_the_truth_when_a_tasks_trials_are_alike(tasks, shape):
    """With (0.1, 0.1), an interval over episodes instead of tasks covers about half the time."""
    draw, covered = random.Random(0), 0
    for _ in range(400):
        chances = [draw.betavariate(*shape) for _ in range(tasks)]
        low, high = statistics.interval(
            [fmean(draw.random() < p for _ in range(8)) for p in chances]
        )
        covered += low <= shape[0] / sum(shape) <= high
    assert covered / 400 >= 0.925


@pytest.fixture(scope="module")
def simulation():
    return runpy.run_path(str(TESTS.parent / "benchmarks/intervals.py"))


@pytest.mark.parametrize("tasks", [5, 12, 20])
def test_intervals_cover_the_truth_for_dense_scores(simulation, tasks):
    for interval, cases in (
        (statistics.interval, simulation["SCORES"]),
        (statistics.difference_interval, simulation["DIFFERENCES"]),
    ):
        for name, case in cases.items():
            assert simulation["of_values"](interval, case, tasks, 300) >= 0.915, name


@pytest.mark.parametrize(("tasks", "seeds"), [(1, 30), (6, 8)])
def test_intervals_cover_the_truth_for_instances_of_generators(simulation, tasks, seeds):
    found = simulation["of_generators"](tasks, seeds, 100)
    assert len(found) == (2 if tasks == 1 else 4) and min(found.values()) >= 0.9


@given(
    st.lists(
        st.one_of(st.floats(-0.1, 1), st.sampled_from([0, 0.08, 1, -1])), min_size=1, max_size=24
    ),
    st.sampled_from([0.05, 0.005]),
    st.booleans(),
)
def test_the_interval_leaves_out_0_just_if_the_test_rejects(differences, alpha, uneven):
    weights = [1 + n % 3 for n in range(len(differences))] if uneven else None
    low, high = statistics.difference_interval(differences, weights, alpha)
    assert (low > 0 or high < 0) == (statistics.paired_p_value(differences, weights) < alpha)
    assert -1 <= low <= fmean(differences, weights) <= high <= 1


def test_thirty_tasks_that_each_gain_a_little(tmp_path):
    a, b = (
        write(tmp_path / str(gain), {f"t{n}": [n / 40 + gain] for n in range(30)})
        for gain in (0, 0.08)
    )
    assert "+0.080 [+0.06, +0.09]; better on 30, worse on 0; p = 1.9e-09" in cli("report", a, b).out


def test_more_seeds_narrow_only_the_interval_for_these_generators(tmp_path):
    def summary(name, scores, seeds):
        run = write(tmp_path / name, {(t, s): [scores[t](s)] for t in scores for s in range(seeds)})
        return report.report([run])["summary"]

    both = {"a": lambda seed: 1, "b": lambda seed: 0}
    few, many = summary("few", both, 2), summary("many", both, 30)
    assert few["mean_score_interval"] == many["mean_score_interval"] and many["instances"] == 60
    assert few["seeds_interval"][0] < 0.2 and 0.35 < many["seeds_interval"][0] < 0.5
    lone = summary("lone", {"a": lambda seed: seed % 2}, 60)
    assert (lone["unit"], lone["mean_score_interval"]) == ("instances", many["seeds_interval"])
    text = cli("report", tmp_path / "many").out
    assert len(text.splitlines()) < 22 and "going by 60 instances" in text
    assert cli("report", tmp_path / "many", "--detail").out.count("\n") > 70


def test_runs_are_paired_on_the_seeds_that_they_share(tmp_path):
    a = write(tmp_path / "a", {("t", seed): [int(seed < 2)] for seed in range(10)})
    b = write(tmp_path / "b", {("t", seed): [1] for seed in range(2, 12)})
    (pair,) = report.report([a, b])["summary"]["comparisons"]
    assert (pair["instances"], pair["difference"], pair["p_value"]) == (8, 1, 2 / 2**8)


def test_environments_weigh_alike_in_their_own_mean_and_models_are_not_pooled(tmp_path):
    scores = {"a1": [1], "a2": [1], "a3": [1], "b1": [0]}
    runs = [write(tmp_path / str(n), scores, model=name) for n, name in enumerate("xxy")]
    same, mixed = (report.report(some)["summary"] for some in (runs[:2], runs))
    assert (same["mean_score"], same["mean_over_envs"], same["pooled"]) == (0.75, 0.5, True)
    assert (mixed["mean_score"], mixed["pass_at_k"], mixed["scored"]) == (None, {"1": None}, 12)
    assert mixed["by_env"]["a"]["mean_score"] is None and mixed["runs"][2]["mean_score"] == 0.75


def test_many_comparisons_are_corrected_for_their_number(tmp_path):
    runs = [write(tmp_path / str(n), {f"t{t}": [n / 2] for t in range(6)}) for n in range(3)]
    pair = report.report(runs)["summary"]["comparisons"][0]
    assert (pair["p_value"], pair["adjusted_p_value"]) == (2 / 64, 6 / 64)
    assert pair["adjusted_interval"][0] < 0 < pair["interval"][0]
    assert "corrected for 3 comparisons" in cli("report", *runs).out


def test_unseen_usage_is_unknown_and_not_0(tmp_path):
    with Store(write(tmp_path, {"a": [1]}), write=True) as store:
        unseen = next(store.trajectories()).model_copy(update={"unseen_usage": True})
        store.finish(store.begin(unseen), unseen)
    summary = report.report([tmp_path])["summary"]
    assert (summary["tokens"], summary["cost"]) == (None, None)
    assert "Tokens unknown, cost unknown" in cli("report", tmp_path).out


def test_on_many_tasks_the_interval_is_the_usual_one():
    draw = random.Random(0)
    values = [draw.random() for _ in range(2000)]
    usual = stats.ttest_1samp(values, 0).confidence_interval()
    assert statistics.interval(values) == pytest.approx(usual, abs=2e-4)


@pytest.mark.parametrize(
    ("better", "worse"), [(6, 0), (9, 4), (40, 22), (130, 100), (0, 0), (150, 150)]
)
def test_on_passes_and_failures_the_paired_test_is_mcnemars(better, worse):
    exact = stats.binomtest(better, better + worse).pvalue if better else 1
    found = statistics.paired_p_value([1] * better + [-1] * worse + [0] * 7)
    assert found == pytest.approx(exact, abs=2e-3)


@given(st.lists(st.integers(-4, 4), min_size=2, max_size=8))
def test_the_paired_test_agrees_with_scipy(quarters):
    differences = [one / 4 for one in quarters]
    expected = stats.permutation_test(
        [differences], sum, permutation_type="samples", vectorized=False
    )
    assert statistics.paired_p_value(differences) == pytest.approx(expected.pvalue)


def test_a_report_weighs_tasks_alike_and_leaves_errors_out(tmp_path):
    write(
        tmp_path,
        {"a1": [1, 1, 0, 0], "a2": [0.5, None, None, None], "b1": [1, 1, 1, 1], "b2": [None] * 4},
    )
    result = cli("report", tmp_path, "--k", "1,2", "--k", 5, "--json")
    summary = result.json["summary"]
    assert (result.code, summary["errors"], summary["scored"], summary["tasks"]) == (1, 7, 9, 3)
    assert (summary["mean_score"], summary["success_rate"]) == (pytest.approx(2 / 3), 0.5)
    assert summary["pass_at_k"] == {"1": 0.5, "2": pytest.approx((5 / 6 + 1) / 2), "5": None}
    assert summary["pass_hat_k"]["2"] == pytest.approx((1 / 6 + 1) / 2)
    assert summary["tasks_with_k"] == {"1": 3, "2": 2, "5": 0}
    assert {name: one["mean_score"] for name, one in summary["by_env"].items()} == {
        "a": 0.5,
        "b": 1,
    }
    assert (
        summary["by_capability"]["all"]["episodes"] == 16
        and summary["by_task"]["b2"]["mean_score"] is None
    )
    text = cli("report", tmp_path, "--k", "2,5").out
    assert "on the 2 tasks with 2 scored trials" in text and "No pass@5" in text


def test_repeating_trials_does_not_narrow_the_interval(tmp_path):
    once, often = (
        write(tmp_path / str(n), {"a": [1] * n, "b": [0] * n, "c": [1] * n}) for n in (1, 30)
    )
    first, second = cli("report", once, often, "--json").json["summary"]["runs"]
    assert first["mean_score_interval"] == second["mean_score_interval"]


def test_two_runs_are_compared_on_the_tasks_that_they_share(tmp_path):
    a = write(
        tmp_path / "a",
        {f"t{n}": [0, 0] for n in range(6)} | {"same": [1], "failed": [1], "edited": [0]},
    )
    b = write(tmp_path / "b", {f"t{n}": [1, 0] for n in range(6)} | {"same": [1], "failed": [None]})
    write(b, {"edited": [1]}, digest="other")
    (pair,) = cli("report", a, b, "--json").json["summary"]["comparisons"]
    assert [pair[key] for key in ("tasks", "unpaired", "changed", "better", "worse")] == [
        7,
        1,
        1,
        6,
        0,
    ]
    assert (pair["difference"], pair["p_value"]) == (pytest.approx(3 / 7), 2 / 64)
    assert "p = 0.031" in cli("report", a, b).out


def test_in_csv_text_stays_text(tmp_path):
    names = ["=1+1", "+x", "-x", "@x", " =x", "\tx", "007", "1e5", "3-4", "TRUE"]
    write(tmp_path, {name: [0.5] for name in [*names, 'a;=b,"c"\nÅ']}, unofficial="why")
    cli("report", tmp_path, "--csv", tmp_path / "new/out.csv")
    with open(tmp_path / "new/out.csv", encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["task"] for row in rows] == [*(f"'{name}" for name in names), 'a;\'=b,"c"\nÅ']
    assert (rows[0]["score"], rows[0]["unofficial"]) == ("0.5", "why")


@given(st.text('=+-@;\t\r\n "a1'))
def test_no_cell_starts_a_formula_whatever_the_separator(text):
    cell = publish.as_text(text)
    for separator in ";\t\n\r":
        assert not any(part.lstrip(" ").startswith(tuple("=+-@")) for part in cell.split(separator))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--k", "0"], "above 0"),
        (["--k", "two"], "above 0"),
        (["--k", "3", "--trials", "2"], "at least --trials 3"),
        (["--csv", "."], "is a folder"),
        (["--csv", "x/run.db"], "would replace"),
        (["--max-cost", "nan"], "above 0"),
    ],
)
def test_bad_report_options_are_refused_before_the_run(run, tmp_path, flags, message):
    result = run("oracle", *flags)
    assert result.code == 2 and message in result.err and not (tmp_path / "run").exists()


def test_wandb_offline(tmp_path):
    needs("wandb")
    from wandb.proto.wandb_internal_pb2 import Record

    write(tmp_path / "run", {"a1": [1, 0], "a2": [1, None]})
    write(tmp_path / "run", {"b1": [0, 0]}, unofficial="why")
    homes = dict.fromkeys(("HOME", "WANDB_DIR"), str(tmp_path))
    command = [sys.executable, "-m", "harness", "report", "run", "--wandb", "demo", "--json"]
    done = subprocess.run(
        command,
        cwd=tmp_path,
        env=os.environ | homes | {"WANDB_MODE": "offline"},
        capture_output=True,
        text=True,
    )
    identity = json.loads(done.stdout)["summary"]["runs"][0]["id"]
    (folder,) = tmp_path.glob(f"wandb/offline-run-*-{identity}")
    # LevelDB's log: a 7-byte header, then records with 7-byte heads, here all in the first block.
    data, at, records = next(folder.glob("*.wandb")).read_bytes(), 7, []
    while at < len(data) and data[at + 6] == 1:
        size = int.from_bytes(data[at + 4 : at + 6], "little")
        records.append(Record.FromString(data[at + 7 : at + 7 + size]))
        at += 7 + size
    logged = {
        item.key or item.nested_key[0]: item.value_json
        for one in records
        for item in one.history.item
    }
    assert (float(logged["env/a/mean_score"]), float(logged["env/a/pass@2"])) == (0.75, 1)
    assert (
        float(logged["unofficial/overall/mean_score"]) == 0.5 and "overall/mean_score" not in logged
    )
    assert "demo" in [one.run.project for one in records]
    table = json.loads(next(folder.rglob("*.table.json")).read_text())
    assert [row[table["columns"].index("score")] for row in table["data"]] == [1, 0, 1, None, 0, 0]
