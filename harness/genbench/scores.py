"""The families that count: validity, uniqueness, novelty and supply risk."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from harness.genbench import reference
from harness.genbench.analysis import Crystal, Row
from harness.genbench.bawl import shorten
from harness.genbench.inside.chemistry import hhi as risk_of
from harness.genbench.matching import Pairs
from harness.genbench.pool import Failure
from harness.genbench.settings import Settings

_CHECKS = {
    "charge_neutrality": "charge_valid",
    "interatomic_distance": "distance_valid",
    "physical_plausibility": "plausibility_valid",
    "overall_validity": "valid",
}


def ratio(count: float, total: int) -> float | None:
    """The share, or None if there is nothing to count."""
    return count / total if total else None


def validity(rows: Sequence[Row]) -> Row:
    """Upstream's ratios leave out what could not be checked; `valid_ratio_of_inputs` does not."""
    statuses = Counter(row["status"] for row in rows)
    checked = [row for row in rows if row["status"] in ("valid", "invalid")]
    scores: Row = {}
    for name, key in _CHECKS.items():
        count = sum(row[key] for row in checked)
        scores |= {f"{name}_ratio": ratio(count, len(checked)), f"{name}_count": count}
    coordinated = [row["coordination_valid"] for row in checked if "coordination_valid" in row]
    return scores | {
        "avg_charge_deviation": ratio(sum(r["charge_deviation"] for r in checked), len(checked)),
        "total_structures": len(checked),
        "any_invalid_count": statuses["invalid"],
        "any_invalid_ratio": ratio(statuses["invalid"], len(checked)),
        "total_inputs": len(rows),
        "unreadable_count": statuses["unreadable"],
        "unchecked_count": statuses["unchecked"],
        "valid_ratio_of_inputs": ratio(statuses["valid"], len(rows)),
        "coordination_count": sum(coordinated),
        "coordination_ratio": ratio(sum(coordinated), len(coordinated)),
        "reference": f"Oxidation states from {reference.TABLES}",
    }


def filtering(rows: Sequence[Row]) -> Row:
    """How many inputs could be read, and which of those are valid."""
    read = [row for row in rows if row["status"] != "unreadable"]
    valid = [index for index, row in enumerate(read) if row["valid"]]
    return {
        "files": len(rows),
        "total_input_structures": len(read),
        "valid_structures": len(valid),
        "invalid_structures": len(read) - len(valid),
        "validity_rate": ratio(len(valid), len(read)),
        "valid_structure_ids": valid,
        "valid_structure_sources": [read[index]["source"] for index in valid],
    }


def _hash_of(crystal: Crystal, method: str) -> str | None:
    return shorten(crystal.bawl) if crystal.bawl and method == "short-bawl" else crystal.bawl


def fingerprint(crystals: Sequence[Crystal], method: str, pairs: Pairs | None) -> None:
    """Fill in each row's `fingerprint` and `unique`. Of equal structures the last is unique.

    Where pairs are compared, the fingerprint is a label that holds within the run alone.
    """
    matches = pairs.next_match(range(len(crystals))) if pairs else {}
    last: dict[str, str] = {}
    labels: Counter[str] = Counter()
    for index, crystal in reversed(list(enumerate(crystals))):
        row, match = crystal.row, matches.get(index)
        if not pairs:
            row["fingerprint"] = _hash_of(crystal, method)
        elif isinstance(match, Failure):
            row["fingerprint_error"] = match.reason
        elif match is not None and crystals[match].row["fingerprint"]:
            row["fingerprint"] = crystals[match].row["fingerprint"]
        elif match is not None:
            row["fingerprint_error"] = crystals[match].row["fingerprint_error"]
        else:
            labels[crystal.formula] += 1
            row["fingerprint"] = f"{crystal.formula.replace(' ', '')}#{labels[crystal.formula]}"
        if (label := row["fingerprint"]) is not None:
            row |= {"unique": label not in last, "duplicate_of": last.get(label)}
            last.setdefault(label, row["source"])


