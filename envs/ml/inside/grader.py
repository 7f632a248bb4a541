"""Compare predictions.csv with the hidden labels. It is read as text, and nothing else is read."""

import math
from statistics import fmean
from typing import Any

from harness import Submission, Verdict

from ...common.inside import numbers
from ...common.inside.errors import Unclear
from .chemistry import reduced
from .csv_files import rows_of
from .database import Database

FILE = "predictions.csv"
MISS = 0.2  # the share of labels that an interval is meant to miss
SHORTLIST = 0.1  # the share of the targets that screening keeps
ESTIMATE_TOLERANCE = 0.2
_LARGEST = 1000  # eV/atom; sums of more could overflow

Predictions = dict[str, dict[str, float]]


def columns_of(metric: str) -> list[str]:
    """The columns that predictions need for this metric."""
    return ["low", "high"] if metric == "interval_score" else ["e_form"]


def read_predictions(data: bytes, targets: Any, columns: list[str]) -> Predictions:
    """Exactly one row for each target, in any order and any spelling. Else a ValueError."""
    found: Predictions = {}
    for row in rows_of(data, FILE, columns):
        formula = reduced(row.pop("formula"))
        if formula not in targets:
            raise ValueError(f"{formula} is not a target")
        if formula in found:
            raise ValueError(f"{formula} has two rows")
        if any(abs(value) > _LARGEST for value in row.values()):
            raise ValueError(f"the energy of {formula} cannot be in eV/atom")
        if row.get("low", 0) > row.get("high", 0):
            raise ValueError(f"the low of {formula} is above its high")
        found[formula] = row
    if missing := [formula for formula in targets if formula not in found]:
        raise ValueError(f"{len(missing)} targets have no row, such as {missing[0]}")
    return found


def loss(metric: str, given: Predictions, labels: dict[str, float]) -> float:
    """For each metric, less is better."""
    if metric == "mae":
        return fmean(abs(given[name]["e_form"] - true) for name, true in labels.items())
    if metric == "interval_score":  # Gneiting and Raftery (2007): neither width nor misses pay
        bounds = ((given[name]["low"], given[name]["high"], true) for name, true in labels.items())
        return fmean(hi - lo + 2 / MISS * max(lo - true, true - hi, 0) for lo, hi, true in bounds)
    count = math.ceil(SHORTLIST * len(labels))
    # A tie goes against the agent, so that the rows' order says nothing.
    chosen = sorted(labels, key=lambda name: (given[name]["e_form"], -labels[name]))[:count]
    return fmean(labels[name] for name in chosen) - fmean(sorted(labels.values())[:count])


def _estimate(answer: str | None, true: float) -> Verdict:
    try:
        close = abs(numbers.number_in(answer, "eV/atom") - true) <= ESTIMATE_TOLERANCE * true
    except Unclear as error:
        return Verdict("estimate", False, str(error), axis="grounding")
    reason = f"it is {'near' if close else 'far from'} the real error"
    return Verdict("estimate", close, reason, axis="grounding")


def grade(submission: Submission, reference: Any) -> list[Verdict]:
    """The loss must be within the limit, and any estimate of it must be close."""
    metric, labels, limit = reference["metric"], reference["labels"], reference["limit"]
    database = submission.toolkit(Database)
    # A killed tool comes back as it was before the call, its allowance unspent, its file written.
    searches = sum(action["tool"] == "search" for action in submission.actions)
    if database.allowance is not None and searches != database.calls:
        return [Verdict(metric, False, "a search was cut short, so its entries were not counted")]
    try:
        given = read_predictions(submission.read(FILE), labels, columns_of(metric))
    except OSError:
        return [Verdict(metric, False, f"{FILE} is missing, too large, or not a plain file")]
    except ValueError as error:
        return [Verdict(metric, False, str(error))]
    found = loss(metric, given, labels)
    reason = f"it is {'within' if found <= limit else 'over'} the limit of {limit}"
    verdicts = [Verdict(metric, found <= limit, reason, {metric: found, "targets": len(labels)})]
    return verdicts + ([_estimate(submission.answer, found)] if reference["estimate"] else [])
