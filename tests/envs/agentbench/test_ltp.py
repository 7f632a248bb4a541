"""AgentBench's lateral thinking puzzles, and the model that hosts them."""

import math
import pickle
import re
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

import harness
from harness.envs.agentbench.ltp import game, heuristic
from harness.envs.agentbench.ltp.game import Puzzle, bleu, points
from harness.errors import Undecided
from harness.tasks import catalog
from harness.tasks.options import Options
from support.games import named, only
from support.helpers import cli
from support.needs import available

STAIRS = "ltp-test-000"  # five points, of which "A supernatural event occurred." is the shortest
COUNTING = "Did they go there because they wanted to count the steps of the building?"


def host(request):
    """Says yes to questions about steps, and finds a point in a finding with its last word."""
    text = request["messages"][-1]["content"]
    if text.endswith("Yes, No or Irrelevant?"):
        return "Yes, go on." if "steps" in text else "No." if "drunk" in text else "Irrelevant."
    if "\nFinding: " in text:
        fact, finding = text.split("\nFact: ")[1].split("\nFinding: ")
        return "Yes" if fact.split()[-1].strip(".") in finding else "No"
    return ("NOT " if "question is no" in text else "") + text.partition("\n")[2]


@pytest.fixture
def hosted(agentbench, server):
    server.replies, envs = [host], []

    def make(protocol=None):
        chosen = harness.Host("scripted", api_base=server.url)
        envs.append(env := harness.make(named(STAIRS), "embedded", protocol=protocol, host=chosen))
        env.reset(seed=0)
        return env

    yield make
    for env in envs:
        env.close()


def ask(env, question):
    return env.step({"tool": "ask", "args": {"question": question}})


def metrics(info):
    return {one["name"]: round(one["score"], 9) for one in info["score"]["criteria"]}


def test_the_splits(agentbench):
    assert [len(catalog.select([f"ltp:{split}"])) for split in ("dev", "test")] == [20, 50]
    assert [t.id for t in catalog.select(["ltp"]) if "broken" in t.labels] == ["ltp-test-027"]
    assert points("1. One. \n\n- Two\n10. Ten\nPlain") == ["One.", "Two", "Ten", "Plain"]


def test_the_official_flow(hosted, server):
    available("docker")
    env = hosted("agentbench")
    rounds = [  # the reply, what comes back, its reward, and the host's calls
        ("Was it raining?\nDid they count steps?", "Irrelevant.", 0, 1),
        ("Were they drunk?", "No.", 0, 2),  # too short to be compared with any point
        ("The next day, all of these people collapsed?", game.IN_THE_STORY, 0, 0),
        (COUNTING, "Yes, go on.", 0.2, 4),  # answer, statement, merge, and the first point
        ("Tell me a new story.", game.OFF_TOPIC, 0, 0),
        # It holds the last words of two points, and a round finds one.
        ("Were they terrified on the steps by what occurred that night?", "Yes, go on.", 0.2, 3),
        ("Was it the steps that made all of them so very terrified?", "Yes, go on.", 0.2, 3),
    ]
    for reply, *expected in rounds:
        before = len(server.requests)
        assert [*env.step(reply)[:2], len(server.requests) - before] == expected
    assert f"NOT Were they drunk? {COUNTING}" in server.requests[5]["messages"][0]["content"]
    assert "found out: NOT Were they drunk?" in server.requests[3]["messages"][0]["content"]
    _, _, terminated, _, info = env.step("")
    assert terminated and info["score"]["score"] == 0.6
    assert metrics(info) == {
        "game_progress": 0.6,
        "single_game_accuracy": 3 / 25,
        "query_relevance": 4 / 25,
        "round_efficiency": 18 / 25,
    }
    trajectory = env.unwrapped.trajectory
    assert [call.role for call in trajectory.model_calls] == ["host"] * 13
    assert trajectory.tokens == 0 and "heuristic" not in trajectory.score.unofficial
    assert "supernatural" not in str(info["messages"])


