"""`harness export`. One instance's trials are in memory at a time."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from harness.errors import UsageError
from harness.messages import counted
from harness.runs import sweep
from harness.runs.store import Store
from harness.training import forks, formats, grpo, instances, sft, writers
from harness.training.instances import Filter, Trial, rewards
from harness.training.sequences import has_ids, is_trainable, policy_calls

_COUNTS = (
    *("lines", "groups", "equal_reward_groups", "scored", "errors", "undecided", "skipped"),
    *("dependent", "policy_calls", "trainable_calls", "trainable_tokens", "calls_without_ids"),
    *("filtered", "fork_groups"),
)
_HINT = "Run on vLLM with --agent-arg logprobs=true --agent-arg return_token_ids=true."
_SFT_LOSSES = {
    "without_conversation": "{} no conversation.",
    "calls_with_images": "{} left out, as the model had been shown an image.",
    "forks_left_out": "{} left out, so that what forks share is trained once. "
    "--prompt-completion keeps them.",
}
_SFT_WARNINGS = _SFT_LOSSES | {
    "with_context": "{} earlier replies or examples, and a trainer "
    "learns those too. --prompt-completion makes them context.",
    "imperfect": "{} scored below 1, and would be imitated too: see --min-score.",
}
_SUBJECTS = {
    "without_conversation": ("scored episode gives", "scored episodes give"),
    "calls_with_images": ("reply is", "replies are"),
    "forks_left_out": ("fork is", "forks are"),
    "with_context": ("conversation repeats", "conversations repeat"),
    "imperfect": ("conversation", "conversations"),
}


def export(
    folders: Sequence[Path],
    form: str,
    out: Path,
    *,
    strict: bool = False,
    keep: Filter | None = None,
    style: sft.Style | None = None,
) -> dict[str, Any]:
    """Write the file, and say what is in it."""
    job = _Export(form, strict, keep or Filter(), style or sft.Style())
    with instances.opened(sweep.runs_in(folders)) as stores:
        writers.write(job.lines(stores), out, job.format.columns)
        runs = [
            {"folder": str(one.folder), "id": instances.settings_of(one)["id"]} for one in stores
        ]
    summary: dict[str, Any] = {"format": form, "out": str(out), "runs": runs}
    summary |= {name: job.counts[name] for name in _COUNTS}
    return summary | {"warnings": job.warnings(), "unofficial": sorted(job.unofficial)}


class _Export:
    def __init__(self, form: str, strict: bool, keep: Filter, style: sft.Style) -> None:
        self._form, self._strict, self._keep = form, strict, keep
        self.counts: Counter[str] = Counter()
        self.format = formats.named(form, style, self.counts)
        self.unofficial: set[str] = set()
        self._models: set[str] = set()

    def lines(self, stores: Sequence[Store]) -> Iterator[writers.Row]:
        for trials in instances.by_instance(stores, files=self._form == "jsonl"):
            self.counts["filtered"] += len(trials)  # less those that are counted as kept
            for group in self._groups(trials):
                self._count(group)
                for line in self.format.lines(group):
                    self.counts["lines"] += 1
                    yield line
                if self._strict:
                    self._refuse_gaps(trials[0].episode.task)
        if self._strict and not self.counts["lines" if self._form == "sft" else "trainable_tokens"]:
            where = ", ".join(str(store.folder) for store in stores)
            kept = " that the filters keep," if self.counts["filtered"] else ""
            what = "a conversation" if self._form == "sft" else "a call of the policy's"
            raise UsageError(f"{where} has no scored episode{kept} with {what}.")

    def _groups(self, trials: list[Trial]) -> list[forks.Group]:
        """`drop_equal` looks at the rewards that a trainer would compare, or else at all."""
        kept, drop = self._keep.apply(trials), self._keep.drop_equal
        if self._form in formats.GROUPED:
            found = forks.groups(kept)
            return [one for one in found if not (drop and grpo.equal(rewards(one.trials)))]
        return [] if drop and grpo.equal(rewards(trials)) else [forks.Group(kept)]

    def _count(self, group: forks.Group) -> None:
        whole = [episode for episode, _ in group.trials if episode.ending != forks.STEM]
        scored = [trial for trial in group.trials if trial.episode.reward is not None]
        calls = [call for episode, run in scored for call in policy_calls(episode, run["model"])]
        trainable = [call for call in calls if is_trainable(call)]
        self.counts.update(
            filtered=-len(whole),
            groups=int(bool(scored)),
            fork_groups=int(bool(group.fork)),
            equal_reward_groups=int(bool(scored) and grpo.equal(rewards(scored))),
            scored=sum(one.status == "scored" for one in whole),
            undecided=sum(one.undecided for one in whole),
            errors=sum(one.status == "error" for one in whole),
            skipped=sum(one.status == "skipped" for one in whole),
            dependent=sum(one.dependent and one.reward is not None for one in whole),
            informed=sum(one.dependent and not one.forks for one, _ in scored),
            policy_calls=len(calls),
            trainable_calls=len(trainable),
            trainable_tokens=sum(len(call.token_ids or ()) for call in trainable),
            calls_without_ids=sum(not has_ids(call) for call in calls),
        )
        self.unofficial.update(filter(None, (one.score.unofficial for one in whole if one.score)))
        self._models.update(filter(None, (run["model"] for _, run in scored)))

    def _refuse_gaps(self, task: str) -> None:
        if self._form == "sft":
            for name in (name for name in _SFT_LOSSES if self.counts[name]):
                raise UsageError(f"In {task}, {self._warning(name)}")
        elif self.counts["trainable_calls"] < self.counts["policy_calls"]:
            raise UsageError(f"A call in {task} lacks token ids or logprobs. {_HINT}")

    def _warning(self, name: str) -> str:
        return _SFT_WARNINGS[name].format(counted(self.counts[name], *_SUBJECTS[name]))

    def warnings(self) -> list[str]:
        counts, found = self.counts, []
        if self._form not in formats.GROUPED:
            return [self._warning(name) for name in _SFT_WARNINGS if counts[name]]
        if not counts["policy_calls"]:
            found.append("No scored episode called the policy, so nothing is trainable.")
        elif lacking := counts["policy_calls"] - counts["trainable_calls"]:
            without = counts["calls_without_ids"]
            causes = {"token ids": without, "a logprob for each token": lacking - without}
            why = ", and ".join(
                f"{counted(n, 'lacks', 'lack')} {what}" for what, n in causes.items() if n
            )
            calls = counted(lacking, "call is", "calls are")
            found.append(f"{calls} not trainable: {why}. {_HINT}")
        if counts["informed"]:
            found.append(
                "The trials are not independent: a group's prompts differ by what it knew."
            )
        if len(self._models) > 1:
            names = ", ".join(sorted(self._models))
            found.append(f"Each group's token ids are those of its own model, of {names}.")
        if counts["filtered"] and (self._keep.min_score, self._keep.max_score) != (None, None):
            found.append("Advantages compare only the episodes that the bounds on the score keep.")
        return found
