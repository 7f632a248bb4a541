"""A result's files: its JSON, its HTML report, and the CSV summary over many runs."""

import csv
import importlib.resources
import io
import itertools
import json
import math
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from harness.errors import HarnessError, UsageError

Row = dict[str, Any]

FORMAT = 1
_UP, _DOWN = "higher", "lower"
# For each family, its main scores: which way is better, and what each means.
HEADLINES = {
    "validity": {
        "overall_validity_ratio": (
            _UP,
            "The share of the checked structures with balanced charge, no atoms too close and a "
            "plausible cell.",
        ),
        "valid_ratio_of_inputs": (
            _UP,
            "The same, with unreadable and unchecked inputs as failures.",
        ),
        "coordination_ratio": (
            _UP,
            "The share of plausible cells in which no atom is crowded or isolated.",
        ),
    },
    "distribution": {
        "JSDistance": (_DOWN, "How far symmetries and elements are from the reference's."),
        "MMD": (_DOWN, "How far volumes and densities are from the reference's."),
        "FrechetDistance": (_DOWN, "How far a potential's features are from the reference's."),
    },
    "diversity": {
        "element_diversity": (_UP, "How many species occur, as a share of the 118 elements."),
        "space_group_diversity": (_UP, "The share of the 230 space groups that occur."),
        "site_number_diversity": (_UP, "The effective number of different site counts."),
        "physical_size_diversity": (
            _UP,
            "How evenly densities, cell lengths and packing are spread, as a scaled entropy.",
        ),
    },
    "novelty": {"novelty_score": (_UP, "The share of valid structures that the reference lacks.")},
    "uniqueness": {
        "uniqueness_score": (_UP, "The share of valid structures left once duplicates are merged.")
    },
    "hhi": {
        "hhi_production_mean": (_DOWN, "Supply risk: how few countries produce the elements."),
        "hhi_reserve_mean": (_DOWN, "Supply risk: how few countries hold the elements' reserves."),
        "hhi_combined_mean": (_DOWN, "The weighted mean of the two."),
    },
    "sun": {
        "sun_rate": (_UP, "The share of valid structures that are stable, unique and novel."),
        "msun_rate": (_UP, "The share that are metastable but not stable, unique and novel."),
    },
    "stability": {
        "stable_ratio": (_UP, "The share of valid structures on or below the convex hull."),
        "metastable_ratio": (_UP, "The share within the threshold above it, stable ones too."),
        "mean_e_above_hull": (_DOWN, "The mean energy above the hull, in eV/atom."),
        "mean_relaxation_RMSE": (_DOWN, "How far relaxation moves the atoms, in Å."),
    },
}
# What became of an input, the worst first.
_VERDICTS = ("unreadable", "unchecked", "invalid", "duplicate", "known", "passed")
_HISTOGRAMS = {
    "density": "Density, g/cm³",
    "n_sites": "Sites in the cell",
    "space_group": "Space group number",
    "hhi_reserve": "Supply risk of reserves, 0 to 10",
    "e_above_hull": "Energy above the hull, eV/atom",
}
_ABOUT = ("run_name", "config_name", "timestamp", "n_inputs", "fingerprint_method")


def make_folder(folder: Path) -> None:
    """Before the work, so that none is lost to a wrong path."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"Cannot make the folder {folder}: {error.strerror}.") from None
    if not os.access(folder, os.W_OK):
        raise UsageError(f"Cannot write to {folder}.")


def save(document: Row, folder: Path) -> Path:
    """Writes the JSON and HTML under a new name, renews summary.csv, and gives the JSON's path."""
    info = document["run_info"]
    parts = (info["run_name"][:50], info["config_name"][:50], info["timestamp"])
    stem = re.sub(r"[^\w-]", "_", "_".join(parts))
    try:
        for number in itertools.count(1):  # never over an earlier run
            path = folder / f"{stem}{f'_{number}' if number > 1 else ''}.json"
            try:
                with open(path, "x") as file:
                    json.dump(document, file, indent=1, allow_nan=False)
                break
            except FileExistsError:
                continue
        path.with_suffix(".html").write_text(html(document), "utf-8", "replace")
        (folder / "summary.csv").write_text(summary([folder]), "utf-8", "replace")
    except OSError as error:
        raise HarnessError(f"Could not write to {folder}: {error.strerror}.") from None
    return path


