"""What holds for all five: a whole episode in Docker, resets, forks, exports and bad input."""

import json
import pickle

import pytest

from harness.tasks import catalog
from harness.tasks.hashing import content_hash
from support.games import call, only, playing, task_of
from support.helpers import cli

SEED = 0
SELECTORS = ["card_game:dev", "avalon:dev", "alfworld:dev", "webshop:demo", "mind2web:demo"]
# A move, and then two that lead apart.
MOVES = {
    "card_game": [
        call("guess", position=0, fish="spray"),
        call("act", fish="eel", action="active"),
        call("act", fish="flame", action="normal", target=2),
    ],
    "avalon": [
        call("propose", team=[0, 3]),
        call("vote", approve=True),
        call("vote", approve=False),
    ],
    "alfworld": [
        call("take_action", command=command)
        for command in (
            "go to countertop 1",
            "take soapbottle 1 from countertop 1",
            "go to toilet 1",
        )
    ],
    "webshop": [
        call("search", keywords="lamp"),
        call("click", label="next >"),
        call("click", label="back to search"),
    ],
    "mind2web": [
        call("choose", letter="B", operation="CLICK"),
        call("choose", letter="C"),
        call("choose", letter="D"),
    ],
}
NONSENSE = [
    "\0",
    "\ud83d",
    "9" * 5000,
    "__import__('os')._exit(1)",
    "'\"\n%s{0}State: {",
    -1,
    10**30,
    [10**30] * 5,
    None,
]


@pytest.fixture(params=SELECTORS)
def selector(request):
    if request.param.endswith(":dev") and "card" not in request.param:
        request.getfixturevalue("agentbench")
    return request.param


def test_tasks_can_be_sent_to_another_process(selector):
    tasks = catalog.select([selector.partition(":")[0]])
    assert len({task.id for task in tasks}) == len(tasks) and all(task.unofficial for task in tasks)
    for task in (tasks[0], tasks[-1]):
        assert content_hash(pickle.loads(pickle.dumps(task))) == content_hash(task)
        assert ("stand_in" in task.labels) >= (task.labels["split"] == "demo")


def test_a_reset_repeats_and_forks_go_their_own_ways(selector):
    shared, one, other = MOVES[selector.partition(":")[0]]
    with playing(task_of(selector), seed=3) as (env, *first):
        assert env.task.image == env.task.id.partition("-")[0]
        before = env.step(shared)
        with env.fork(1)[0] as branch:
            apart = branch.step(other)
        went_on = env.step(one)
        assert apart[0] != went_on[0]
        assert list(env.reset(seed=3)) == first
        assert env.step(shared) == before and env.step(other) == apart
        assert not {"bash", "submit"} & {tool["function"]["name"] for tool in first[1]["tools"]}


def test_no_action_turns_a_0_into_an_error(selector):
    with playing(task_of(selector)) as (env, _, info):
        valid = {move["tool"]: move["args"] for move in MOVES[env.task.id.partition("-")[0]]}
        for tool in (one["function"] for one in info["tools"]):
            for name in tool["parameters"]["properties"]:
                for value in NONSENSE:
                    if env.trajectory.status:
                        assert env.trajectory.status == "scored"
                        env.reset()
                    args = valid.get(tool["name"], {}) | {name: value}
                    assert f"{tool['name']} failed" not in env.step(call(tool["name"], **args))[0]
        assert env.trajectory.status or env.finish()
        assert env.trajectory.status == "scored" and env.trajectory.score.score < 0.7


def as_replies(step):
    """An oracle's tool call, as a model would write it."""
    tool, args = step["tool"], step["args"]
    value = next(iter(args.values()))
    if tool == "guess":
        return [json.dumps({"guess_type": args["fish"], "target_position": value})]
    if tool == "act":
        return [
            json.dumps(
                {"pick_fish": value, "action": args["action"], "target_position": args["target"]}
            )
        ]
    if tool == "choose":
        return [f"Answer: {value}.\nAction: {args['operation']}\nValue: {args['value']}"]
    if tool in ("search", "click"):
        return [f"Thought:\nSo.\n\nAction:\n{tool}[{value}]"]
    if tool == "take_action":
        return [f"THOUGHT: So.\nACTION: {value}"]
    value = dict(enumerate(value)) if tool == "judge" else value
    return [
        "I have decided.",
        f"Answer: {('No', 'Yes')[value] if isinstance(value, bool) else value}",
    ]


def test_a_model_wins_with_the_oracles_moves_and_the_run_is_exported(selector, server, tmp_path):
    task = task_of(selector, 5 if "avalon" in selector else 0)
    with playing(task, "agentbench", seed=SEED) as (wrapper, _, _):
        env = wrapper.unwrapped
        env.task.secret.solution(env)
        assert env.trajectory.score.score == 1
        server.replies = [
            reply for step in env.trajectory.steps for reply in as_replies(step.action)
        ]
    replies, flags = (
        list(server.replies),
        ["--protocol", "agentbench", "--sandbox", "docker", *server.flags],
    )
    result = cli(
        "eval",
        *only(task.id),
        "--agent",
        "react",
        "--seed",
        SEED,
        "--out",
        tmp_path / "run",
        "--json",
        *flags,
    )
    assert [one["score"] for one in result.json["episodes"]] == [1] and len(server.requests) == len(
        replies
    )
    for form in ("art", "atif", "grpo", "jsonl"):
        assert cli("export", tmp_path / "run", "--format", form, "--out", tmp_path / form).code == 0
        exported = (tmp_path / form).read_text()
        assert task.id in exported and all(json.dumps(reply) in exported for reply in replies)