def uniqueness(crystals: Sequence[Crystal], method: str) -> Row:
    """The share of distinct fingerprints among the crystals that have one."""
    labels = [one.row["fingerprint"] for one in crystals if one.row["fingerprint"]]
    unique = len(set(labels))
    return {
        "uniqueness_score": ratio(unique, len(labels)),
        "uniqueness_ratio": ratio(unique, len(labels)),
        "unique_structures_count": unique,
        "duplicate_structures_count": len(labels) - unique,
        "total_structures_evaluated": len(crystals),
        "failed_fingerprinting_count": len(crystals) - len(labels),
        "fingerprint_method": method,
        "reference": "none",
    }


def novelty(
    crystals: Sequence[Crystal],
    known: reference.Bulk | reference.Mp20,
    method: str,
    pairs: Pairs | None,
) -> Row:
    """Also fills in each row's `novel`."""
    note = {}
    found: Sequence[bool | Failure]
    if pairs and isinstance(known, reference.Bulk):
        found = pairs.known(known.cells)
    else:
        if pairs:
            note = {"note": f"MP-20 comes as hashes, so short-bawl stands in for {method}."}
            method = "short-bawl"
        found = [
            known.has(one.formula, label, method == "short-bawl")
            if (label := _hash_of(one, method))
            else Failure("it has no hash")
            for one in crystals
        ]
        if pairs and isinstance(known, reference.Mp20):
            doubted = [
                index
                for index, one in enumerate(crystals)
                if found[index] is False
                and math.gcd(*one.counts.values()) > 1
                and one.formula in known.formulas
            ]
            hashes = dict(zip(doubted, pairs.primitive_hashes(doubted), strict=True))
            found = [
                known.has("", again, True) if isinstance(again := hashes.get(index), str) else one
                for index, one in enumerate(found)
            ]
    for crystal, one in zip(crystals, found, strict=True):
        failed = isinstance(one, Failure)
        crystal.row["novel"] = None if failed else not one
        crystal.row |= {"novelty_error": one.reason} if isinstance(one, Failure) else {}
    novel, judged = found.count(False), found.count(False) + found.count(True)
    return {
        "novelty_score": ratio(novel, judged),
        "novelty_ratio": ratio(novel, judged),
        "novel_structures_count": novel,
        "total_structures_evaluated": judged,
        "failed_count": len(crystals) - judged,
        "fingerprint_method": method,
        "reference": known.name,
    } | note


def hhi(crystals: Sequence[Crystal], settings: Settings) -> Row:
    """Also fills in each row's two values."""
    tables, scale = reference.table("hhi_element_properties.json"), 1000**settings.scale_to_0_10
    scores: Row = {}
    for kind in ("production", "reserve"):
        name = f"hhi_{kind}"
        for crystal in crystals:
            crystal.row[name] = risk_of(crystal.counts, tables[name], scale)
        values = np.array([crystal.row[name] for crystal in crystals])
        quartiles = np.percentile(values, [25, 50, 75])
        details = {"std": float(values.std()), "min": values.min(), "max": values.max()}
        details |= zip(("25th_percentile", "median", "75th_percentile"), quartiles, strict=True)
        for limit in (2, 3, 5):
            details[f"low_risk_count_{limit}"] = int((values <= limit).sum())
            details[f"low_risk_fraction_{limit}"] = float((values <= limit).mean())
        scores[f"{name}_mean"] = float(values.mean())
        scores |= {f"{name}_hhi{kind}_{key}": value for key, value in details.items()}
        scores[f"{name}_total_structures_evaluated"] = len(crystals)
        scores[f"{name}_failed_structures_count"] = 0  # upstream's name; nothing here can fail
    scores["hhi_combined_mean"] = mean = (
        settings.production_weight * scores["hhi_production_mean"]
        + settings.reserve_weight * scores["hhi_reserve_mean"]
    ) / (settings.production_weight + settings.reserve_weight or 1)
    if settings.scale_to_0_10:
        flags = {"low": mean <= 2, "moderate": 2 < mean <= 5, "high": mean > 5}
        scores |= {f"hhi_{level}_risk": float(flag) for level, flag in flags.items()}
    return scores | {"reference": f"Supply risks from {reference.TABLES}"}
