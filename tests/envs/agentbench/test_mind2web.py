import collections
import json
import os
import pickle
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import harness
from harness.envs.agentbench.mind2web import demo, records
from harness.envs.agentbench.mind2web.inside import page
from harness.envs.agentbench.mind2web.inside.game import Rounds, f1
from harness.envs.agentbench.mind2web.protocol import parse
from harness.tasks import catalog
from support.games import call, playing, task_of, texts
from support.helpers import cli


def node(tag, number, inner="", attributes=""):
    return f'<{tag} backend_node_id="{number}" {attributes}>{inner}</{tag}>'


def link(number):
    return node("a", number, f"<text>link{number}</text>")


def rounds(count=10, seed=0):
    html = node("html", "top", "".join(map(link, range(count))))
    state = {
        "name": "n",
        "html": html,
        "task": "t",
        "previous": [],
        "candidates": list(map(str, range(count))),
    }
    return Rounds(state, seed)


def ranks_of(record, first=0):
    """The right element ranks `first`, and the others in the page's order from 1."""
    return {
        f"{record['annotation_id']}_{action['action_uid']}": {
            one[page.ID]: rank or first
            for rank, one in enumerate(action["pos_candidates"] + action["neg_candidates"])
        }
        for action in record["actions"]
    }


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HARNESS_DATA", str(tmp_path))
    monkeypatch.setenv("HARNESS_CACHE", str(tmp_path / "cache"))
    (tmp_path / "agentbench/mind2web/data_std").mkdir(parents=True)
    return tmp_path / "agentbench/mind2web"


def supply(home):
    """Twelve steps in two files. In the last four, the right element is ranked too low."""
    first, second, third = demo.records()
    (home / "data_std/a.json").write_text(json.dumps([first, second]))
    (home / "data_std/b.json").write_text(json.dumps([third]), "utf-8-sig")
    ranks = collections.defaultdict(
        dict, ranks_of(first) | ranks_of(second, np.int64(9)) | ranks_of(third, 10)
    )
    (home / "scores_all_data.pkl").write_bytes(
        pickle.dumps({"scores": {"x": np.float32(1)}, "ranks": ranks})
    )


def test_pruning_keeps_three_siblings_a_side_and_drops_bare_wrappers():
    inner = node("div", 20, node("div", 21, "".join(map(link, range(9)))))
    html, choices = page.show(node("html", 30, inner + node("p", 31, "<text>far</text>")), ["4"])
    links = [f"<a{' id=0' * (n == 4)}> link{n} </a>" for n in range(1, 8)]
    assert html == f"<html> <div> {' '.join(links)} </div> </html>"
    assert choices == [("4", "<a id=0> link4 </a>")]


def test_pruning_keeps_50_descendants_down_to_a_depth():
    wide = page.show(
        node("ul", "c", "".join(node("li", n, "", f'title="t{n}"') for n in range(60))), ["c"]
    )[0]
    assert "t49 " in wide and "t50" not in wide
    deep = ""
    for level in range(9, 0, -1):
        deep = node("b", level, deep, f'title="t{level}"')
    shown = page.show(node("p", "c", deep), ["c"])[0]
    assert "t6" in shown and "t7" not in shown


def test_attributes_text_and_choices_are_cut():
    attributes = 'data_pw_testid_buckeye="1" role="none" alt="http://x" title="Go Now" name="go now" value="a b c d e f" label="fifteenletterss ok"'
    words = " ".join(f"w{n}" for n in range(25))
    html, ((_, choice),) = page.show(node("a", 1, f"<text>{words}</text>", attributes), ["1"])
    assert html == f"<a id=0 ok go now a b c d e> {words.partition(' w20')[0]} </a>"
    assert choice == "<a id=0 ok go now a b c d e>"


