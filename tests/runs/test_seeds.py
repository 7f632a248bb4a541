"""`--seeds`: an episode is a task, a seed and a trial."""

import contextlib
import dataclasses
import shutil
import sqlite3

import pytest

import harness
from harness.reports import report
from harness.reports.run_cache import current
from harness.runs import seeds
from harness.runs.paging import Reader
from harness.runs.store import Store
from support.generators import counting
from support.helpers import cli, equals, question
from support.paths import TESTS
from support.stored import write

FIXED = harness.Task(
    id="fixed", prompt="Seed 0.", secret=harness.Secret(grader=equals, reference="0")
)


class EvenSeeds:
    """Right on even seeds. It checks that its earlier trials are of its own instance."""

    def run(self, env, model, context):
        prompt, _ = env.reset()
        assert [one.prompt for one in context.earlier] == [prompt] * context.trial
        seed = int(prompt.split()[1].rstrip("."))
        env.step({"tool": "submit", "args": {"answer": str(seed + seed % 2)}})


def played(rows):
    return [(row["task"], row["seed"], row["trial"]) for row in rows]


def test_a_run_grows_seed_by_seed_and_plays_nothing_twice(tmp_path):
    def evaluate(offset=0, **options):
        tasks = [counting(offset), FIXED]
        return harness.evaluate(tasks, EvenSeeds, sandbox="embedded", out=tmp_path, **options)

    def format_and_attempts():
        with contextlib.closing(sqlite3.connect(tmp_path / "run.db")) as db:
            sql = "SELECT user_version, (SELECT count(*) FROM attempts) FROM pragma_user_version"
            return db.execute(sql).fetchone()

    evaluate()
    assert format_and_attempts() == (2, 2) and len(current(tmp_path).episodes) == 2
    evaluate(seeds=[1])
    results = evaluate(seeds="0-2", trials=2)
    wanted = [("count", seed, trial) for seed in range(3) for trial in range(2)]
    assert played(results.episodes) == [*wanted, ("fixed", 0, 0), ("fixed", 0, 1)]
    assert [row["instance"] for row in results.episodes] == [0, 0, 1, 1, 2, 2, None, None]
    assert format_and_attempts() == (2, 8) and results.summary["instances"] == 4
    assert results.tasks["count"].pass_at_k == pytest.approx({1: 2 / 3, 2: 2 / 3})
    assert results.total_score == pytest.approx((2 / 3 + 1) / 2)
    assert played(current(tmp_path).episodes) == played(results.episodes)
    assert evaluate().episodes == results.episodes
    with Reader(tmp_path) as store:
        assert [[one.seed for one in group] for group in store.groups()] == [
            [seed] * 2 for seed in (0, 1, 2, 0)
        ]
        assert store.head(store.counted("count", 1, 1)).seed == 1 and store.planned() == 8
    with pytest.raises(harness.UsageError, match=r"count from its generator, for seed [12]"):
        evaluate(offset=1, seeds=[7])


def test_a_chain_passes_on_the_answer_of_its_own_seed(tmp_path):
    flags = ["--agent", "oracle", "--sandbox", "embedded", "--out", tmp_path / "run", "--json"]
    result = cli("eval", "samplemath-chain-2", question(tmp_path), "--seeds", "4,9", *flags)
    links = [(f"samplemath-chain-{n}", seed, 0) for n in (1, 2) for seed in (4, 9)]
    assert played(result.json["episodes"]) == [*links, ("q", 0, 0)]
    assert result.json["summary"]["passed"] == 5
    assert cli("replay", tmp_path / "run", "--json").json["summary"]["same"] == 5


def test_the_tasks_that_a_seed_changes():
    first = dataclasses.replace(counting(0), after=["fixed"])
    last = dataclasses.replace(FIXED, id="last", after=["count"])
    lazy = dataclasses.replace(counting(0), id="lazy", labels={"fixed": True})
    tasks = [last, first, FIXED, lazy]
    assert seeds.by_task(tasks, [1, 2]) == {"count": [1, 2], "last": [1, 2]}
    assert seeds.by_task(tasks, {"count": [1], "last": [5]}) == {"count": [1, 5], "last": [5]}


@pytest.mark.parametrize("value", [[], [-1], [1.5], [True], 3, "9-1", range(10**9)])
def test_bad_seeds_are_refused_before_a_folder_is_made(tmp_path, value):
    with pytest.raises(harness.UsageError, match="seeds takes"):
        harness.evaluate(FIXED, "null", seeds=value, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_seed_and_seeds_exclude_each_other(run):
    assert "not both" in run("null", "--seed", 0, "--seeds", "0-1").err


def test_an_unfinished_instance_leaves_a_range_open(tmp_path):
    write(tmp_path, {("a", 0): [1]})
    with Store(tmp_path, write=True) as store:
        store.plan({}, [], {"a": "h"}, 1, seeds={"a": [1]})
    document = report.report([tmp_path])
    assert played(document["unfinished"]) == [("a", 1, 0)]
    assert document["summary"]["mean_score_range"] == [0.5, 1]


def test_a_lost_or_changed_instance_is_damage(tmp_path):
    write(tmp_path / "run", {("a", 0): [1], ("a", 1): [0]})
    scripts = ("DELETE FROM instances WHERE seed = 1", "UPDATE attempts SET seed = 0")
    for n, script in enumerate(
        (*scripts, "UPDATE attempts SET seed = NULL", "DROP TABLE instances")
    ):
        copy = shutil.copytree(tmp_path / "run", tmp_path / str(n))
        with contextlib.closing(sqlite3.connect(copy / "run.db")) as db:
            db.executescript(script)
        assert "is damaged" in cli("report", copy).err


def test_reading_the_first_format_leaves_its_file_as_it_is(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "run.db")) as db:
        db.executescript((TESTS / "samples/run-format-1.sql").read_text())
    before = (tmp_path / "run.db").read_bytes()
    with Store(tmp_path, check=True) as store:
        assert [[len(one.events) for one in group] for group in store.groups()] == [[4]]
    assert played(current(tmp_path).episodes) == [("q", 0, 0)]
    assert (tmp_path / "run.db").read_bytes() == before
