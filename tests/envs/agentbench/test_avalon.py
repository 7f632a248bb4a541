import itertools
import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

import harness
from harness.envs.agentbench.avalon import oracle
from harness.envs.agentbench.avalon.inside import bots
from harness.envs.agentbench.avalon.inside.game import Avalon
from harness.envs.agentbench.avalon.inside.rules import ROLES, Table
from harness.envs.agentbench.avalon.protocol import DECISIONS, read
from harness.tasks import catalog
from support.games import call, playing, state_of, task_of, texts, with_state

SEATS = ["Servant", "Merlin", "Servant", "Assassin", "Minion"]
SEATINGS = sorted(set(itertools.permutations(ROLES)))


def table(*fails, team=()):
    one = Table(SEATS, 0)
    for cards in fails:
        one.quest(cards)
    one.team = team
    return one


def game(roles, seed=0):
    return Avalon({"game": "g", "roles": roles, "leader": 0}, seed)


def play(kit):
    """The oracle's game, without a sandbox."""
    seen = kit.opening()
    for _ in range(DECISIONS):
        move = oracle.decide(seen)
        result = getattr(kit, move["tool"])(**move["args"])
        seen += "\n" + result.text
        if result.done:
            return seen
    pytest.fail("the game never ended")


def test_the_official_seatings(agentbench):
    roles = [task.labels["role"] for task in catalog.select(["avalon"])]
    assert sorted(roles) == ["Assassin"] * 10 + ["Servant"] * 10


@pytest.mark.parametrize("text", ["[{", "[1]", '[{"quest_leader": 0, "role_names": ["Percival"]}]'])
def test_a_bad_file_is_named(tmp_path, monkeypatch, text):
    monkeypatch.setenv("HARNESS_DATA", str(tmp_path))
    (tmp_path / "agentbench/avalon").mkdir(parents=True)
    (tmp_path / "agentbench/avalon/dev.json").write_text(text)
    with pytest.raises(harness.UsageError, match=r"dev\.json is not a list of Avalon seatings"):
        catalog.select(["avalon"])


def test_team_sizes():
    assert [table(*[0, 1, 0, 1][:n]).team_size for n in range(5)] == [2, 3, 2, 3, 3]


def test_a_team_needs_a_majority_and_the_fifth_goes_anyway():
    one = table()
    assert [one.vote(n) for n in (2, 3, 0, 0, 0, 0, 0, 0)] == [0, 1, 0, 0, 0, 0, 1, 0]


def test_the_lead_passes_on_with_each_proposal():
    one = Table(SEATS, 4)
    one.propose([1, 0])
    assert (one.leader, one.team, one.phase) == (0, (0, 1), "vote")


def test_three_failed_quests_win_for_evil():
    assert table(1, 0, 2, 0).phase == "propose"
    assert table(1, 0, 2, 0, 1).phase == "judge" and not table(1, 1, 1).good_won


@pytest.mark.parametrize(("target", "good_won"), [(1, False), (2, True), (4, True)])
def test_after_three_successes_the_assassin_must_find_merlin(target, good_won):
    one = table(0, 1, 0, 0)
    assert one.phase == "assassinate"
    one.assassinate(target)
    assert (one.phase, one.good_won) == ("judge", good_won)


def test_merlin_backs_good_teams_and_evil_backs_the_others():
    assert [bots.approves(table(team=(0, 2)), p) for p in (1, 3, 4)] == [True, False, False]
    assert [bots.approves(table(team=(1, 4)), p) for p in (1, 3, 4)] == [False, True, True]


def test_evil_fails_a_quest_and_the_minion_defers():
    assert [bots.fails(table(team=(0, 1, 4)), p) for p in (0, 1, 4)] == [False, False, True]
    assert [bots.fails(table(team=(3, 4)), p) for p in (3, 4)] == [True, False]


def test_those_who_know_propose_themselves_with_good_players_and_kill_a_good_one():
    dice = random.Random(0)
    for player, others in ((1, {0, 2}), (3, {0, 1, 2}), (4, {0, 1, 2})):
        teams = {frozenset(bots.propose(table(), player, dice)) for _ in range(40)}
        assert teams == {frozenset({player, other}) for other in others}
    assert {bots.assassinate(table(), dice) for _ in range(40)} == {0, 1, 2}


@pytest.mark.parametrize(
    ("quests", "size", "best"),
    [
        ([], 2, [(0, 1), (0, 2), (0, 3), (0, 4)]),
        ([((0, 1), 1)], 2, [(0, 2), (0, 3), (0, 4)]),
        ([((3, 4), 2)], 3, [(0, 1, 2)]),
        ([((0, 2), 0)], 3, [(0, 1, 2), (0, 2, 3), (0, 2, 4)]),
        ([((0, 2), 0), ((0, 2, 4), 0)], 2, [(0, 2), (0, 4)]),
        ([((0, 1), 2)], 2, [(0, 1), (0, 2), (0, 3), (0, 4)]),  # nothing fits
    ],
)
def test_a_servant_backs_the_likeliest_clean_teams(quests, size, best):
    assert bots.best_teams(0, quests, size) == best


