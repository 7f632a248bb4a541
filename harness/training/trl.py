"""Live rollouts for TRL's GRPOTrainer: our agents act, and the model being trained replies."""

import json
import queue
import threading
import time
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from harness.errors import HarnessError, ModelError, UsageError
from harness.messages import say
from harness.models.client import LiteLLM
from harness.models.model import Connection, Model
from harness.models.provider import ContextOverflow, Endpoint, Refused, Request
from harness.training.live import Rollouts
from harness.training.sequences import Message, has_ids, policy_calls
from harness.training.trl_rows import Row, Unpacking
from harness.trajectory import ModelCall, Trajectory

_NAME = "trainer"
_PLACEHOLDER = "REPLY-5f0c1e7a"  # shows what a template writes after a reply


@dataclass
class _Turn:
    prompt: list[int]
    reply: "Future[tuple[list[int], list[float] | None]]" = field(default_factory=Future)


class TrlRollouts(Rollouts):
    """Give the trainer `rollout_func=this`, `reward_funcs=this.reward` and `this.dataset(n)`.

    Some chat templates drop earlier thinking. With `preserve_thinking`, the model sees it all the
    same, and a conversation is one sequence. Without, each of its turns is one.
    """

    def __init__(self, selector: Any, *, preserve_thinking: bool = True, **options: Any) -> None:
        super().__init__(selector, **options)
        self._preserve = preserve_thinking
        self.trajectories: list[Trajectory] = []  # the last batch's

    def dataset(self, size: int, first_seed: int = 0) -> Any:
        """Each row names a task and a seed of its own. The real prompt is the agent's."""
        from datasets import Dataset

        runnable = [name for name, task in self.tasks.items() if not self.options.skip(task)]
        names = runnable or list(self.tasks)
        rows = ({"task": names[n % len(names)], "seed": first_seed + n} for n in range(size))
        return Dataset.from_dict({"prompt": [json.dumps(row) for row in rows]})

    @staticmethod
    def reward(*, score: list[float | None], **columns: Any) -> list[float | None]:
        """None for an episode that failed through a fault of ours, which TRL leaves out."""
        return score

    def __call__(self, prompts: list[str], trainer: Any) -> dict[str, list[Any]]:
        """Plays an episode for each prompt, and gives the columns that TRL trains on."""
        if trainer.accelerator.num_processes > 1:
            # Sampling is collective there, and episodes differ in their number of turns.
            raise UsageError("TrlRollouts supports one training process.")
        self.trajectories = []
        for start in range(0, len(prompts), self._workers):
            self.trajectories += self._batch(prompts[start : start + self._workers], trainer)
        if failed := [one for one in self.trajectories if one.reward is None]:
            say(f"{len(failed)} of {len(prompts)} episodes have no reward: {failed[0].reason}")
        rows = [_row(one, trainer._tokenizer.eos_token_id) for one in self.trajectories]
        Unpacking.expect(trainer, rows, trainer._tokenizer.pad_token_id)
        cells = [_cells(*pair) for pair in zip(rows, self.trajectories, strict=True)]
        return {name: [one[name] for one in cells] for name in cells[0]}

    def _batch(self, prompts: list[str], trainer: Any) -> list[Trajectory]:
        """Each agent has a thread. Once all that still run are waiting, one batch answers them."""
        inbox: queue.SimpleQueue[tuple[int, _Turn | Trajectory | BaseException]]
        inbox = queue.SimpleQueue()

        def play(place: int, task: Any, seed: int) -> None:
            sampler = _Sampler(trainer, lambda turn: inbox.put((place, turn)), self._preserve)
            policy = Model(_NAME).through(Connection(sampler))
            try:
                inbox.put((place, self._play(task, seed, policy)))
            except BaseException as error:
                inbox.put((place, error))

        for place, row in enumerate([self._read(prompt) for prompt in prompts]):
            threading.Thread(target=play, args=(place, *row), daemon=True).start()
        ended: dict[int, Any] = {}
        failure: BaseException | None = None
        waiting: list[tuple[int, _Turn]] = []
        while len(ended) < len(prompts):
            try:
                place, item = inbox.get()
                if isinstance(item, _Turn):
                    waiting.append((place, item))
                else:
                    ended[place] = item
                    failure = failure or (item if isinstance(item, BaseException) else None)
                if not failure and waiting and len(waiting) + len(ended) >= len(prompts):
                    _sample(trainer, [turn for _, turn in sorted(waiting, key=lambda w: w[0])])
                    waiting = []
            except BaseException as error:  # out of memory, or Ctrl-C: end the episodes first
                if failure:
                    raise
                failure = error
            while failure and waiting:
                if not (reply := waiting.pop()[1].reply).done():
                    reply.set_exception(HarnessError("The trainer has stopped."))
        if failure:
            raise failure
        return [ended[place] for place in range(len(prompts))]

    def _read(self, prompt: str) -> tuple[Any, int]:
        try:
            row = json.loads(prompt)
            return self._task(row["task"]), int(row["seed"])
        except (ValueError, TypeError, KeyError):
            raise UsageError("The trainer's data set must come from TrlRollouts.dataset.") from None


