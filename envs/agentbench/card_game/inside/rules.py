"""Aquawar's rules, as AgentBench's engine applies them to the four fish that it fields."""

from dataclasses import dataclass

KINDS = ("spray", "flame", "eel", "sunfish")
AREA = ("spray", "eel")  # the others' skill is infight
COUNTERS = ("spray", "flame")  # the others deflect
FULL_HP = 400
PHASES = 126  # the engine's 128, less one for each side to pick its fish


@dataclass
class Fish:
    """One fish of a team. Its kind is hidden from the enemy until it is revealed."""

    kind: str
    hp: int = FULL_HP
    attack: int = 200
    revealed: bool = False
    wounds: int = 0  # damage that has not yet raised its attack


def living(team: list[Fish]) -> list[int]:
    """The positions of the fish that are alive."""
    return [position for position, fish in enumerate(team) if fish.hp > 0]


def hidden(team: list[Fish]) -> list[int]:
    """The positions of the living fish whose kind the enemy does not know."""
    return [position for position in living(team) if not team[position].revealed]


def guess_problem(theirs: list[Fish], position: int) -> str | None:
    """Why this fish cannot be guessed, or None."""
    if position not in hidden(theirs):
        return f"Guess a living fish that is still hidden: positions {hidden(theirs)}."
    return None


def move_problem(
    mine: list[Fish], theirs: list[Fish], actor: int, skill: bool, target: int
) -> str | None:
    """Why this move is not allowed, or None."""
    if actor not in living(mine):
        return "That fish is dead."
    if not skill and target not in living(theirs):
        return f"A normal attack needs a living enemy: positions {living(theirs)}."
    allies = [position for position in living(mine) if position != actor]
    if skill and mine[actor].kind not in AREA and target not in allies:
        return f"Infight needs another living fish of your own: positions {allies}."
    return None


class Battle:
    """Side 0 moves first. A turn is a guess, then an action; both must be legal."""

    def __init__(self, first: list[Fish], second: list[Fish]) -> None:
        self.teams = first, second
        self.phase = 0
        self.winner: int | None = None
        self.last_actor: int | None = None

    @property
    def mover(self) -> int:
        """The side whose turn it is, 0 or 1."""
        return self.phase // 2 % 2

    @property
    def guessing(self) -> bool:
        """Whether the mover is to guess, and not to act."""
        return self.phase % 2 == 0

    def sides(self, side: int) -> tuple[list[Fish], list[Fish]]:
        """That side's team, and its enemy's."""
        return self.teams[side], self.teams[1 - side]

    def skip_guess(self) -> None:
        """Go on to the mover's action."""
        self._advance()

    def guess(self, position: int, kind: str) -> bool:
        """Whether the guess is right. A right one reveals the fish, and costs each enemy 50."""
        theirs = self.teams[1 - self.mover]
        if right := theirs[position].kind == kind:
            theirs[position].revealed = True
            for fish in theirs:
                fish.hp -= 50
        self._advance()
        return right

    def act(self, actor: int, skill: bool, target: int) -> list[tuple[str, int]]:
        """Returns the passive skills that were set off, each with the position that was hit."""
        mine, theirs = self.sides(self.mover)
        fish, passives = mine[actor], []
        alive = living(theirs)  # a fish dies only when the action is over
        if not skill:
            passives = _strike(fish, theirs, alive, target, fish.attack // 2)
        elif fish.kind in AREA:
            damage = int(fish.attack * 0.35)
            for position in alive:
                passives += _strike(fish, theirs, alive, position, damage)
        else:
            _hurt(mine[target], 75)
            fish.attack += 140
        self.last_actor = actor
        self._advance()
        return passives

    def damage_dealt(self, side: int) -> float:
        """The share of the enemy's HP that is gone, by whatever cause."""
        return 1 - sum(max(0, fish.hp) for fish in self.teams[1 - side]) / (4 * FULL_HP)

    def _advance(self) -> None:
        mover = self.mover
        self.phase += 1
        if self.phase >= PHASES:
            first, second = map(_standing, self.teams)
            self.winner = 0 if first > second else 1
        elif not living(self.teams[1 - mover]):
            self.winner = mover
        elif not living(self.teams[mover]):
            self.winner = 1 - mover


def _standing(team: list[Fish]) -> tuple[int, int, int]:
    health = [fish.hp for fish in team if fish.hp > 0]
    return len(health), sum(health), max(health, default=0)


def _strike(
    attacker: Fish, team: list[Fish], alive: list[int], position: int, damage: int
) -> list[tuple[str, int]]:
    target, passives = team[position], []
    allies = [team[other] for other in alive if other != position]
    if allies and target.kind not in COUNTERS:
        passives.append(("deflect", position))
        for ally in allies:
            _hurt(ally, int(damage * 0.3) // len(allies))
        damage = int(damage * 0.7)
    _hurt(target, damage)
    for ally in allies:
        if ally.kind in COUNTERS and target.hp < 0.3 * FULL_HP:
            passives.append(("counter", position))
            _hurt(attacker, 30)
    return passives


def _hurt(fish: Fish, damage: int) -> None:
    fish.hp -= damage
    if fish.kind not in COUNTERS:
        gains, fish.wounds = divmod(fish.wounds + damage, 200)
        fish.attack += 40 * gains
