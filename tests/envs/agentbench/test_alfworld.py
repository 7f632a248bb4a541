import io
import json
import random
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness.envs.agentbench.alfworld import oracle
from harness.envs.agentbench.alfworld.inside.grader import missed
from harness.envs.agentbench.alfworld.protocol import bleu, command_of
from harness.tasks import catalog, data
from support.games import call, only, playing, task_of, texts
from support.helpers import cli
from support.needs import absent

LISTS = ("dev.json", "standard.json", "prompts/alfworld_multiturn_plan_first.json")
CHOICES = ["go to desk 1", "go to shelf 5", "look", "put pencil 1 in/on shelf 5"]


@pytest.fixture
def games(agentbench):
    """{each dev game's path: the game}"""
    top = agentbench / "alfworld"
    paths = [
        path for family in json.loads((top / "dev.json").read_text()).values() for path in family
    ]
    tasks = catalog.select(["alfworld:dev"])
    if tasks[0].skip:
        absent(tasks[0].skip)
    return {path: task.secret.state for path, task in zip(paths, tasks, strict=True)}


def in_the_later_grammar(game):
    grammar = game["grammar"].replace("put {o} in/on {r}", "move {o} to {r}")
    return game | {"grammar": grammar, "walkthrough": ["go to the answer"]}


def test_the_splits(games):
    tasks = catalog.select(["alfworld"])
    assert [task.labels["split"] for task in tasks] == ["dev"] * 20 + ["test"] * 50
    assert len({task.labels["family"] for task in tasks}) == 6 and not any(
        task.skip for task in tasks
    )


@pytest.mark.parametrize("family", ["pick_heat_then_place", "look_at_obj", "pick_two_obj"])
def test_a_plan_from_the_games_facts_wins(games, family):
    task = next(
        task for task in catalog.select(["alfworld:dev"]) if task.labels["family"] == family
    )
    with playing(task) as (env, _, _):
        oracle.solve([], env)
        assert env.trajectory.score.score == 1 and env.trajectory.ending == "ended"


def test_alfworld_data_and_the_later_grammar(games, tmp_path, monkeypatch):
    monkeypatch.setenv("ALFWORLD_DATA", str(tmp_path))
    first, second, third = list(games)[:3]
    for path, text in ((first, json.dumps(in_the_later_grammar(games[first]))), (second, "{}")):
        (tmp_path / path).parent.mkdir(parents=True)
        (tmp_path / path).write_text(text, "utf-8-sig")
    tasks = catalog.select(["alfworld:dev"])
    assert "is not an ALFWorld game" in tasks[1].skip and str(tmp_path / third) in tasks[2].skip
    assert "walkthrough" not in tasks[0].secret.state
    with playing(tasks[0], "agentbench") as (env, _, info):
        example = "".join(texts(info))
        assert "ACTION: move spraybottle 2 to toilet 1" in example and "in/on" not in example
        tasks[0].secret.solution(env.unwrapped)
        played = env.unwrapped.trajectory
        assert played.steps[-1].action["args"] == {"command": "move soapbottle 1 to toilet 1"}
        assert played.score.score == 1


