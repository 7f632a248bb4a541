import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.envs.agentbench.card_game.inside import baselines
from harness.envs.agentbench.card_game.inside.game import Aquawar
from harness.envs.agentbench.card_game.inside.rules import KINDS, PHASES, Battle, Fish, move_problem
from harness.envs.agentbench.card_game.protocol import first_legal
from harness.tasks import catalog
from support.games import call, playing, state_of, task_of, texts, with_state

SPRAY, FLAME, EEL, SUNFISH = range(4)
GUESS = '{"guess_type": "spray", "target_position": 0}'
AREA = '{"pick_fish": "eel", "action": "active", "target_position": "0"}'


def team(*hp):
    return [Fish(kind, one) for kind, one in zip(KINDS, hp or [400] * 4, strict=True)]


def hp(fish):
    return [one.hp for one in fish]


def after(actor, skill, target, mine=(), theirs=(), phase=1):
    battle = Battle(team(*mine), team(*theirs))
    battle.phase = phase
    battle.act(actor, skill, target)
    return battle


class Fixed(Aquawar):
    protocol = "agentbench"


def table(seed=0, **state):
    return Fixed({"game": "g", "seat": 0, "baseline": 1, "teams": [KINDS] * 2} | state, seed)


def test_the_splits_are_two_opponents_by_two_seats():
    for split, games in (("dev", 3), ("test", 5)):
        found = [
            (t.labels["baseline"], t.labels["seat"]) for t in catalog.select([f"card_game:{split}"])
        ]
        assert found == [pair for pair in ((1, 0), (1, 1), (2, 0), (2, 1)) for _ in range(games)]


def test_a_right_guess_reveals_the_fish_and_costs_every_enemy_50():
    battle = Battle(team(), team(400, 400, 50, 400))
    assert battle.guess(1, "flame") and hp(battle.teams[1]) == [350, 350, 0, 350]
    assert [fish.revealed for fish in battle.teams[1]] == [False, True, False, False]
    assert not battle.guessing and battle.teams[1][SUNFISH].wounds == 0


def test_a_wrong_guess_is_free():
    battle = Battle(team(), team())
    assert not battle.guess(1, "eel") and battle.teams == (team(), team())


def test_a_normal_attack_deals_half_the_attack():
    assert hp(after(EEL, False, FLAME).teams[1]) == [400, 300, 400, 400]


def test_deflect_keeps_70_percent_and_spreads_the_rest_over_the_living():
    assert hp(after(SPRAY, False, EEL).teams[1]) == [390, 390, 330, 390]
    assert hp(after(SPRAY, False, EEL, theirs=(0, 400, 400, 0)).teams[1]) == [0, 370, 330, 0]
    assert hp(after(SPRAY, False, EEL, theirs=(0, 0, 400, 0)).teams[1]) == [0, 0, 300, 0]


def test_an_area_attack_deals_35_percent_to_each():
    # 70 each. A deflecting fish keeps 49, and gives 7 to each of the others.
    assert hp(after(SPRAY, True, 0).teams[1]) == [316, 316, 344, 344]


def test_infight_hurts_an_ally_and_is_not_deflected():
    mine = after(FLAME, True, EEL).teams[0]
    assert hp(mine) == [400, 400, 325, 400] and mine[FLAME].attack == 340


def test_deflecting_fish_gain_40_attack_for_every_200_damage():
    battle = Battle(team(), team())
    for target, attacks in ((EEL, [200, 200, 240]), (SPRAY, [200, 200, 200])):
        for expected in attacks:
            battle.phase = 1
            battle.act(FLAME, True, target)
            assert battle.teams[0][target].attack == expected
    assert battle.teams[0][EEL].wounds == 25


@pytest.mark.parametrize(
    ("target", "theirs", "left"),
    [
        (SPRAY, (220, 400, 400, 400), 400),  # exactly 30% is not under it
        (SPRAY, (219, 400, 400, 400), 370),  # flame counters, and the target itself does not
        (EEL, (400, 400, 150, 400), 340),
        (EEL, (0, 400, 150, 400), 370),
        (EEL, (5, 400, 150, 400), 340),  # spray dies only when the action is over
    ],
)
def test_counter(target, theirs, left):
    assert after(FLAME, False, target, theirs=theirs).teams[0][FLAME].hp == left


