"""Exports, and the real ART and Harbor reading them."""

import base64
import json
import threading
import tracemalloc
from statistics import fmean, stdev

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import harness
from harness.training import exports, grpo, parquet, save_run
from harness.training.sequences import sequences
from harness.trajectory import ModelCall, Trajectory
from support.exported import consumer, episode, exported
from support.helpers import cli, leftovers, question
from support.paths import TESTS
from support.scripted import ScriptedModel, calls, ids

pytestmark = pytest.mark.xdist_group("exports")  # so that its runs are played once

ARTS = ["openpipe-art==0.5.18", "openpipe-art==0.5.23"]
TOKENS = ["--agent-arg=logprobs=true", "--agent-arg=return_token_ids=true"]
LOOK = calls(("bash", {"command": "echo 42 | tee out"}), ("bash", {"command": "true"}))


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """`tools` has the rewards 1, 0, an error and 1 on q, and 1 four times on `same`."""
    top = tmp_path_factory.mktemp("runs")
    question(top), question(top, "same", human_prompt_seed="Always right.")
    answers = ["42", "41", None, "42"]

    def act(request):
        if len(request["messages"]) == 2:
            return LOOK
        answer = "42" if "Always" in request["messages"][1]["content"] else answers.pop(0)
        return calls(("submit", {"answer": answer})) if answer else (424, "bad request")

    plans = {
        "tools": (["toolcalling", top / "same", "--trials", 4, *TOKENS], [act]),
        "planner": (
            ["planner", *TOKENS],
            ["Plan.", "hm", "```bash\nls\n```", "Final Answer: x", "Final Answer: 42"],
        ),
        "text": (
            ["reflexion", "--trials", 2, "--agent-arg=reflection_model=other"],
            ["Final Answer: 1", "Note.", "Final Answer: 42"],
        ),
        "nameless": (["toolcalling"], [calls((None, {})), "Final Answer: 42"]),
        "oracle": (["oracle"], [""]),
    }
    with ScriptedModel() as server:
        for name, (flags, server.replies) in plans.items():
            cli(
                "eval",
                top / "q",
                "--agent",
                *flags,
                *server.flags,
                "--sandbox",
                "embedded",
                "--workers",
                1,
                "--out",
                top / name,
            )
    return top


def export(runs, name, form, *flags):
    return exported([runs / name], form, *flags)


def test_grpo_leaves_errors_out_and_masks_all_but_the_policys_tokens(runs):
    summary, (mixed, same) = export(runs, "tools", "grpo", "--strict")
    assert (mixed["rewards"], [one["trial"] for one in mixed["errors"]]) == ([1, 0, 1], [2])
    assert mixed["advantages"] == pytest.approx([0.577, -1.155, 0.577], abs=1e-3)
    assert (same["advantages"], same["equal_rewards"], mixed["equal_rewards"]) == (
        [0] * 4,
        True,
        False,
    )
    first = next(harness.load_run(runs / "tools")).model_calls
    assert mixed["prompt"] == first[0].request["messages"]
    (sequence,) = mixed["rollouts"][0]["sequences"]
    assert sequence["token_ids"] == first[1].prompt_token_ids + first[1].token_ids
    triples = zip(sequence["token_ids"], sequence["loss_mask"], sequence["logprobs"], strict=True)
    sampled = [(number, logprob) for number, mask, logprob in triples if mask]
    expected = ids(LOOK) + ids(calls(("submit", {"answer": "42"})))
    assert sampled == [(number, -number / 1000) for number in expected]
    assert [sequence["messages"][place]["role"] for place in sequence["sampled"]] == [
        "assistant"
    ] * 2
    counts = [
        summary[key]
        for key in ("groups", "equal_reward_groups", "scored", "errors", "trainable_tokens")
    ]
    assert counts == [2, 1, 7, 1, 7 * len(expected)] and not summary["warnings"]


def test_a_fresh_history_starts_a_new_sequence(runs):
    _, (group,) = export(runs, "planner", "grpo")
    assert [one["sampled"] for one in group["rollouts"][0]["sequences"]] == [[2, 4], [2, 4, 6]]