@pytest.mark.parametrize(
    "html",
    ["<a>", '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "<a>" * 300 + "</a>" * 300],
    ids=range(3),
)
def test_a_page_that_is_broken_or_too_deep_is_refused(html):
    with pytest.raises(ValueError, match="a page"):
        page.parse(html)


def test_each_rounds_choice_comes_back_and_the_last_one_counts():
    kit = rounds()
    first = kit.shown
    assert first == sorted(first) and not kit.choose("B", "CLICK").done
    second = kit.shown
    assert len({*first, *second}) == 10 and not kit.choose("F", "CLICK").done
    assert kit.shown == sorted([first[0], second[4]])
    assert kit.choose("C", "TYPE", "x").done and kit.picked == (max(first[0], second[4]), "TYPE x")


@pytest.mark.parametrize(
    ("letters", "picks"),
    [("AA", False), ("BA", True), ("AB", True), ("BBA", False), ("BBD", False)],
)
def test_none_of_the_above(letters, picks):
    kit = rounds()
    assert [kit.choose(letter).done for letter in letters][-2:] == [False, True]
    assert bool(kit.picked) == picks


def test_the_shuffle_follows_the_seed():
    assert rounds(seed=1).opening() == rounds(seed=1).opening() != rounds(seed=2).opening()


@pytest.mark.parametrize(
    ("given", "wanted", "score"),
    [
        ("TYPE New York", "TYPE New York", 1),
        ("TYPE new York", "TYPE New York", 2 / 3),
        ("TYPE a a", "TYPE a b c", 2 / 3),
        ("CLICK x", "CLICK", 2 / 3),
        ("", "CLICK", 0),
    ],
)
def test_f1_worked_out_from_the_rule(given, wanted, score):
    assert f1(given, wanted) == pytest.approx(score)


@pytest.mark.parametrize(
    ("element", "value", "scores"),
    [
        ("author", "Shelley Mary", [1, 1, 1]),
        ("author", "Mary", [0, 1, 0.8]),
        ("<a id", "Mary Shelley", [0, 0, 1]),
    ],
)
def test_step_success_element_accuracy_and_operation_f1(element, value, scores):
    with playing(task_of("mind2web:demo", 4)) as (env, seen, _):
        while not env.trajectory.status:
            letters = [
                line[0] for line in seen.split("\n") if line[1:4] == ". <" and element in line
            ]
            seen, reward, *_, info = env.step(
                call("choose", letter=[*letters, "A"][0], operation="TYPE", value=value)
            )
        assert [one["score"] for one in info["score"]["criteria"]] == pytest.approx(scores)
        assert reward == scores[0]


def test_the_tools_never_hold_the_label():
    record = next(demo.records())
    step = next(records.steps(record, None))
    action = record["actions"][0]
    other = next(one for one in action["neg_candidates"] if one[page.ID] in step["candidates"])
    ranks = {
        "Valley Rail_0": {
            one[page.ID]: 10 * (one[page.ID] not in step["candidates"])
            for one in action["pos_candidates"] + action["neg_candidates"]
        }
    }
    action["neg_candidates"] = [
        one for one in action["neg_candidates"] if one is not other
    ] + action["pos_candidates"]
    action["pos_candidates"], action["operation"] = [other], {"op": "CLICK", "value": "x"}
    relabelled = next(records.steps(record, ranks))
    assert {key for key in step if step[key] != relabelled[key]} == {"elements", "operation"}
    state = task_of("mind2web:demo").secret.state
    assert (
        state.keys() == {"name", "task", "previous", "html", "candidates"}
        and state["previous"] == []
    )


def test_the_loader_flattens_steps_and_keeps_the_ten_best_candidates(home):
    supply(home)
    tasks = [task.instance(0) for task in catalog.select(["mind2web:test"])[:13]]
    assert [len(task.secret.state["previous"]) for task in tasks[:12]] == [0, 1, 2, 3] * 3
    assert [len(task.secret.state["candidates"]) for task in tasks[:12:4]] == [10, 10, 9]
    assert ["broken" in task.labels for task in tasks[:12:4]] == [False, False, True]
    assert (
        tasks[4].secret.reference["operation"] == "TYPE Mary Shelley"
        and "stand_in" not in tasks[4].labels
    )
    assert "only 12 steps" in tasks[12].skip
    (home / "scores_all_data.pkl").unlink()
    unranked = task_of("mind2web:test", 8).instance(0)
    assert (
        "random wrong ones" in unranked.labels["stand_in"] and unranked.secret.reference["elements"]
    )


def test_a_pickle_runs_no_code(home):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(home / "ran"),)

    supply(home)
    for content, cause in (
        (pickle.dumps(Trap()), "only plain data"),
        (b"", "no pickle"),
        (pickle.dumps({"ranks": {}}), "ranks lack"),
    ):
        (home / "scores_all_data.pkl").write_bytes(content)
        with pytest.raises(harness.UsageError, match=cause):
            task_of("mind2web:test").instance(0)
    assert not (home / "ran").exists()


def test_the_demonstrations_are_shown_in_each_fresh_history_and_are_never_tasks(
    agentbench, home, tmp_path
):
    shutil.copytree(agentbench / "mind2web/prompt", home / "prompt")
    result = cli(
        "eval",
        "mind2web:dev",
        "mind2web:test",
        "--agent",
        "oracle",
        "--out",
        tmp_path / "run",
        "--json",
    )
    assert [one["status"] for one in result.json["episodes"]] == ["skipped"] * 200
    assert "data_dev/*.json" in result.json["episodes"][0]["reason"]
    supply(home)
    shots = [
        one["content"] for one in json.loads((home / "prompt/llm_prompt_cot.json").read_text())
    ]
    with playing(task_of("mind2web:test", 8), "agentbench") as (env, _, info):
        later = texts(env.step(reply := "Answer: B\nAction: TYPE\nValue: alumina")[4])
        assert texts(info)[:-1] == later[:-1] == shots[:6] and texts(info)[-1] != later[-1]
        _, reward, terminated, _, info = env.step(reply)
        assert (
            terminated and [reward, *(one["score"] for one in info["score"]["criteria"])] == [0] * 4
        )


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("Answer: C.\nAction: SELECT\nValue: Pick up \nmore", ("C", "SELECT", "Pick up")),
        ("Answer: B Answer: C Action: CLICK", ("B", "CLICK", "")),
        ("It is B. Action: click", ("A", None, "")),
    ],
)
def test_replies(reply, expected):
    assert tuple(parse(reply)["args"].values()) == expected


@given(st.text("ab \n"), st.text("ab \n"))
def test_f1_is_symmetric_and_is_1_only_for_the_same_words(one, other):
    assert 0 <= f1(one, other) == f1(other, one) <= 1
    assert (f1(one, other) == 1) == (set(one.split()) == set(other.split()))
