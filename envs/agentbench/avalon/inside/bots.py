"""AgentBench's rule-based players. Each uses only what its role may know."""

import itertools
import random

from .rules import PLAYERS, Table, Team


def propose(table: Table, player: int, dice: random.Random) -> Team:
    """A servant picks one of the best teams. Any other picks itself and good players."""
    if table.roles[player] == "Servant":
        return dice.choice(best_teams(player, table.quests, table.team_size))
    good = [other for other in PLAYERS if other not in table.evil and other != player]
    return (player, *dice.sample(good, table.team_size - 1))


def approves(table: Table, player: int) -> bool:
    """A servant wants one of the best teams. Any other wants evil on it only if it is evil."""
    if table.roles[player] == "Servant":
        return table.team in best_teams(player, table.quests, table.team_size)
    return table.evil.isdisjoint(table.team) != (player in table.evil)


def fails(table: Table, player: int) -> bool:
    """The Minion leaves it to the Assassin when both are on the team."""
    defers = table.roles[player] == "Minion" and table.evil.issubset(table.team)
    return player in table.evil and not defers


def assassinate(table: Table, dice: random.Random) -> int:
    """A good player, at random."""
    return dice.choice([player for player in PLAYERS if player not in table.evil])


def best_teams(servant: int, quests: list[tuple[Team, int]], size: int) -> list[Team]:
    """The teams likeliest to be all good. Ties go to those closest to the best proven team."""
    everyone = [set(pair) for pair in itertools.combinations(PLAYERS, 2) if servant not in pair]
    pairs, proven = everyone, set[int]()
    for team, cards in quests:
        # A good player's fail card can rule out every pair.
        pairs = [pair for pair in pairs if len(pair.intersection(team)) >= cards] or everyone
        if not cards and len(team) > len(proven):
            proven = set(team)
    clean = {
        team: sum(pair.isdisjoint(team) for pair in pairs)
        for team in itertools.combinations(PLAYERS, size)
    }
    best = [team for team, count in clean.items() if count == max(clean.values())]
    within = [team for team in best if proven.issuperset(team)]
    return within or [team for team in best if proven.issubset(team)] or best