def test_without_ids_it_says_so_by_name_and_strict_refuses(runs):
    summary, (group,) = export(runs, "text", "grpo")
    assert (summary["policy_calls"], summary["trainable_tokens"]) == (2, 0)  # not the other model's
    assert (
        "2 lack token ids" in summary["warnings"][0] and "not independent" in summary["warnings"][1]
    )
    assert [one["token_ids"] for one in group["rollouts"][1]["sequences"]] == [None]
    before = (runs / "text.grpo").read_text()
    refused = cli(
        "export", runs / "text", "--format", "grpo", "--out", runs / "text.grpo", "--strict"
    )
    assert refused.code == 2 and "A call in q lacks token ids" in refused.err
    assert (runs / "text.grpo").read_text() == before and not list(runs.glob(".text*"))


def test_an_oracles_steps_are_context_only(runs):
    summary, (group,) = export(runs, "oracle", "grpo")
    (sequence,) = group["rollouts"][0]["sequences"]
    assert [one["role"] for one in sequence["messages"]] == ["user", *["assistant", "tool"] * 2]
    assert sequence["sampled"] == [] and "nothing is trainable" in summary["warnings"][0]


def test_jsonl_loses_nothing(runs):
    _, lines = export(runs, "tools", "jsonl")
    for line in lines:
        for file in line["files"]:
            file["content"] = base64.b64decode(file["content"])
    assert [Trajectory(**line) for line in lines] == list(harness.load_run(runs / "tools"))
    assert lines[0]["files"][0]["content"] == b"42\n"


@pytest.mark.parametrize("form", ["grpo", "jsonl"])
def test_our_own_layouts_keep_every_key_of_version_1(runs, form):
    def paths(value, at=""):
        if isinstance(value, dict):
            inner = {
                k: v
                for k, v in value.items()
                if at.count(".") < 3 and k not in ("request", "response", "sandbox", "labels")
            }
            return {f"{at}.{key}" for key in inner}.union(
                *(paths(one, f"{at}.{key}") for key, one in inner.items())
            )
        return set().union(*(paths(one, at) for one in value)) if isinstance(value, list) else set()

    sample = json.loads(TESTS.joinpath("samples", f"{form}-version-1.json").read_text())
    assert paths(sample) <= paths(export(runs, "tools", form)[1][0])


@pytest.mark.parametrize("name", ["x", "x.parquet"])
def test_a_file_that_cannot_be_written(runs, name):
    result = cli("export", runs / "tools", "--format", "art", "--out", f"/dev/null/{name}")
    assert result.code == 2 and "Cannot write" in result.err


def decoded(value, kind):
    if value is None:
        return None
    if isinstance(kind, pa.StructType):
        return {field.name: decoded(value[field.name], field.type) for field in kind}
    if isinstance(kind, pa.ListType):
        return [decoded(one, kind.value_type) for one in value]
    return json.loads(value) if isinstance(kind, pa.JsonType) else value


@pytest.mark.parametrize("form", ["sft", "grpo", "art", "atif", "jsonl"])
def test_parquet_holds_what_json_lines_do(runs, form, monkeypatch):
    monkeypatch.setattr(parquet, "_ROW_GROUP_BYTES", 1)
    folders, out = [runs / name for name in ("oracle", "tools", "text")], runs / "all.parquet"
    cli("export", *folders, "--format", form, "--out", out)
    file, lines = pq.ParquetFile(out), exported(folders, form)[1]
    rows = [decoded(row, pa.struct(file.schema_arrow)) for row in file.read().to_pylist()]
    assert rows == lines and file.num_row_groups == len(lines) > 3
    none = "--min-score=0.3", "--max-score=0.4"
    assert cli("export", *folders, "--format", form, "--out", out, *none).code == 1
    assert pq.read_table(out).to_pydict() == {name: [] for name in rows[0]}


def call(messages, prompt, reply):
    request = {"model": "m", "messages": messages}
    return ModelCall(
        role="policy",
        request=request,
        response={},
        text="a",
        prompt_token_ids=prompt,
        token_ids=reply,
        started=0,
        seconds=0,
    )


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["extends", "retokenised", "window"]),
            st.lists(st.integers(1, 3), min_size=1, max_size=4),
        ),
        max_size=8,
    )
)
def test_every_sampled_token_is_trained_once_after_exactly_its_own_prompt(turns):
    messages, known, events = [], [], []
    for number, (kind, reply) in enumerate(turns):
        messages = [*messages[kind == "window" :], {"role": "user", "content": str(number)}]
        known = [100 + number, *known[1:], 9] if kind != "extends" else [*known, 9]
        events.append(call(messages, known, reply))
        messages, known = [*messages, {"role": "assistant", "content": "a"}], known + reply
    judged = call(messages, [1], [1]).model_copy(update={"role": "judge"})
    found = sequences(
        Trajectory(task="t", env="e", task_hash="", seed=0, events=[*events, judged]), "m"
    )
    trained = [
        one.token_ids[: at + 1]
        for one in found
        for at, mask in enumerate(one.loss_mask or ())
        if mask
    ]
    assert trained == [
        one.prompt_token_ids + one.token_ids[: at + 1]
        for one in events
        for at in range(len(one.token_ids))
    ]
    assert len(found) == 1 + sum(kind != "extends" for kind, _ in turns[1:])


