"""The reads of a run that only the pages need."""

import json

from harness.runs.paging import Reader
from harness.trajectory import ModelCall, Step

# One pass over a model call, whose bulk never reaches Python. Several paths give a JSON array.
_SPOKEN = """SELECT CASE WHEN body LIKE '{"kind": "model"%' AND json_valid(body)
    THEN json_extract(body, '$.role', '$.text', '$.response.choices[0].message.reasoning_content')
    ELSE body END FROM events WHERE attempt = ? ORDER BY rowid"""


class PageReader(Reader):
    """Opens a run for reading."""

    def spoken(self, attempt: int) -> list[ModelCall | Step]:
        """An attempt's events. Steps lack their images, and calls all but role and words."""
        bodies = self._query(_SPOKEN, attempt)
        with self._parsing():
            return [_event(json.loads(body)) for (body,) in bodies]

    def trials_of(self, task: str, seed: int) -> list[int]:
        """The attempt that counts, for each of an instance's trials that has ended."""
        sql = """SELECT max(id) FROM attempts WHERE task = ? AND (seed = ? OR seed IS NULL)
            AND status IS NOT NULL GROUP BY trial ORDER BY trial"""
        return [attempt for (attempt,) in self._query(sql, task, str(seed))]


def _event(stored: list[object] | dict[str, object]) -> ModelCall | Step:
    if isinstance(stored, list):
        role, text, thought = stored
        response = {"choices": [{"message": {"reasoning_content": thought}}]}
        stored = {"kind": "model", "role": role, "text": text, "response": response}
        stored |= {"request": {}, "started": 0, "seconds": 0}
    if stored["kind"] == "step":
        return Step.model_validate(stored | {"images": []})
    return ModelCall.model_validate(stored)