def _sample(trainer: Any, turns: list[_Turn]) -> None:
    """By the trainer's own sampling, so that its temperature and its engine apply."""
    ids, logprobs, _ = trainer._generate_single_turn([t.prompt for t in turns], None, {}, 1)
    for place, turn in enumerate(turns):
        turn.reply.set_result((ids[place], logprobs[place] if logprobs else None))


def _row(trajectory: Trajectory, filler: int) -> Row:
    """TRL needs a prompt and a completion, even of an episode that has nothing to train on."""
    row = Row.of(filter(has_ids, policy_calls(trajectory, _NAME)))
    return row if row.ids else Row([filler, filler], [0, 0], [0.0, 0.0], [(0, 1, 2)])


def _cells(row: Row, trajectory: Trajectory) -> dict[str, Any]:
    start, scored = row.spans[0][1], trajectory.reward is not None
    return {
        "prompt_ids": row.ids[:start],
        "completion_ids": row.ids[start:],
        "env_mask": row.mask[start:] if scored else [0] * len(row.ids[start:]),
        "logprobs": row.logprobs[start:],
        "score": trajectory.reward,
    }


class _Sampler(LiteLLM):
    """The provider of one episode's policy. A reply's ids go into the next prompt as they were
    sampled; only the text after them is tokenised."""

    _tokenising = threading.Lock()  # a fast tokenizer cannot be shared between threads

    def __init__(self, trainer: Any, send: Any, preserve: bool) -> None:
        self._trainer, self._tokenizer, self._send = trainer, trainer._tokenizer, send
        self._ids: list[int] = []
        self._text = ""  # of those ids, less an end token
        self._end = ""
        self._messages: list[Message] = []  # of those ids, with the reply
        self._preserve = preserve

    def sees_images(self, endpoint: Endpoint) -> bool:
        return False

    def check(self, endpoint: Endpoint) -> None:
        if endpoint.name != _NAME:
            super().check(endpoint)

    def ask(self, request: Request) -> ModelCall:
        if request.endpoint.name != _NAME:  # the agent's other models are real ones
            return super().ask(request)
        body = request.body
        if extra := body.keys() - {"messages"}:
            raise Refused(
                f"TrlRollouts cannot pass {min(extra)} on: sampling is set in GRPOConfig, and the "
                "agent must work in plain text, as react does."
            )
        started = time.time()
        with self._tokenising:
            text, prompt = self._encode(body["messages"])
        room = getattr(self._trainer.model.config, "max_position_embeddings", None)
        if room and len(prompt) + (self._trainer.args.max_completion_length or 0) > room:
            if not self._ids and len(prompt) < room:  # the policy has had no say yet
                raise ModelError(
                    f"max_completion_length leaves no room for a prompt of {len(prompt)} tokens, "
                    f"of {room} in all: lower it."
                )
            raise ContextOverflow(f"The prompt has {len(prompt)} tokens, of {room} in all.")
        self._send(turn := _Turn(prompt))
        ids, logprobs = turn.reply.result()
        with self._tokenising:
            ended = ids[-1] in self._trainer.eos_token_ids
            reply = self._tokenizer.decode(ids[:-1] if ended else ids)
            self._end = self._tokenizer.decode(ids[-1:]) if ended else ""
        self._ids, self._text = prompt + ids, text + reply
        message = {"role": "assistant", "content": reply}
        self._messages = [*json.loads(json.dumps(body["messages"])), message]
        choice = {"message": message, "finish_reason": "stop" if ended else "length"}
        return ModelCall(
            role=request.role,
            request={"model": _NAME, **json.loads(json.dumps(body))},
            response={"choices": [choice]},
            text=reply,
            prompt_tokens=len(prompt),
            completion_tokens=len(ids),
            prompt_token_ids=prompt,
            token_ids=ids,
            logprobs=logprobs if logprobs and None not in logprobs else None,
            started=started,
            seconds=time.time() - started,
        )

    def _encode(self, messages: list[Message]) -> tuple[str, list[int]]:
        text = self._render(messages)
        if (rest := self._continuation(messages, text)) is None:
            return text, self._tokenizer.encode(text, add_special_tokens=False)
        rest = rest.removeprefix(self._end)
        return text, self._ids + self._tokenizer.encode(rest, add_special_tokens=False)

    def _continuation(self, messages: list[Message], text: str) -> str | None:
        """What follows the last reply in `text`, if this conversation goes on from it."""
        if not self._ids:
            return None
        for known in (self._text, self._text.rstrip()):  # a template may trim a reply
            if text.startswith(known):
                return text[len(known) :]
        count = len(self._messages)
        if not self._preserve or messages[:count] != self._messages:
            return None
        stand_in = {"role": "assistant", "content": _PLACEHOLDER}
        parts = self._render([*messages[: count - 1], stand_in, *messages[count:]]).split(
            _PLACEHOLDER
        )
        return parts[1] if len(parts) == 2 else None

    def _render(self, messages: list[Message]) -> str:
        text: str = self._tokenizer.apply_chat_template(
            messages,
            tokenize=False,
            add_generation_prompt=True,
            chat_template=self._trainer.chat_template,
            **self._trainer.chat_template_kwargs,
        )
        return text