@pytest.mark.parametrize(
    "move",
    [(SPRAY, False, 0), (EEL, False, 1), (EEL, False, -1), (FLAME, True, 0), (FLAME, True, 1)],
)
def test_illegal_moves(move):
    assert move_problem(team(0, 400, 400, 400), team(400, 0, 400, 400), *move)


def test_a_side_with_no_fish_loses_and_the_mover_wins_if_both_die():
    assert after(SPRAY, False, 0, theirs=(100, 0, 0, 0)).winner == 0
    both = after(SPRAY, True, 0, mine=(30, 0, 0, 0), theirs=(70, 70, 0, 0))
    assert max(hp(both.teams[0]) + hp(both.teams[1])) <= 0 and both.winner == 0
    assert after(SPRAY, False, 0, mine=(30, 0, 0, 0), theirs=(200, 400, 0, 0)).winner == 1


@pytest.mark.parametrize(
    ("first", "second", "winner"),
    [
        ((1, 1, 0, 0), (400, 0, 0, 0), 0),
        ((60, 60, 0, 0), (100, 10, 0, 0), 0),
        ((100, 20, 0, 0), (60, 60, 0, 0), 0),
        ((60, 60, 0, 0), (100, 20, 0, 0), 1),
        ((60, 60, 0, 0), (60, 60, 0, 0), 1),
    ],
)
def test_at_the_limit_fish_count_then_hp_then_the_best_fish_then_the_seat(first, second, winner):
    battle = Battle(team(*first), team(*second))
    for _ in range(PHASES):
        assert battle.winner is None
        battle.skip_guess()
    assert battle.winner == winner


def test_baseline_1_acts_with_its_first_fish_and_mostly_uses_its_skill():
    dice = random.Random(0)
    moves = [baselines.first_fish(team(0, 9, 0, 9), team(0, 0, 9, 9), dice) for _ in range(1000)]
    assert set(moves) == {(FLAME, True, SUNFISH), (FLAME, False, EEL)}
    assert 250 < moves.count((FLAME, False, EEL)) < 350
    assert {baselines.first_fish(team(0, 9, 0, 0), team(), dice) for _ in range(20)} == {
        (1, False, 0)
    }


def test_baseline_2_kills_or_hits_all_or_strikes_back():
    assert baselines.greedy(team(), team(400, 400, 100, 400), 0) == (SPRAY, False, EEL)
    assert baselines.greedy(team(0, 400, 400, 400), team(), 0) == (EEL, True, 0)
    mine = team(0, 400, 0, 400)
    mine[SUNFISH].attack = 240
    assert baselines.greedy(mine, team(), 2) == (SUNFISH, False, 2)
    assert baselines.greedy(mine, team(0, 400, 0, 400), 2) == (SUNFISH, False, 1)


@pytest.mark.parametrize("level", [1, 2])
def test_the_baselines_guess_blind(level):
    for seed in range(20):
        guesses = {
            baselines.guess(level, fish, random.Random(seed)) for fish in (team(), team()[::-1])
        }
        assert len(guesses) == 1


def test_a_seed_repeats_its_game_and_each_task_has_its_own():
    def game(**arguments):
        kit = table(**arguments)
        return [kit.act("sunfish", "normal", 3).text for _ in range(3)]

    assert game(seed=1) == game(seed=1)
    assert len({str(game(seed=seed)) for seed in range(5)}) > 1
    assert len({str(game(game=name)) for name in "abcde"}) > 1


@given(st.permutations(KINDS), st.integers(0, 999), st.integers(1, 2), st.integers(0, 1))
def test_random_play_ends_and_shows_only_the_fish_that_were_guessed(order, seed, level, seat):
    kit = table(seed, baseline=level, seat=seat, teams=[order, KINDS] if seat else [KINDS, order])
    dice, guessed = random.Random(seed), set()
    for _ in range(5000):
        position, kind = dice.randrange(-1, 5), dice.choice(KINDS)
        if dice.random() < 0.5:
            result = kit.guess(position, kind)
        else:
            result = kit.act(kind, dice.choice(["normal", "active"]), position)
        guessed |= {
            i for i in range(4) if f"You guessed that fish {i} is {order[i]}:" in result.text
        }
        shown = [one["fish"] for one in state_of(result.text)["enemy"]]
        assert shown == [order[i] if i in guessed else "hidden" for i in range(4)]
        told = [line for line in result.text.split("\n")[:-1] if "guessed" not in line]
        assert not any(kind in line for kind in KINDS for line in told)
        if result.done:
            return
    pytest.fail("the game never ended")