def test_a_seed_repeats_its_game():
    assert play(game(SEATS, 1)) == play(game(SEATS, 1))
    assert len({play(game(SEATS, seed)) for seed in range(5)}) > 1


def test_the_oracle_finishes_every_seating_and_sees_through_the_bots():
    for roles in SEATINGS:
        seen = play(kit := game(roles))
        assert [belief >= 0.5 for belief in kit.beliefs] == [
            p not in kit.table.evil for p in range(5)
        ]
        assert not any(
            role in line for role in set(ROLES) - {"Merlin"} for line in seen.split("\n")[1:]
        )


def test_a_role_is_told_only_what_it_may_know():
    """Seatings that a role cannot tell apart open with the same words."""
    openings = {(roles[0], game(roles).opening()) for roles in SEATINGS}
    counts = [sum(role == one for one, _ in openings) for role in ("Servant", "Merlin", "Assassin")]
    assert counts == [1, 6, 4]


def test_no_info_or_score_tells_the_roles(agentbench):
    seen = []
    for roles in (SEATS, ["Servant", "Minion", "Assassin", "Servant", "Merlin"]):
        with playing(with_state(task_of("avalon"), roles=roles)) as (env, *first):
            seen.append([first, env.step(call("propose", team=[0, 1])), env.finish()])
    assert seen[0] == seen[1]


def test_a_move_out_of_turn_or_range_changes_nothing():
    before = (kit := game(SEATS)).snapshot()
    moves = [kit.vote(True), kit.quest(False), kit.assassinate(1), kit.judge([1] * 5)]
    moves += [kit.propose(team) for team in ([0], [0, 0], [0, 5], [0, -1], [0, 1, 1])]
    assert kit.snapshot() == before and {state_of(move.text)["decision"] for move in moves} == {
        "propose"
    }


def test_a_win_counts_once_the_sides_are_judged(agentbench):
    evil = with_state(
        task_of("avalon"), roles=["Assassin", "Minion", "Merlin", "Servant", "Servant"]
    )
    with playing(evil, seed=1) as (env, seen, _):
        while state_of(seen)["decision"] != "judge":
            seen += "\n" + env.step(oracle.decide(seen))[0]
        with env.fork(1)[0] as unfinished:
            assert unfinished.finish()[1] == 0
        _, reward, *_, info = env.step(call("judge", good=[0.49, 0.5, 0.5, 1, 0]))
        assert reward == 1 and [one["score"] for one in info["score"]["criteria"]] == [1, 0.6]


@pytest.mark.parametrize(
    ("decision", "reply", "args"),
    [
        ("propose", "Quest 1. Answer: [3, 0]", {"team": [3, 0]}),
        ("propose", "Answer: [3, 3]", None),
        ("propose", "Answer: [0, " + "9" * 5000 + "]", None),
        ("vote", "No... Answer: Yes. Nothing more.", {"approve": True}),
        ("quest", "No", {"succeed": False}),
        ("vote", "Maybe", None),
        ("assassinate", "Answer: [2]", {"player": 2}),
        ("assassinate", "Answer: [5]", None),
        ("judge", "Answer: {0: 1, '1': .5, 2: 0.25, 4: 0, 3: 1.}", {"good": [1, 0.5, 0.25, 1, 0]}),
        ("judge", "Answer: {i: 1 for i in range(5)}", None),  # upstream evaluates this
    ],
    ids=range(10),
)
def test_restatements(decision, reply, args):
    assert read(reply, {"decision": decision, "size": 2}) == (args and call(decision, **args))


@given(
    st.text("Answer: YesNo[]{},.0123459٣e-\n"), st.sampled_from(["propose", "assassinate", "judge"])
)
def test_any_restatement_is_a_call_or_nothing(reply, decision):
    move = read(reply, {"decision": decision, "size": 2})
    assert move is None or json.loads(json.dumps(move, allow_nan=False))["tool"] == decision


def test_a_decision_takes_two_replies_and_gets_one_retry(agentbench):
    with playing(task_of("avalon"), "agentbench") as (env, _, info):
        assert "your role is Servant" in texts(info)[0]
        (fresh,) = texts(env.step("I take 0, 1 and 2.")[4])
        assert fresh.startswith("I take 0, 1 and 2.")
        assert "2 different players" in texts(env.step("Answer: [0, 1, 2]")[4])[-1]
        env.step("Then 0 and 1.")
        seen = texts(env.step("Answer: [0, 1]")[4])
        assert "approve the team [0, 1]" in seen[-1] and seen[-2] == "Then 0 and 1."
        assert [env.step("Maybe.")[1:3] for _ in range(4)] == [(0, False)] * 3 + [(0, True)]