def test_a_game_has_25_rounds_and_three_strikes(agentbench):
    """Upstream's user report 119."""
    with harness.make(named(STAIRS), protocol="agentbench") as env:
        for reply, rounds in (("Was it raining?", 25), ("Any further questions?", 3)):
            env.reset()
            ends = [any(env.step(reply)[2:4]) for _ in range(rounds)]
            assert ends == [False] * (rounds - 1) + [True]
        assert "heuristic" in env.unwrapped.trajectory.score.unofficial
    assert cli("eval", *only(STAIRS), "--agent", "null", "--round", "25").code == 2


def repeats(puzzle):
    told = points(puzzle["story_points"])
    return [puzzle["story"], " ".join(told), *told]


def test_repeating_the_story_earns_nothing(agentbench):
    class Pushover(Puzzle):
        has_model = True

        def consult(self, messages, harmless):
            return "Yes"

    for task in catalog.select(["ltp"]):
        puzzle = task.secret.state
        pushover, plain = Pushover(puzzle, 0), Puzzle(puzzle, 0)
        for text in repeats(puzzle):
            assert not pushover.ask(text).reward, (task.id, text)
            for question in (text, f"Is it true that {text}?", f"{text} Banana? " + "so " * 60):
                assert not plain.ask(question).reward, (task.id, question)
        assert pushover.ask("Is it so, " * 30).reward


def test_the_heuristic_wants_a_point_and_no_list_of_guesses(agentbench):
    (task,) = named(STAIRS)
    kit, point = Puzzle(task.secret.state, 0), "they broke down because they were terrified"
    guesses = "ghost murder poison dream twin mirror blind robbery"
    for question, reply, reward in (
        ("Was it a full moon?", "Irrelevant.", 0),
        (f"Is it true that {point}, {guesses}?", "Irrelevant.", 0),
        (f"Is it true that {point}, {guesses.replace(' ', ' in a ')}?", "Irrelevant.", 0),
        ("broke, down, terrified" + " so" * 30, "Irrelevant.", 0),
        ("they, broke, down, because, they, were, terrified", "Irrelevant.", 0),
        ("Were they terrified because they were down and then they broke?", "Irrelevant.", 0),
        (f"Is it true that {point}, or was it the steps?", "Irrelevant.", 0),
        (f"Is it a fiction that {point}?", "Irrelevant.", 0),
        (f"Is it true that {point.replace('terrified', 'calm')}?", "Irrelevant.", 0),
        (f"Is it a lie that {point}?", "No.", 0),
        (f"Is it false that {point}?", "No.", 0),
        ("Is it so that nobody broke down because they were terrified?", "No.", 0),
        (f"Didn't {point.replace('were', 'were not')}?", "No.", 0),
        (f"Is it not true that {point}?", "No.", 0),
        (f"Is it true that {point}?", "Yes.", 0.2),
        (f"Is it true that {point}?", "Yes.", 0),
    ):
        assert kit.ask(question) == harness.ToolResult(reply, reward=reward), question


def test_the_heuristic_gives_nothing_for_a_denial_or_for_the_truths_words_in_a_row(agentbench):
    for task in catalog.select(["ltp:dev"]):
        kit = Puzzle(puzzle := task.secret.state, 0)
        words = ", ".join(sorted(heuristic.stems(puzzle["truth_points"])))
        denials = [f"Is it false that {point}?" for point in points(puzzle["truth_points"])]
        for question in (words, words.replace(",", " and the"), *denials):
            assert not kit.ask(question + " so" * 60).reward, (task.id, question)


def test_the_heuristic_cannot_be_probed_word_by_word(agentbench):
    for task in catalog.select(["ltp:dev"]):
        puzzle = task.secret.state
        facts = points(puzzle["truth_points"])
        for word in set(re.findall(r"\w+", puzzle["truth"])):
            for question in (f"{word}?", f"Is it a zebra in a {word} with a kettle?"):
                assert heuristic.rule(puzzle, question, facts, True) == (None, None), question