@given(st.lists(st.integers(0, 10).map(lambda n: n / 10), min_size=1, max_size=16))
def test_advantages_are_centred_and_scaled(rewards):
    found = grpo.advantages(rewards)
    assert fmean(found) == pytest.approx(0, abs=1e-9)
    assert stdev(found) == pytest.approx(1, abs=0.005) if len(set(rewards)) > 1 else not any(found)


def test_an_export_holds_one_group_at_a_time(tmp_path):
    big = call([{"role": "user", "content": "x" * 200_000}], [1], [2])
    save_run(tmp_path, [episode([big], seed=seed) for seed in range(60)], model="m")
    for form in ("grpo", "sft", "atif", "jsonl"):
        tracemalloc.start()
        exports.export([tmp_path], form, tmp_path / "out")
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < (tmp_path / "out").stat().st_size / 4


@pytest.mark.parametrize("art", ARTS)
def test_art_loads_real_choices(runs, art):
    names = ("tools", "planner", "text", "nameless")
    for name in names:
        export(runs, name, "art")
    tools, planner, text, nameless = consumer(
        art, "art_files", *(runs / f"{name}.art" for name in names)
    )
    for loaded in tools.values():
        first = loaded[0]["trajectories"][0]
        assert [one["reward"] for one in loaded[0]["trajectories"]] == [1, 0, 1]
        assert (first["choices"], first["ids"]) == ([2], ids(LOOK))
        assert first["tokens"] == [f"token_id:{number}" for number in ids(LOOK)]
        assert first["roles"] == ["system", "user", "assistant", "tool", "tool", "assistant"]
    assert tools["ours"][0]["exceptions"] == 1 and tools["ours"][0]["trajectories"][0]["tools"]
    assert nameless["ours"][0]["trajectories"][0]["choices"] == [1, 1]
    assert planner["ours"][0]["trajectories"][0]["choices"] == [2, 3]
    assert [one["tokens"] for one in text["theirs"][0]["trajectories"]] == [None, None]


def test_art_rollouts_leave_no_sandbox(server, tmp_path):
    release = threading.Event()

    def reply(request):
        name = request["model"]
        if name == "stuck":
            release.wait(300)
        answers = {"right": "42", "wrong": "1"}
        if name in answers:
            return calls(("submit", {"answer": answers[name]}))
        return (400, "no") if name == "broken" else calls(("bash", {"command": "sleep 0.1"}))

    server.replies = [reply]
    try:
        found = consumer(
            ARTS[-1], "art_live", server.url, question(tmp_path, limits={"steps": 10_000})
        )
    finally:
        release.set()
    (group,) = found["groups"]
    assert sorted((one["reward"], one["choices"]) for one in group["trajectories"]) == [
        (0, [1]),
        (1, [1]),
    ]
    assert (
        all(one["ids"] and one["tokens"] for one in group["trajectories"])
        and group["exceptions"] == 1
    )
    assert server.headers[0]["Authorization"] == "Bearer art-key"
    assert (found["left"], found["done"], leftovers("embedded", found["pid"])) == ([0], False, [])


def test_harbor_loads_atif(runs):
    names = ("tools", "planner", "oracle")
    for name in names:
        export(runs, name, "atif")
    tools, planner, oracle = consumer(
        "harbor==0.26.0", "atif_files", *(runs / f"{name}.atif" for name in names)
    )
    assert [one["extra"]["reward"] for one in tools[:4]] == [1, 0, None, 1]
    assert [step["source"] for step in tools[0]["steps"]] == ["system", "user", "agent", "agent"]
    turn = tools[0]["steps"][2]
    assert [one["arguments"]["command"] for one in turn["tool_calls"]] == [
        "echo 42 | tee out",
        "true",
    ]
    assert [one["content"] for one in turn["observation"]["results"]] == ["42\n", ""]
    assert turn["metrics"]["completion_token_ids"] == ids(LOOK)
    assert sum("metrics" in step for step in planner[0]["steps"]) == 5
    assert [step.get("llm_call_count") for step in oracle[0]["steps"]] == [None, 0, 0]