def summary(paths: Iterable[Path]) -> str:
    """A CSV row for each result file, given by itself or in a folder."""
    rows = []
    for path in paths:
        files = sorted(path.glob("*.json")) if path.is_dir() else [path]
        if not (found := list(filter(None, map(_summary_row, files)))):
            raise UsageError(f"{path} holds no result of `harness genbench` in format {FORMAT}.")
        rows += found
    text = io.StringIO()
    columns = list(dict.fromkeys(key for row in rows for key in row))
    writer = csv.DictWriter(text, columns, lineterminator="\n")
    writer.writeheader()
    writer.writerows({key: _inert(value) for key, value in row.items()} for row in rows)
    return text.getvalue()


def _summary_row(path: Path) -> Row | None:
    try:
        document = json.loads(path.read_bytes())
        if document["run_info"]["format"] != FORMAT:
            return None
        row = {"file": path.name} | {key: document["run_info"][key] for key in _ABOUT}
        for family, scores in document["results"].items():
            row |= {f"{family}.{key}": value for key, value in _scalars(scores).items()}
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return None
    return row


def _scalars(scores: Row) -> Row:
    return {key: value for key, value in scores.items() if not isinstance(value, dict | list)}


def _inert(value: Any) -> Any:
    """Text that a spreadsheet will not run as a formula."""
    return f"'{value}" if isinstance(value, str) and re.match(r"\s*[-=+@]", value) else value


def shown(value: Any) -> str:
    """A figure to four significant digits, or a dash for None."""
    if value is None:
        return "-"
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def html(document: Row) -> str:
    """One page that loads nothing and runs nothing."""
    import jinja2

    rows = document["structures"]
    valid = [row for row in rows if row["valid"]]
    elements = Counter(x for row in valid for x in re.findall("[A-Z][a-z]?", row["formula"]))
    plots = {
        "Inputs": Counter(map(_outcome, rows)).most_common(),
        "Valid structures with each of the commonest elements": elements.most_common(16),
    }
    for key, title in _HISTOGRAMS.items():
        plots[title] = _histogram([row[key] for row in valid if row.get(key) is not None])
    templates = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    templates.filters |= {"shown": shown, "scalars": _scalars}
    source = importlib.resources.files("harness.genbench").joinpath("report.html")
    return templates.from_string(source.read_text("utf-8")).render(
        **document,
        headlines=HEADLINES,
        plots={title: bars for title, bars in plots.items() if bars},
        inputs=(inputs := _worst_first(rows)),
        verdicts=Counter(row["verdict"] for row in inputs),
    )


def _worst_first(rows: list[Row]) -> list[Row]:
    """Each row with its `number`, its `verdict`, its `twin`'s number and its `duplicates`."""
    kept = {row["source"]: number for number, row in enumerate(rows) if row.get("unique")}
    duplicates = defaultdict(list)
    for row in rows:
        duplicates[row.get("duplicate_of")].append(row["source"])
    described = [
        row
        | {"number": number, "verdict": _verdict(row), "twin": kept.get(row.get("duplicate_of"))}
        | {"duplicates": duplicates[row["source"]] if row.get("unique") else []}
        for number, row in enumerate(rows)
    ]
    return sorted(described, key=lambda row: _VERDICTS.index(row["verdict"]))


def _verdict(row: Row) -> str:
    if row["status"] != "valid":
        return str(row["status"])
    if row.get("duplicate_of"):
        return "duplicate"
    return "known" if row.get("novel") is False else "passed"


def _outcome(row: Row) -> str:
    """Its status, or the first check that it fails."""
    return (
        f"fails {row['reason'].partition(':')[0]}" if row["status"] == "invalid" else row["status"]
    )


def _histogram(values: Sequence[float]) -> list[tuple[str, int]]:
    """At most 13 bins of a round width, each named by its lower edge."""
    if not values:
        return []
    least = max((max(values) - min(values)) / 12, 1 if isinstance(values[0], int) else 0.01)
    unit = 10.0 ** math.floor(math.log10(least))
    width = next(unit * step for step in (1, 2, 5, 10) if unit * step >= least)
    counts = Counter(math.floor(value / width) for value in values)
    return [(f"{i * width:.4g}", counts[i]) for i in range(min(counts), max(counts) + 1)]