def test_the_first_observation_and_info_are_the_same_whatever_the_enemy_is():
    task = task_of("card_game:dev")
    with (
        playing(task) as (_, *one),
        playing(with_state(task, teams=[KINDS, KINDS[::-1]])) as (_, *other),
    ):
        assert one == other and state_of(one[0])["may_guess"]


@pytest.mark.parametrize("seat", [0, 1])
def test_only_upstreams_protocol_keeps_the_enemy_in_the_agents_own_order(seat):
    def order(kind, seed):
        kit = kind({"game": "g", "seat": seat, "baseline": 1, "teams": [KINDS] * 2}, seed)
        return tuple(fish.kind for fish in kit.battle.teams[1 - seat])

    assert len({order(Aquawar, seed) for seed in range(300)}) == 24
    assert order(Aquawar, 1) == order(Aquawar, 1)
    assert {order(Fixed, seed) for seed in range(9)} == {KINDS}


def test_an_unfinished_game_is_lost_and_keeps_its_damage():
    with playing(task_of("card_game:dev")) as (env, _, _):
        twin = Aquawar(env.task.secret.state, 0)
        env.step(call("guess", position=0, fish=twin.battle.teams[1][0].kind))
        assert "no guess left" in env.step(call("guess", position=1, fish="flame"))[0]
        assert env.finish()[1] == pytest.approx(0.3 * 200 / 1600)


@pytest.mark.parametrize(
    ("reply", "guessing", "expected"),
    [
        (f"{{no}} {{'guess_type': 'cod', 'target_position': 1}} {GUESS}", True, ("spray", 0)),
        ("{'guess_type': 'eel', 'target_position': '2'}", True, ("eel", 2)),
        ('{"guess_type": "eel", "target_position": 4}', True, None),
        ('{"guess_type": ["eel"], "target_position": 1}', True, None),
        (
            '{"pick_fish": "flame", "action": "active", "target_position": 1}' + AREA,
            False,
            ("eel", 0),
        ),
        (GUESS, False, None),
        ('{"a": ' + "[" * 100_000 + "}", False, None),
    ],
    ids=range(7),
)
def test_the_first_legal_object_counts(reply, guessing, expected):
    move = first_legal(reply, state_of(table().opening()), guessing)
    args = move and move["args"]
    assert (args and (args["fish"], args.get("position", args.get("target")))) == expected


def test_guesses_and_actions_have_their_own_histories_and_five_tries():
    with playing(task_of("card_game:dev"), "agentbench") as (env, _, info):
        assert texts(env.step("No idea.")[4]) == texts(info)
        assert GUESS not in texts(env.step(GUESS)[4])
        seen = texts(env.step(AREA)[4])
        assert GUESS in seen and AREA not in seen and "No idea." not in seen
        seen = texts(env.step(GUESS)[4])  # that fish is revealed, so the guess is wasted
        assert AREA in seen and "pick_fish" in seen[-1]
        env.step(AREA)
        assert ["pick_fish" in env.step("?")[0] for _ in range(5)] == [False] * 4 + [True]
        assert [env.step("?")[2] for _ in range(5)] == [False] * 4 + [True]
        score = env.unwrapped.trajectory.score
        assert score.criteria[0].score == 0 and 0.1 < score.score < 0.3


def test_a_long_reply_of_wide_characters_does_not_kill_the_game():
    """Upstream's socket read splits a character in two, and its worker dies."""
    with playing(task_of("card_game:dev"), "agentbench") as (env, _, _):
        assert "right" in env.step("鱼🐟\ud83d" * 150_000 + GUESS)[0]
        wide = json.dumps(call("act", fish="鱼" * 300_000, action="normal"), ensure_ascii=False)
        assert "fish" in env.unwrapped.step(wide)[0]
        assert "area attack" in env.step(AREA)[0]


def test_a_game_that_goes_nowhere_ends_at_its_limit():
    """Upstream's can hang."""
    with playing(task_of("card_game:dev")) as (env, _, _):
        ends = [env.step("")[3] for _ in range(env.task.limits.steps)]
        assert ends.index(True) == 319 and env.trajectory.score.score == 0
