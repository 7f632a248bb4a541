"""Reports for other programs: CSV, and Weights & Biases."""

import csv
import os
import re
from pathlib import Path
from typing import Any

from harness import files
from harness.errors import HarnessError, UsageError
from harness.messages import one_line
from harness.reports import totals

Row = dict[str, Any]

COLUMNS = (
    *("run", "task", "env", "capabilities", "trial", "seed", "status", "score", "unofficial"),
    *("formula", "ending", "steps", "tool_errors", "prompt_tokens", "completion_tokens", "cost"),
    *("unpriced_calls", "seconds", "dependent", "reason", "undecided", "score_low", "score_high"),
    *("measure", "unit"),
)
# A formula, or what a spreadsheet would turn into a number, a date or a truth value.
_NOT_TEXT = re.compile(
    r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n]|(\.?\d[\d\s.,:/e%+-]*|true|false)$", re.I
)


def write_csv(episodes: list[Row], path: Path) -> None:
    """Writes a row of COLUMNS for each episode, whole or not at all."""
    # With a byte-order mark, without which Excel does not read UTF-8.
    with files.replacing(path, encoding="utf-8-sig") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(COLUMNS)
        writer.writerows([as_text(cell) for cell in _cells(row)] for row in episodes)


def as_text(value: Any) -> Any:
    """A cell that a spreadsheet shows as it is."""
    if not isinstance(value, str):
        return value
    # Where the separator is a semicolon or a tab, a cell may begin after one.
    text = re.sub(r"(?<=[;\t\r\n])(?=[\s\"]{0,20}[=+\-@])", "'", value.replace("\0", ""))
    return f"'{text}" if _NOT_TEXT.match(text) else text


def _cells(row: Row) -> list[Any]:
    """The means of `score_low` and `score_high` are the range that missing episodes leave open."""
    low, high = totals.Tally([{"score": None} | row]).range or (None, None)
    row = row | {"capabilities": " ".join(row["capabilities"]), "score_low": low}
    if len(measures := [*row.get("measures", {}).values()]) == 1:
        row |= {"measure": measures[0]["value"], "unit": measures[0]["unit"]}
    return [high if name == "score_high" else row.get(name) for name in COLUMNS]


def import_wandb() -> Any:
    """The wandb module, with its error reports off. Raises UsageError if it is absent."""
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    try:
        import wandb
    except ImportError:
        raise UsageError("--wandb needs wandb: pip install '.[wandb]' in the checkout.") from None
    if not hasattr(wandb, "init"):  # the folder that it logs to, taken for a package
        raise UsageError("--wandb needs wandb: pip install '.[wandb]' in the checkout.")
    return wandb


def log_to_wandb(document: Row, project: str) -> None:
    """One W&B run for each of ours. Logging it again updates it."""
    wandb = import_wandb()
    # Its system monitor asks a cloud's metadata address, and its metadata holds our arguments.
    quiet = ("x_disable_stats", "x_disable_meta", "x_disable_machine_info", "disable_git")
    settings = wandb.Settings(**dict.fromkeys(quiet, True), console="off", save_code=False)
    for run in document["summary"]["runs"]:
        planned = document["episodes"] + document["unfinished"]
        rows = [_cells(row) for row in planned if row["run"] == run["run"]]
        config = {key: run[key] for key in ("agent", "model", "protocol", "seed", "selectors")}
        named = {"project": project, "id": run.get("id"), "name": Path(run["run"]).resolve().name}
        try:
            with wandb.init(**named, config=config, resume="allow", settings=settings) as logged:
                table = wandb.Table(columns=list(COLUMNS), data=rows)
                logged.log(_metrics(run) | {"episodes": table})
        except wandb.Error as error:
            raise HarnessError(
                one_line(f"W&B failed: {error} `harness report {run['run']} --wandb` tries again.")
            ) from None


def _metrics(run: Row) -> Row:
    """Under `unofficial/` wherever a score is not the official one."""
    groups = {"overall": run} | {
        f"{kind}/{name}": group
        for kind in ("env", "capability")
        for name, group in run[f"by_{kind}"].items()
    }
    metrics: Row = {}
    for title, group in groups.items():
        found: Row = {key: one for key, one in group.items() if isinstance(one, int | float)}
        found |= {f"pass@{k}": one for k, one in group["pass_at_k"].items()}
        found |= {f"pass^{k}": one for k, one in group["pass_hat_k"].items()}
        low, high = group["mean_score_interval"] or (None, None)
        found |= {"mean_score_low": low, "mean_score_high": high}
        ranges = {name: group[f"{name}_range"] for name in ("mean_score", "success_rate")}
        ranges |= {f"pass@{k}": one for k, one in group["pass_at_k_range"].items()}
        ranges |= {f"pass^{k}": one for k, one in group["pass_hat_k_range"].items()}
        for name, (least, most) in ((name, one) for name, one in ranges.items() if one):
            found |= {f"{name}_least": least, f"{name}_most": most}
        prefix = f"unofficial/{title}" if group["unofficial"] else title
        metrics |= {f"{prefix}/{key}": one for key, one in found.items() if one is not None}
    return metrics
