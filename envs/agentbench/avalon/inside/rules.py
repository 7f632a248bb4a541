"""Avalon for five players, without discussion."""

from collections.abc import Sequence

PLAYERS = range(5)
ROLES = ("Assassin", "Merlin", "Minion", "Servant", "Servant")
EVIL = ("Assassin", "Minion")
TEAM_SIZES = (2, 3, 2, 3, 3)
Team = tuple[int, ...]


class Table:
    """`phase` is propose, vote, quest or assassinate, and then judge once a side has won."""

    def __init__(self, roles: Sequence[str], leader: int) -> None:
        self.roles, self.leader = list(roles), leader
        self.evil = {player for player in PLAYERS if roles[player] in EVIL}
        self.phase = "propose"
        self.team: Team = ()
        self.rejected = 0  # proposals for this quest
        self.quests: list[tuple[Team, int]] = []  # each team, and its number of fail cards
        self.good_won = False

    @property
    def team_size(self) -> int:
        """How many players go on the next quest."""
        return TEAM_SIZES[len(self.quests)]

    def propose(self, team: Sequence[int]) -> None:
        """Put a team to the vote, and pass the lead on."""
        self.team, self.phase = tuple(sorted(team)), "vote"
        self.leader = (self.leader + 1) % len(PLAYERS)

    def vote(self, approvals: int) -> bool:
        """Whether the team goes: with a majority, or as the fifth that is proposed."""
        goes = approvals > len(PLAYERS) / 2 or self.rejected == 4
        self.phase, self.rejected = ("quest", 0) if goes else ("propose", self.rejected + 1)
        return goes

    def quest(self, fails: int) -> None:
        """Record the team's quest, with this many cards of failure."""
        self.quests.append((self.team, fails))
        failed = sum(cards > 0 for _, cards in self.quests)
        if failed == 3:
            self.phase = "judge"
        else:
            self.phase = "assassinate" if len(self.quests) - failed == 3 else "propose"

    def assassinate(self, player: int) -> None:
        """End the game. Good wins unless this player is Merlin."""
        self.good_won, self.phase = self.roles[player] != "Merlin", "judge"
