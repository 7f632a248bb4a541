"""Wrap any actor, and let it learn from the task's earlier trials."""

import json
from typing import Any

from harness import Context, Model, Trajectory, UsageError, keys
from harness.models import quirks
from harness.models.provider import ContextOverflow
from harness.runs import agent

from .chat import NO_ACTION, ModelWithNote, clip, prompted
from .settings import count, is_access, prompt

_REFLECT = """Below is your earlier attempt at a task, with its score. In a few sentences, say \
what went wrong or right, and what to do in the next attempt, which starts afresh."""
_MEMORY = "Your notes from earlier attempts at this task, oldest first:"
_ATTEMPT_CHARACTERS = (24_000, 6000, 1500)  # each is tried if the one before overflows
_STEP_CHARACTERS = 1000


class ReflexionAgent:
    """`actor` is an agent, or a class or name to make with `arguments`. `memory` counts notes."""

    needs_model = True

    def __init__(
        self,
        actor: Any = "react",
        *,
        reflection_model: str | None = None,
        reflection_api_base: str | None = None,
        reflection_temperature: float | None = 0,
        memory: int = 3,
        system_prompt: str | None = None,
        **arguments: Any,
    ) -> None:
        if isinstance(actor, str):
            actor = agent.load(actor, arguments).make()
        elif isinstance(actor, type):
            actor = actor(**arguments)
        elif arguments:
            raise UsageError(f"The actor is made already, so it cannot take {min(arguments)}.")
        self.actor, self.system_prompt = actor, prompt(system_prompt)
        self.memory = count("memory", memory) or 3
        self._model = reflection_model, reflection_api_base
        # Another server must not get the actor's key.
        shared = {} if reflection_api_base is not None else arguments
        self._settings = {
            name: value
            for name, value in shared.items()
            if keys.is_secret(name)
            or is_access(name)
            or ("_cost_" in name and not reflection_model)
        }
        if reflection_temperature is not None:
            self._settings |= {"temperature": reflection_temperature, **quirks.DROP_UNSUPPORTED}

    def run(self, env: Any, model: Model, context: Context) -> None:
        """Reflect on the last scored trial, if any, and run the actor with the notes so far."""
        model = prompted(model, self.system_prompt)
        # The notes are read back from the trials that made them, so they outlast a resume.
        scored = [trial for trial in context.earlier if trial.score]
        notes = [note for trial in scored for note in _notes(trial)]
        if scored:
            name, api_base = self._model
            notes.append(self._reflect(model.using(name, api_base) if name else model, scored[-1]))
        kept = [f"- {note.strip()}" for note in notes if note.strip()][-self.memory :]
        steered = ModelWithNote(model, "\n".join([_MEMORY, *kept])) if kept else model
        agent.run(self.actor, env, steered, context)

    def _reflect(self, model: Model, trial: Trajectory) -> str:
        for limit in _ATTEMPT_CHARACTERS:
            messages = [
                {"role": "system", "content": _REFLECT},
                {"role": "user", "content": _account(trial, limit)},
            ]
            try:
                return model.complete(messages, **self._settings).text
            except ContextOverflow:
                continue
        return ""


def _notes(trial: Trajectory) -> list[str]:
    return [
        call.text
        for call in trial.model_calls
        if call.role == "policy"
        and str(call.peek("request")["messages"][0].get("content")).endswith(_REFLECT)
    ]


def _account(trial: Trajectory, limit: int) -> str:
    """Of the verdicts, only the contract's: a criterion can give its reference away."""
    assert trial.score
    steps = "\n\n".join(
        f"> {clip(json.dumps(step.action), _STEP_CHARACTERS)}\n"
        f"{clip(step.observation, _STEP_CHARACTERS)}"
        if step.action
        else NO_ACTION
        for step in trial.steps
    )
    broken = [f"Broken: {one.reason}" for one in trial.score.contract if not one.passed]
    outcome = f"Ending: {trial.ending}. Score: {trial.score.score:.3g} of 1."
    parts = [f"The task:\n{clip(trial.prompt, limit)}", f"The steps:\n{clip(steps, limit)}"]
    return "\n\n".join([*parts, outcome, *broken])
