"""The value of `--seeds`."""

import re

from harness.errors import UsageError

MAX_SEEDS = 100_000


def parse(text: str) -> list[int]:
    """The seeds of a text such as `0-99` or `1,5,10-12`, in order and each once."""
    spans = []
    for part in text.split(","):
        found = re.fullmatch(r"\s*([0-9]{1,18})(?:-([0-9]{1,18}))?\s*", part)
        if not found or not (span := range(int(found[1]), int(found[2] or found[1]) + 1)):
            raise UsageError(
                f"--seeds takes a rising range such as 0-99, or a list such as 1,5,7, not {text!r}."
            )
        spans.append(span)
    if sum(map(len, spans)) > MAX_SEEDS:
        raise UsageError(f"--seeds takes at most {MAX_SEEDS} seeds.")
    return list(dict.fromkeys(seed for span in spans for seed in span))
