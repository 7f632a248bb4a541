"""The means of graders' raw measures."""

from harness.runs.store import Store
from harness.trajectory import Criterion, Score, Trajectory
from support.helpers import cli


def stored(folder, measures, model=None):
    """A run of {(task, seed): its trials' measures}. The task `c` has another unit."""
    fixed = {"agent": {"name": "a"}, "model": model, "protocol": None, "seed": 0}
    axes = dict.fromkeys(("score", "correctness", "grounding", "efficiency"), 0.5)
    with Store(folder, write=True) as store:
        for (task, seed), values in measures.items():
            store.plan(fixed, [], {task: "h"}, len(values), seeds={task: [seed]})
            for trial, value in enumerate(values):
                given = {"measure": value, "unit": "eV" if task == "c" else "meV"}
                criteria = [Criterion(name="gap", score=0.5, **given)]
                one = Trajectory(task=task, env="e", task_hash="h", seed=seed, trial=trial)
                one.status = "scored"
                one.score = Score(formula="product", criteria=criteria, contract=[], **axes)
                store.finish(store.begin(one), one)
    return folder


def test_tasks_and_instances_weigh_the_same_and_units_stay_apart(tmp_path):
    values = {("a", 0): [1, 3], ("a", 1): [10, None], ("b", 0): [20, None]}
    run = stored(tmp_path / "one", values | {("c", 0): [1e308, 1e308]})
    summary = cli("report", run, "--json").json["summary"]
    gap = {"criterion": "gap", "unit": "meV"}
    assert summary["mean_measures"] == [
        gap | {"mean": 13, "episodes": 4, "unmeasured": 2},
        gap | {"unit": "eV", "mean": 1e308, "episodes": 2, "unmeasured": 2},
    ]
    assert summary["by_task"]["a"]["mean_measures"] == [
        gap | {"mean": 6, "episodes": 3, "unmeasured": 1}
    ]
    assert ["gap", "13", "meV", "4", "2"] in map(str.split, cli("report", run).out.splitlines())
    both = cli("report", run, stored(tmp_path / "two", values, "m"), "--json").json["summary"]
    assert both["mean_measures"] is None and both["runs"][1]["mean_measures"][0]["mean"] == 13
