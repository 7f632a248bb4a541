"""Where the marks of a run's two plots go. Places are percentages of the plot, from bottom left."""

import math
from collections import Counter
from dataclasses import dataclass

from harness.reports.run_cache import RunState
from harness.runs.rows import Row, reward
from harness.server.ui import formats
from harness.server.ui.memo import remembered

BANDS = 12  # exactly 0, ten tenths, and exactly 1
MEASURES = ("cost", "tokens", "steps", "seconds")
_COLUMNS, _ROWS = 50, 20  # episodes that fall in one cell are one dot, so a plot's size is bounded


def band(score: float) -> int:
    """The bar that a score belongs to."""
    return 0 if score <= 0 else BANDS - 1 if score >= 1 else 1 + min(int(round(score * 10, 9)), 9)


def band_name(number: int) -> str:
    """The scores of one bar, in words."""
    if number in (0, BANDS - 1):
        return "1" if number else "0"
    return f"{(number - 1) / 10:g} to {number / 10:g}"


def distribution(state: RunState) -> list[tuple[str, int]]:
    """Each band's name, and how many episodes it has."""

    def make() -> list[tuple[str, int]]:
        counts = Counter(band(one) for one in map(reward, state.episodes) if one is not None)
        return [(band_name(number), counts[number]) for number in range(BANDS)]

    return remembered(state, "distribution", make)


@dataclass
class Dot:
    """One episode, or the first of several that would overlap."""

    x: float
    y: float
    row: Row
    count: int = 0


@dataclass(frozen=True)
class Scatter:
    """Score against one measure of cost."""

    measure: str
    dots: list[Dot]
    ticks: list[tuple[float, str]]
    logarithmic: bool
    unknown: int  # episodes with a score, whose cost was not observed


def measures(state: RunState) -> list[str]:
    """Those that some episode has spent any of, the most telling first."""
    rows = state.episodes
    return remembered(state, "measures", lambda: [m for m in MEASURES if any(r[m] for r in rows)])


def scatter(state: RunState, measure: str = "") -> Scatter | None:
    """Against `measure` if the run has it, else against the first that it has."""
    if not (known := measures(state)):
        return None
    chosen = measure if measure in known else known[0]
    return remembered(state, ("scatter", chosen), lambda: _scatter(state.episodes, chosen))


def _scatter(episodes: list[Row], measure: str) -> Scatter:
    scored = [row for row in episodes if reward(row) is not None]
    rows = [row for row in scored if row[measure] is not None]
    values = [row[measure] for row in rows]
    least, most = min(values, default=0), max(values, default=0) or 1
    logarithmic = least > 0 and most / least > 100
    marks = _decades(least, most) if logarithmic else _round_steps(most, isinstance(most, int))
    scale = math.log10 if logarithmic else float
    low, width = scale(marks[0]), scale(marks[-1]) - scale(marks[0])
    cells: dict[tuple[int, int], Dot] = {}
    for row, value in zip(rows, values, strict=True):
        x, y = (scale(value) - low) / width, reward(row) or 0
        cell = round(x * _COLUMNS), math.ceil(y * _ROWS) + (y == 1)  # 0 and 1 stay apart
        if cell not in cells:
            cells[cell] = Dot(100 * x, 100 * y, row)
        cells[cell].count += 1
    ticks = [(100 * (scale(mark) - low) / width, formats.amount(mark, measure)) for mark in marks]
    return Scatter(measure, list(cells.values()), ticks, logarithmic, len(scored) - len(rows))


def _decades(least: float, most: float) -> list[float]:
    first, last = math.floor(math.log10(least)), math.ceil(math.log10(most))
    step = math.ceil((last - first) / 4)
    return [10.0**power for power in range(first, last + step, step)]


def _round_steps(most: float, whole: bool) -> list[float]:
    least_step = max(most / 4, 1) if whole else most / 4
    unit = 10.0 ** math.floor(math.log10(least_step))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= least_step)
    return [step * number for number in range(math.ceil(most / step) + 1)]