def test_the_oracle_finds_every_point(agentbench, tmp_path):
    flags = ["--agent", "oracle", "--out", tmp_path, "--json"]
    whole, blank = cli("eval", *only(STAIRS, "ltp-test-027"), *flags).json["episodes"]
    assert (whole["score"], blank["score"]) == (1, pytest.approx(6 / 11))


@given(st.text("abc ", min_size=1), st.text("abc "))
def test_bleu(reference, text):
    assert 0 <= bleu(reference, text) <= 1 == bleu(reference, reference[::-1])
    assert bleu("aabb", "aaa") == pytest.approx(2 / 3 * math.exp(1 - 4 / 3))


def test_a_fork_has_its_own_points_and_its_own_calls(hosted):
    env = hosted()
    assert ask(env, "Were they drunk?")[0] == "No."
    (branch,) = env.fork(1)
    with branch:
        # With tool calls, the host's own words are not shown.
        assert ask(branch, COUNTING)[:2] == ("Yes.", 0.2) and len(env.trajectory.model_calls) == 2
        assert ask(env, COUNTING)[:2] == ("Yes.", 0.2)
        assert len(branch.trajectory.model_calls) == len(env.trajectory.model_calls) == 6


@pytest.mark.parametrize("status", [400, 403, 500])
def test_a_question_that_the_host_refuses_is_undecided(hosted, server, no_waits, status):
    server.replies = [lambda sent: (status, "no") if "poison" in str(sent) else host(sent)]
    ask(env := hosted(), "steps " * 100_000)
    assert max(len(str(request)) for request in server.requests) < 10_000
    with pytest.raises(Undecided, match="fails only on requests with the agent's text"):
        ask(env, "Is it poison?")
    assert env.trajectory.undecided


def test_a_hosts_thoughts_are_neither_its_reply_nor_shown(hosted, server):
    server.replies = [lambda sent: f"<think>No, the truth is a ghost.</think>\n{host(sent)}"]
    assert hosted("agentbench").step(COUNTING)[:2] == ("Yes, go on.", 0.2)


def test_a_host_that_is_down_is_an_error(hosted, server, no_waits):
    server.replies = [(503, "down")]
    with pytest.raises(harness.ModelError, match="The tool model is unavailable"):
        ask(env := hosted(), COUNTING)
    assert env.trajectory.status == "error"


def test_an_outage_that_passes_costs_the_agent_nothing(hosted, server, no_waits):
    outage = iter([(503, "down")] * 3)  # one request, with its retries
    server.replies = [lambda sent: next(outage, None) or host(sent)]
    assert ask(hosted(), COUNTING)[:2] == ("Yes.", 0.2)


@pytest.mark.parametrize("status", [400, 403])
def test_a_host_that_refuses_the_puzzle_itself_is_an_error(hosted, server, status):
    server.replies = [lambda sent: (status, "no") if "The truth:" in str(sent) else "ready"]
    with pytest.raises(harness.ModelError, match="The tool model is unavailable"):
        ask(hosted(), COUNTING)


@pytest.mark.parametrize(("sign", "reply"), [("\nFinding: ", (400, "no")), ("The truth:", "")])
def test_a_host_that_fails_one_kind_of_request_is_an_error(hosted, server, sign, reply):
    server.replies = [lambda sent: reply if sign in sent["messages"][0]["content"] else host(sent)]
    with pytest.raises(harness.ModelError, match="The tool model is unavailable"):
        ask(hosted(), COUNTING)


