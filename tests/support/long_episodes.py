"""Seeded episodes whose calls repeat a chat in every way that an agent or a server might."""

import base64
import contextlib
import copy
import json
import random
import sqlite3
import zlib

from harness.trajectory import ForkPoint, ModelCall, Score, Step, Trajectory

ODD = ["", "\0", "\ud83d", "é😀", '"]]}', "}, {", "\\", ";base64,", "\u2028", "x" * 5000, "null"]
EDITS = ["none"] * 6 + ["window", "elide", "clock", "retokenise", "no ids", "other model", "judge"]


def text(draw, size):
    return draw.randbytes(size // 2).hex() + draw.choice(ODD)


def image(draw, size=3000):
    return "data:image/png;base64," + base64.b64encode(draw.randbytes(size)).decode()


def tokens(message):
    data = json.dumps(message["content"] or "").encode()[:4000]
    return [zlib.crc32(data[at : at + 12]) % 150_000 for at in range(0, len(data), 12)]


def call(draw, chat, reply, edit="none"):
    ids = [one for message in chat for one in tokens(message)]
    if edit == "retokenise":
        ids[draw.randrange(len(ids))] += 1
    sampled = tokens(reply)
    logprobs = [-draw.random() for _ in sampled]
    choice = {"message": reply, "finish_reason": "stop"}
    choice["logprobs"] = {"content": [{"token": "t", "logprob": one} for one in logprobs]}
    response = {"choices": [choice], "odd": draw.choice([None, 1.0, -0.0, 1 << 70, {"pieces": []}])}
    place = draw.choice([response, choice, choice.setdefault("provider_specific_fields", {})])
    place["prompt_token_ids"] = draw.choice([ids] * 5 + [None, ids[1:], [*map(float, ids)]])
    given = {"prompt_token_ids": ids, "token_ids": sampled, "logprobs": logprobs}
    tools = [{"type": "function", "function": {"name": "bash", "description": "Runs. " * 60}}]
    request = {"model": "n" if edit == "other model" else "m", "messages": chat, "tools": tools}
    return ModelCall(
        role="judge" if edit == "judge" else "policy",
        request=copy.deepcopy(request),
        response=copy.deepcopy(response),
        text=reply["content"],
        started=draw.random(),
        seconds=0,
        **({} if edit == "no ids" else given),
    )


def play(draw, chat, turns, edits=EDITS, size=1500, images=0.15):
    """The events of `turns` more calls and steps. `chat` is changed as the agent would."""
    events = []
    for _ in range(turns):
        if (edit := draw.choice(edits)) == "window":
            del chat[2:4]
        elif edit in ("elide", "clock"):
            at = 0 if edit == "clock" else draw.randrange(len(chat))
            chat[at] = chat[at] | {"content": text(draw, 20)}
        reply = {"role": "assistant", "content": text(draw, 60)}
        events.append(call(draw, chat, reply, edit))
        if edit not in ("judge", "other model"):
            shown, seen = text(draw, size), [image(draw)] if draw.random() < images else []
            action = {"tool": "bash", "args": {"command": reply["content"]}}
            events.append(Step(action=action, observation=shown, images=seen, started=0, seconds=0))
            parts = [{"type": "image_url", "image_url": {"url": one}} for one in seen]
            content = [{"type": "text", "text": shown}, *parts] if seen else shown
            chat += [reply, {"role": "user", "content": content}]
    return events


def opening(draw):
    return [{"role": role, "content": text(draw, 400)} for role in ("system", "user")]


def ended(draw, events, **fields):
    axes = dict.fromkeys(("score", "correctness", "grounding", "efficiency"), draw.random())
    score = Score(**axes, formula="product", criteria=[], contract=[])
    known = {"env": "e", "task_hash": "h", "seed": 0, "prompt": "?", "status": "scored"}
    return Trajectory(**known | {"task": "t"} | fields, events=events, score=score)


def episodes(seed):
    """Two forks of one start, and an episode of its own. Nothing in them is packed."""
    draw = random.Random(seed)
    chat, task = opening(draw), f"t{seed}"
    start = play(draw, chat, draw.randint(1, 3))
    forks = [ForkPoint(id=task, events=len(start))]
    found = [
        ended(draw, start + play(draw, list(chat), 4), task=task, forks=forks, dependent=True)
        for _ in range(2)
    ]
    found.append(ended(draw, play(draw, opening(draw), draw.randint(0, 8)), task=task))
    return [one.model_copy(update={"trial": trial}) for trial, one in enumerate(found)]


def as_format_1(folder, stored):
    """Rewrites a run of these episodes as the first release would have written it."""
    with contextlib.closing(sqlite3.connect(folder / "run.db")) as db, db:
        db.executescript("""DELETE FROM events; DROP TABLE pieces; PRAGMA user_version = 1;
            UPDATE attempts SET summary = json_remove(summary, '$.checksum');""")
        for attempt, one in enumerate(stored, 1):
            rows = [(attempt, json.dumps(event.model_dump())) for event in one.events]
            db.executemany("INSERT INTO events VALUES (?, ?)", rows)
