"""`harness export`."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from harness.cli.app import Json, app, grouped_options
from harness.messages import counted

_RATE = "Keep the instances of whose trials at {} this share passed."
_NOUNS = {
    "lines": ["line"],
    "scored": ["scored episode"],
    "groups": ["group"],
    "filtered": ["episode"],
    "errors": ["error"],
    "skipped": ["skip"],
    "undecided": ["undecided error"],
    "fork_groups": ["of the groups starts", "of the groups start"],
    "trainable_tokens": ["token is", "tokens are"],
    "policy_calls": ["call"],
}


@dataclass(frozen=True, kw_only=True)
class FilterOptions:
    """The options that choose episodes."""

    min_score: Annotated[
        float | None, Option(metavar="X", help="Keep the episodes that scored at least this.")
    ] = None
    max_score: Annotated[
        float | None, Option(metavar="X", help="Keep the episodes that scored at most this.")
    ] = None
    min_pass_rate: Annotated[float | None, Option(metavar="X", help=_RATE.format("least"))] = None
    max_pass_rate: Annotated[float | None, Option(metavar="X", help=_RATE.format("most"))] = None
    drop_equal: Annotated[
        bool, Option("--drop-equal", help="Leave out the groups whose rewards are all equal.")
    ] = False


@dataclass(frozen=True, kw_only=True)
class SftOptions:
    """The options that shape the conversations of `sft`."""

    prompt_completion: Annotated[
        bool,
        Option("--prompt-completion", help="For sft: keep the context apart, so it is not learnt."),
    ] = False
    demonstrate_as: Annotated[
        str,
        Option(metavar="AGENT", help="For sft: write an oracle's steps for toolcalling or react."),
    ] = "toolcalling"
    system_prompt: Annotated[
        str | None, Option(metavar="TEXT", help="For sft: that agent's system_prompt setting.")
    ] = None


@app.command()
@grouped_options
def export(
    *,
    folders: Annotated[list[Path], Argument(metavar="RUN_DIR...")],
    form: Annotated[str, Option("--format", help="sft, grpo, art, atif or jsonl.")],
    out: Annotated[Path, Option(help="The file to write: JSON Lines, or else NAME.parquet.")],
    keep: FilterOptions,
    style: SftOptions,
    strict: Annotated[
        bool,
        Option(
            "--strict",
            help="Write nothing if a call lacks token ids or logprobs, or sft cannot hold it.",
        ),
    ] = False,
    as_json: Json = False,
) -> None:
    """Write the trajectories of runs for a trainer or a viewer."""
    from harness.cli import display
    from harness.training import exports, instances, sft

    chosen, shape = instances.Filter(**asdict(keep)), sft.Style(**asdict(style))
    summary = exports.export(folders, form, out, strict=strict, keep=chosen, style=shape)
    display.show(summary, as_json, _draw)
    raise typer.Exit(not summary["lines"])


def _draw(summary: dict[str, Any]) -> None:
    """Prints what an export holds, and what of it can be trained on."""
    from harness.training.formats import GROUPED

    lines = ["Wrote {lines} to {out}, from {scored} in {groups}."]
    if summary["filtered"]:
        lines.append("The filters left out {filtered}.")
    if summary["errors"] or summary["skipped"]:
        lines.append("There is no reward for {errors} and {skipped}.")
    if summary["undecided"] and summary["format"] != "sft":
        lines.append("The exception is {undecided} among them, with the reward 0.")
    if summary["fork_groups"]:
        lines.append("{fork_groups} at a fork.")
    if summary["equal_reward_groups"] and summary["format"] in GROUPED:
        lines.append("{equal_reward_groups} of {groups} {equal}.")
    if summary["format"] != "sft":
        lines.append(
            "{trainable_tokens} trainable, in {trainable_calls} of the policy's {policy_calls}."
        )
    words = {key: counted(summary[key], *forms) for key, forms in _NOUNS.items()}
    one = summary["equal_reward_groups"] == 1
    words["equal"] = "{} equal rewards, and so {} nothing".format(
        *(("has", "teaches") if one else ("have", "teach"))
    )
    print("\n".join(lines).format(**summary | words))
    for warning in summary["warnings"]:
        print(f"Warning: {warning}")
    for reason in summary["unofficial"]:
        print(f"Unofficial: {reason}")