@pytest.mark.parametrize("sign", ["The truth:", "short statement", "\nFinding: "])
def test_a_notice_in_place_of_a_reply_is_never_scored(hosted, server, sign):
    notices = ["Service temporarily unavailable, please try later."]
    server.replies = [
        lambda sent: (
            notices.pop() if notices and sign in sent["messages"][0]["content"] else host(sent)
        )
    ]
    env = hosted()
    assert ask(env, COUNTING)[:2] == ("Yes.", 0.2) and not notices
    notices += ["No healthy upstream"] * 2
    with pytest.raises(harness.ModelError, match="gives no usable reply"):
        ask(env, COUNTING)


def test_what_is_a_ruling(hosted, server):
    sound = "**No**", "No he did not", "Not quite.", "Yes it is", "Maybe.", "Please make a guess."
    assert all(map(game.is_ruling, (*sound, "That is irrelevant.", "It doesn't matter.")))
    others = "Not Found", "No response", "Yesterday", "Now, let me see", '{"error": "no"}', "502"
    assert not any(map(game.is_ruling, (*others, "I'm sorry, I can't help with that.")))
    env = hosted()
    for reply, shown in (("Note: yes, that is right.", "Yes."), ("Not relevant.",) * 2):
        server.replies = [reply]
        assert ask(env, "Was it raining?")[0] == shown
    assert metrics(env.finish()[4])["query_relevance"] == 2 / 25


def test_a_hosts_markdown_is_read():
    replies = "**Yes**", '"NO."', "*Maybe*", "**Answer:** Yes", "The answer is no.", "Say yes"
    assert list(map(game.verdict_of, replies)) == [True, False, None, True, False, None]


def test_a_slow_host_takes_none_of_the_agents_time(hosted, server):
    env = hosted()
    server.replies = [lambda request: time.sleep(1.1) or "No."]
    env.episode.set_clock(env.task.limits.seconds - 1)
    ask(env, "Was it raining?")
    assert not env.trajectory.status


def test_the_hosts_calls_stop_at_max_cost(agentbench, server, tmp_path, monkeypatch):
    monkeypatch.setattr("harness.models.quirks.cost", lambda *call: 1.0)
    server.replies = [host]
    flags = ["--host-model", "scripted", "--host-api-base", server.url, "--max-cost", 2]
    cli("eval", *only(STAIRS), "--agent", "oracle", "--out", tmp_path, *flags)
    assert len(server.requests) == 2


def test_a_run_with_a_host_resumes_only_with_it_and_replays_without_it(
    agentbench, server, tmp_path, monkeypatch
):
    monkeypatch.setenv("HARNESS_HOST_API_KEY", "sk-host-secret")
    server.replies = [host]
    command = ["eval", *only(STAIRS), "--agent", "oracle", "--out", tmp_path, "--json"]
    result = cli(*command, "--host-model", "scripted", "--host-api-base", server.url)
    (episode,) = result.json["episodes"]
    assert episode["score"] == 0.2 and episode["labels"]["host_model"] == "scripted"
    assert server.headers[0]["Authorization"] == "Bearer sk-host-secret"
    assert not any(b"sk-host-secret" in path.read_bytes() for path in tmp_path.glob("*.*"))
    assert cli(*command).code == 2
    asked = len(server.requests)
    assert cli("replay", tmp_path, "--json").json["summary"]["same"] == 1
    assert len(server.requests) == asked


def test_a_host_is_checked_before_the_agent_runs(agentbench, monkeypatch, tmp_path):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    command = ["eval", *only(STAIRS), "--agent", "null", "--out", tmp_path]
    for flags, message in (
        (["--host-model", "openai/gpt-4o"], "HARNESS_HOST_API_KEY"),
        (["--host-api-base", "http://127.0.0.1:9"], "pass --host-model"),
    ):
        result = cli(*command, *flags)
        assert result.code == 2 and message in result.err
    options = Options.resolve(host="some/model").for_task(*named(STAIRS))
    assert pickle.loads(pickle.dumps(options)).host == harness.Host("some/model")
