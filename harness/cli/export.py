"""`harness export`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from harness.cli.app import Json, app


@app.command()
def export(
    folder: Annotated[Path, Argument(metavar="RUN_DIR")],
    form: Annotated[str, Option("--format", help="art, grpo, atif or jsonl.")],
    out: Annotated[Path, Option(help="The file to write, as JSON Lines.")],
    strict: Annotated[
        bool, Option("--strict", help="Write nothing if a call lacks token ids or logprobs.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Write a run's trajectories for a trainer or a viewer."""
    from harness.cli import display
    from harness.training import exports

    summary = exports.export(folder, form, out, strict)
    display.show(summary, as_json, _draw)
    raise typer.Exit(not summary["lines"])


def _draw(summary: dict[str, Any]) -> None:
    """Prints what an export holds, and what of it can be trained on."""
    from harness.training.exports import FOR_TRAINERS

    lines = ["Wrote {lines} lines to {out}: {scored} scored episodes of {groups} tasks."]
    if summary["errors"] or summary["skipped"]:
        lines.append("There are also {errors} errors and {skipped} skips, which have no reward.")
    if summary["undecided"]:
        lines.append("The {undecided} undecided errors among them are an exception: they have 0.")
    if summary["equal_reward_groups"] and summary["format"] in FOR_TRAINERS:
        lines.append(
            "{equal_reward_groups} of {groups} groups have equal rewards, and so teach nothing."
        )
    lines.append(
        "{trainable_tokens} tokens are trainable, in {trainable_calls} of the policy's "
        "{policy_calls} calls."
    )
    print("\n".join(lines).format(**summary))
    for warning in summary["warnings"]:
        print(f"Warning: {warning}")
    for reason in summary["unofficial"]:
        print(f"Unofficial: {reason}")
