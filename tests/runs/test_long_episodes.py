"""What calls repeat is held and stored once, and reads back exactly as it was."""

import contextlib
import copy
import json
import pickle
import random
import shutil
import sqlite3

import pytest

import harness
from harness.pieces import Packed
from harness.runs.paging import Reader
from harness.runs.store import Store
from harness.training import exports, save_run
from harness.training.sequences import sequences
from harness.trajectory import BULKY, ModelCall
from support import long_episodes as made
from support.paths import TESTS

FORMATS = ("jsonl", "grpo", "art", "atif", "sft")


def dumps(episodes):
    """As text, which tells 1 from 1.0 and minds the order of keys."""
    return [json.dumps(one.model_dump(), default=repr) for one in episodes]


def query(folder, sql):
    with contextlib.closing(sqlite3.connect(folder / "run.db")) as db, db:
        return db.execute(sql).fetchall()


def stored(folder, turns, edit="none", **shape):
    draw = random.Random(0)
    events = made.play(draw, made.opening(draw), turns, [edit], **{"images": 0} | shape)
    save_run(folder, [made.ended(draw, events)], model="m")
    return folder


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Episodes, and a run of them in each format."""
    top = tmp_path_factory.mktemp("long")
    episodes = [one for seed in range(4) for one in made.episodes(seed)]
    save_run(top / "2", episodes, model="m")
    made.as_format_1(shutil.copytree(top / "2", top / "1"), episodes)
    return episodes, top / "1", top / "2"


def test_both_formats_give_back_what_was_stored(runs):
    episodes, first, second = runs
    before = (first / "run.db").read_bytes()
    for folder in (first, second):
        loaded = list(harness.load_run(folder))
        assert dumps(loaded) == dumps(episodes) and loaded == episodes
    assert dumps(pickle.loads(pickle.dumps(copy.deepcopy(loaded)))) == dumps(episodes)
    with Reader(second) as reader:
        assert reader.events(1, 0, -1, whole=True) == episodes[0].events
        for attempt, one in enumerate(episodes, 1):
            assert [e for e in reader.events(attempt, 0, -1) if e.kind == "step"] == one.steps
    assert (first / "run.db").read_bytes() == before


@pytest.mark.parametrize("form", FORMATS)
def test_an_export_is_that_of_the_plain_episodes(runs, tmp_path, monkeypatch, form):
    episodes, first, second = runs
    exports.export([second], form, tmp_path / "packed")
    monkeypatch.setattr(ModelCall, "packed", lambda call: call)
    exports.export([first], form, tmp_path / "plain")
    lines = (tmp_path / "packed").read_text().splitlines()
    assert lines and lines == (tmp_path / "plain").read_text().splitlines()
    assert lines == [json.dumps(json.loads(line)) for line in lines]
    if form == "jsonl":
        events = [one.model_dump()["events"] for one in episodes]
        assert [json.loads(line)["events"] for line in lines] == events


def test_a_call_continues_a_sequence_only_if_it_repeats_all_of_it(runs):
    def repeats(call, last):
        ids = last.prompt_token_ids and last.prompt_token_ids + last.token_ids
        said = [*last.request["messages"], last.message]
        own = call.prompt_token_ids and call.prompt_token_ids[: len(ids or [0])]
        return call.request["messages"][: len(said)] == said and own == ids

    for plain, loaded in zip(runs[0], harness.load_run(runs[2]), strict=True):
        wanted = []
        for call in (one for one in plain.model_calls if one.role == "policy"):
            chain = next((one for one in reversed(wanted) if repeats(call, one[-1])), None)
            chain.append(call) if chain else wanted.append([call])
        assert [[*one.calls.values()] for one in sequences(loaded, None) if one.calls] == wanted


@pytest.mark.parametrize("edit", ["none", "clock", "retokenise"])
def test_the_store_grows_with_what_is_new(tmp_path, edit):
    """Without the pages that an empty run has, which would flatter it."""
    sizes = [
        (stored(tmp_path / str(turns), turns, edit, size=4000) / "run.db").stat().st_size
        for turns in (0, 15, 45)
    ]
    assert sizes[2] - sizes[0] < 4.2 * (sizes[1] - sizes[0])  # repeating the chat gives 8


@pytest.mark.parametrize("form", FORMATS)
def test_an_export_leaves_every_call_packed(runs, tmp_path, monkeypatch, form):
    """Or it would hold every prompt of an episode at once."""
    seen, load = [], Store._load
    monkeypatch.setattr(Store, "_load", lambda *given: seen.append(load(*given)) or seen[-1])
    exports.export([runs[2]], form, tmp_path / "out")
    held = [call.held(name) for one in seen for call in one.model_calls for name in BULKY]
    assert held and all(isinstance(one, Packed) or len(str(one)) < 256 for one in held)


def test_an_image_is_stored_once_for_all_calls_and_episodes(tmp_path):
    (first,) = harness.load_run(stored(tmp_path, 6, images=1))
    save_run(tmp_path, [first.model_copy(update={"started": 1.0})], model="m")
    rows = query(tmp_path, "SELECT body FROM events UNION ALL SELECT text FROM pieces")
    everything = "".join(text or "" for (text,) in rows)
    assert len(query(tmp_path, "SELECT 1 FROM attempts")) == 2
    assert [everything.count(step.images[0][30:90]) for step in first.steps] == [1] * 6


def test_nothing_that_an_agent_or_a_reader_changes_reaches_another_record():
    draw = random.Random(1)
    calls = made.play(draw, made.opening(draw), 3, ["none"])[::2]
    wanted = dumps(calls)
    with harness.make(harness.Task(id="t", prompt="?"), "embedded") as env:
        env.reset(seed=0)
        for call in calls:
            env.record(call)
            call.request["messages"][0]["content"] = call.response["choices"] = "changed"
            call.prompt_token_ids.clear()
            call.token_ids.clear()
        first, *others = env.trajectory.model_calls
    assert dumps([first, *others]) == wanted
    assert type(first.prompt_token_ids) is list and type(dict(first)["response"]) is dict
    first.request["messages"][0]["content"] = "redacted"
    assert "redacted" in dumps([first.packed()])[0] and dumps(others) == wanted[1:]


@pytest.mark.parametrize(
    "sql",
    [
        "DROP TABLE pieces",
        "DELETE FROM pieces",
        "DELETE FROM pieces WHERE id = 2",
        "DELETE FROM pieces WHERE id = (SELECT max(id) FROM pieces)",
        "UPDATE pieces SET text = replace(text, '1', '2') WHERE id = 1",
        "UPDATE pieces SET parts = substr(parts, 17) WHERE parts IS NOT NULL",
    ],
)
def test_a_lost_or_changed_piece_is_damage(tmp_path, sql):
    kept = list(harness.load_run(stored(tmp_path, 3)))  # so this process still has the true ones
    query(tmp_path, sql)
    with pytest.raises(harness.UsageError, match="is damaged"):
        next(harness.load_run(tmp_path))
    assert kept


def test_a_run_of_format_1_keeps_its_episodes_when_it_is_written_to(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "run.db")) as db:
        db.executescript((TESTS / "samples/run-format-1.sql").read_text())
    (old,) = harness.load_run(tmp_path)
    new = made.episodes(0)[0]
    with Reader(tmp_path, write=True) as store:
        store.plan({}, [], {new.task: "h"}, 1)
        attempt = store.begin(new)
        for event in new.events:
            store.append(attempt, event)
        store.finish(attempt, new)
    assert dumps(harness.load_run(tmp_path)) == dumps([old, new])
    assert query(tmp_path, "PRAGMA user_version") == [(2,)]