def test_what_a_user_downloads_gives_the_games(agentbench, games, tmp_path, monkeypatch):
    with zipfile.ZipFile(release := io.BytesIO(), "w") as archive:
        for path, game in games.items():
            archive.writestr(path, json.dumps(in_the_later_grammar(game)))
    served = {name: (agentbench / "alfworld" / name).read_bytes() for name in LISTS}
    served["0.4.2/json_2.1.3_tw-pddl.zip"] = release.getvalue()

    class Mirror(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(next(served[name] for name in served if self.path.endswith(name)))

    monkeypatch.setenv("HARNESS_DATA", str(tmp_path))
    with ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as mirror:
        threading.Thread(target=mirror.serve_forever, args=(0.02,), daemon=True).start()
        monkeypatch.setenv("HARNESS_DATA_MIRROR", f"http://127.0.0.1:{mirror.server_port}")
        try:
            data.fetch("agentbench/alfworld")
        finally:
            mirror.shutdown()
    tasks = catalog.select(["alfworld:dev"])
    assert {task.labels["grammar"] for task in tasks} == {"move"}
    assert [task.secret.state["pddl_problem"] for task in tasks] == [
        game["pddl_problem"] for game in games.values()
    ]


def test_bleu_is_nltks():
    from nltk.translate.bleu_score import SmoothingFunction, sentence_bleu

    dice, words = random.Random(0), " ".join(CHOICES).split()
    for _ in range(500):
        wanted, given = dice.choice(CHOICES), dice.choices(words, k=dice.randrange(9))
        given = wanted.split()[: dice.randrange(5)] + given
        theirs = sentence_bleu(
            [wanted.split()], given, smoothing_function=SmoothingFunction().method4
        )
        assert bleu(wanted, " ".join(given)) == pytest.approx(theirs)


@pytest.mark.parametrize(
    ("reply", "command"),
    [
        ("THOUGHT: x\n ACTION:  Go To Desk 1 \nACTION: look", "go to desk 1"),
        ("ACTION: put pencil 1 on shelf 5", "put pencil 1 in/on shelf 5"),
        ("ACTION: dance wildly", "dance wildly"),
        ("ACTION:\nlook", ""),
        ("action: look", ""),
    ],
)
def test_replies(reply, command):
    assert command_of(reply, CHOICES) == command


def test_the_protocols_history_and_its_rule_on_repeats(games):
    with playing(task_of("alfworld:dev"), "agentbench") as (env, _, info):
        assert "Welcome" not in texts(info)[-1] and "\ngo to countertop 1\n" in texts(info)[-1]
        steps = [env.step("ACTION: go to the countertop 1") for _ in range(3)]
        assert steps[0][0].startswith("On the countertop 1") and not steps[2][2]
        assert ["AVAILABLE ACTIONS" in text for text in texts(steps[2][4])[-7:]] == [False] * 6 + [
            True
        ]
        with env.fork(1)[0] as branch:
            assert branch.step("ACTION: go to the countertop 1")[1:3] == (0, True)
        ends = [env.step(f"ACTION: xyzzy{n}")[3] for n in range(32)]
        assert ends == [False] * 31 + [True]
        assert "was picked up" in env.unwrapped.trajectory.score.criteria[0].reason


@pytest.mark.parametrize(
    ("family", "stages"),
    [
        ("pick_heat_then_place", ["was picked up", "never cleaned, heated", "0 of 1 objects"]),
        ("look_at_obj", ["was picked up", "no lamp"]),
        ("pick_two_obj", ["was picked up", "0 of 2 objects", "1 of 2 objects"]),
    ],
)
def test_a_lost_game_says_which_stage_it_did_not_reach(games, family, stages):
    task = next(t for t in catalog.select(["alfworld:dev"]) if t.labels["family"] == family)
    plan = oracle.plan(task.secret.state["pddl_problem"])
    reasons = dict.fromkeys(missed(task.secret.reference, plan[:n]) for n in range(len(plan)))
    assert all(stage in reason for stage, reason in zip(stages, reasons, strict=True))


def test_the_game_is_in_no_file_and_no_observation(games, docker_api):
    with playing(task_of("alfworld:dev")) as (env, *seen):
        seen.append(env.step(call("take_action", command="go to toilet 1")))
        assert "_bar_" not in str(seen) and "soapbottle 1" not in str(seen)
        sandbox = env.episode.sandbox
        sandbox.write("control", b"_bar_", 0o644)
        written = [one["Path"] for one in docker_api.diff(sandbox._name) if one["Kind"] == 1]
        search = f"grep -rIl _bar_ /tmp /workspace {' '.join(written)} | sort -u"
        found = sandbox.call("run", script=search, admin=True, seconds=60)[0]["output"]
        assert found.split() == ["/workspace/control"]


@pytest.mark.parametrize(("reply", "status"), [((500, "overloaded"), "error"), ("", "scored")])
def test_a_failing_model_is_an_error_and_an_empty_reply_is_named(
    games, server, tmp_path, no_waits, reply, status
):
    """Upstream turns a failed call into an empty reply, and silently loses the game."""
    server.replies = [reply]
    flags = ["--protocol", "agentbench", "--out", tmp_path, "--json", *server.flags]
    (episode,) = cli("eval", *only("alfworld-dev-000"), "--agent", "react", *flags).json["episodes"]
    assert episode["status"] == status
    assert "overloaded" in episode["reason"] if reply else episode["ending"] == "invalid_reply"
