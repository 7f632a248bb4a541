"""Fit an episode of several sequences into the one row that TRL has for it.

The row holds the sequences end to end, so that the episode has one advantage and counts once in
each of TRL's losses. `Unpacking` takes them apart again for the model, and so every sampled token
is scored in the very context in which it was sampled.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from harness.training.sequences import Prompt, Sequence
from harness.trajectory import ModelCall

_SCORER = "_get_per_token_logps_and_entropies"  # every forward pass of the trainer's

Span = tuple[int, int, int]  # where in a row a sequence begins, is first sampled, and ends


@dataclass
class Row:
    """An episode's sequences, end to end."""

    ids: list[int] = field(default_factory=list)
    mask: list[int] = field(default_factory=list)
    logprobs: list[float] = field(default_factory=list)
    spans: list[Span] = field(default_factory=list)

    @classmethod
    def of(cls, calls: Iterable[ModelCall]) -> "Row":
        """The calls must have their token ids, and those alone decide which share a sequence."""
        chains: list[Sequence] = []
        for prompt in map(Prompt, calls):
            if not (chain := next((one for one in chains if one.leads_to(prompt)), None)):
                chains.append(chain := Sequence())
            chain.add(prompt)
        row = cls()
        for chain in chains:
            assert chain.token_ids and chain.loss_mask and chain.logprobs
            begin, start = len(row.ids), chain.loss_mask.index(1)
            row.spans.append((begin, begin + start, begin + len(chain.token_ids)))
            row.ids += chain.token_ids
            row.mask += chain.loss_mask
            row.logprobs += [one or 0.0 for one in chain.logprobs]
        return row


class Unpacking:
    """Stands in for the method with which a trainer scores tokens."""

    def __init__(self, trainer: Any, pad: int) -> None:
        self._score, self._pad = getattr(trainer, _SCORER), pad
        # By whether it is training: an evaluation may come between the steps that share one batch.
        self.packed: dict[bool, dict[tuple[int, ...], list[Span]]] = {True: {}, False: {}}

    @classmethod
    def expect(cls, trainer: Any, rows: Iterable[Row], pad: int) -> None:
        """Make the trainer ready for this batch. `pad` is the id of its padding token."""
        if not isinstance(own := getattr(trainer, _SCORER), cls):
            setattr(trainer, _SCORER, own := cls(trainer, pad))
        own.packed[trainer.model.training] = {
            tuple(row.ids): row.spans for row in rows if len(row.spans) > 1
        }

    def __call__(self, model: Any, ids: Any, attended: Any, width: int, **options: Any) -> Any:
        """The logprobs and entropies of the last `width` columns, and the auxiliary loss."""
        known = self.packed[True] | self.packed[False]
        rows = [one[kept.bool()] for one, kept in zip(ids, attended, strict=True)]
        layouts = [known.get(tuple(row.tolist())) for row in rows]
        if not any(layouts):
            return self._score(model, ids, attended, width, **options)
        prompts, completions, places = [], [], []
        for number, (row, spans) in enumerate(zip(rows, layouts, strict=True)):
            first = int(attended[number, :-width].sum())
            for begin, start, end in spans or [(0, first, len(row))]:
                prompts.append(row[begin:start])
                completions.append(row[start:end])
                places.append((number, start - first, end - start))
        options["batch_size"] = options.get("batch_size") or len(rows)
        *scores, auxiliary = self._score(model, *self._padded(prompts, completions), **options)
        wholes = [None if one is None else one.new_zeros(len(rows), width) for one in scores]
        for piece, (number, column, length) in enumerate(places):
            for whole, score in zip(wholes, scores, strict=True):
                if whole is not None:
                    whole[number, column : column + length] = score[piece, :length]
        return *wholes, auxiliary

    def _padded(self, prompts: list[Any], completions: list[Any]) -> tuple[Any, Any, int]:
        """As TRL lays a batch out: all the completions start in one column."""
        left, right = max(map(len, prompts)), max(1, *map(len, completions))
        ids = prompts[0].new_full((len(prompts), left + right), self._pad)
        attended = ids.new_zeros(ids.shape)
        for number, (prompt, completion) in enumerate(zip(prompts, completions, strict=True)):
            begin, end = left - len(prompt), left + len(completion)
            ids[number, begin:left], ids[number, left:end] = prompt, completion
            attended[number, begin:end] = 1
        return ids, attended, right
