"""Rows of bench.py: many episodes at once, against a model that is slow. Sandboxes are embedded."""

import contextlib
import dataclasses
import functools
import multiprocessing
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any
from unittest import mock

from rows import COMMANDS, TASK, Row, require
from slow_model import SlowModel

import harness
from harness.models import client
from harness.runs import agent
from harness.runs.cluster import Cluster
from harness.runs.plan import Plan
from harness.sandbox.machine import machine_slots
from harness.tasks.options import Options

SHORT = ["echo '5 lines' >answer"]  # the least that passes the task
_TURNS = 30


@functools.cache
def _process() -> ProcessPoolExecutor:
    """The harness runs apart from the model's server, so that its time can be read."""
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def _play(
    url: str | None, trials: int, workers: int | None, task: harness.Task = TASK, ray: Any = None
) -> float:
    """The CPU seconds that the episodes take in this process. Each must pass its grader."""
    player = agent.load("react" if url else "oracle")
    model = harness.Model("own" if url else None, url)
    if url:
        model.check()
    with tempfile.TemporaryDirectory() as folder:
        settings = {"seed": 0, "options": Options(sandbox="embedded"), "max_cost": None}
        settings |= {"agent": player, "model": model, "out": Path(folder), "ray": ray}
        with Plan(tasks=[task], selectors=[], trials=trials, **settings).open() as run:
            began = time.process_time()
            with contextlib.closing(run.episodes(workers)) as episodes:
                for one in episodes:
                    require(one.reward == bool(task.secret.grader), f"an episode ({one.reason})")
            return time.process_time() - began


def in_flight(large: bool) -> Iterator[Row]:
    with SlowModel(6, SHORT) as model:
        _process().submit(_play, model.url, 64, None).result()
    peak, slots = model.peak(), machine_slots()
    name = "model calls in flight, by default"
    yield Row(name, str(peak), f"{slots} that compute", peak / slots, 32 / slots)


def busy(large: bool) -> Iterator[Row]:
    count, commands = 256, COMMANDS + ["true"] * (18 if large else 0)
    with SlowModel(4, commands) as model:
        seconds = _process().submit(_play, model.url, count, count).result()
    all_in = max(began for began, _, turn in model.calls if turn == 0)
    first_out = min(ended for _, ended, turn in model.calls if turn == len(commands))
    name = f"calls under way, {count} episodes of {len(commands) + 1} calls of 4 s"
    for when, mean in (("all in flight", model.mean(all_in, first_out)), ("in all", model.mean())):
        yield Row(f"{name}, {when}", f"{mean:.0f}", str(count), mean / count, 0.8)
    spent, room = 1000 * seconds / len(model.calls), 4000 / count
    name = "the harness's CPU for each of those calls, with its step"
    yield Row(name, f"{spent:.1f} ms", f"{room:.1f} ms between calls", spent / room)


def _call_ms(url: str, settings: dict[str, Any]) -> tuple[float, float]:
    turns = ({"role": role, "content": "some words 123 " * 60} for role in ("user", "assistant"))
    messages, model = (list(turns) * 6)[:-1], harness.Model("own", url)

    def mean_ms() -> float:
        model.complete(messages, **settings)
        began = time.process_time()
        for _ in range(30):
            model.complete(messages, **settings)
        return (time.process_time() - began) / 30 * 1000

    ours = mean_ms()
    with mock.patch.object(client.library(), "client_session", None):
        return ours, mean_ms()


def call(large: bool) -> Iterator[Row]:
    with SlowModel(0, []) as model:
        for name, settings in (("", {}), (" with 300 logprobs", {"logprobs": True})):
            ours, full = _process().submit(_call_ms, model.url, settings).result()
            yield Row(f"CPU of a model call{name}", f"{ours:.1f} ms", f"{full:.1f} ms", full / ours)


def rate_limit(large: bool) -> Iterator[Row]:
    with SlowModel(1, SHORT * 2, capacity=16) as model:
        _process().submit(_play, model.url, 64, None).result()
    name, mean = "a provider that takes 16 calls at once", model.mean()
    yield Row(f"calls under way, {name}", f"{mean:.1f}", "16", mean / 16)
    refused, answered = len(model.refused), len(model.calls)
    yield Row("calls that it refused", str(refused), f"{answered} answered", refused / answered)


def _peak_mb(task: harness.Task) -> float:
    _play(None, 16, 16, task)
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def big_input(large: bool) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        (data := Path(folder, "data.bin")).write_bytes(os.urandom(50_000_000))
        task = dataclasses.replace(TASK, files={"data.bin": data})
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            peak = fresh.submit(_peak_mb, task).result()
    name = "peak memory, 16 workers and a 50 MB input"
    yield Row(name, f"{peak:.0f} MB", "400 MB", peak / 400, 1, "at most")


def _turn_ms(short: str, long: str, address: str) -> list[float]:
    """The CPU of one more call and step: in a local run, in Ray's driver, and in its mailbox."""
    task = harness.Task(id="steps", prompt="Work.", limits=harness.Limits(steps=99))

    def spent(url: str, cluster: Cluster | None = None) -> list[float]:
        if not cluster:
            return [_play(url, 4, 2, task)]
        clock = functools.partial(
            cluster._mailbox.__ray_call__.remote, lambda _: time.process_time()
        )
        began = cluster._ray.get(clock())
        return [_play(url, 4, 2, task, cluster), cluster._ray.get(clock()) - began]

    def added(cluster: Cluster | None) -> list[float]:
        _, few, many = (spent(url, cluster) for url in (short, short, long))
        return [1000 * (b - a) / (4 * _TURNS) for a, b in zip(few, many, strict=True)]

    with Cluster(address) as cluster:
        return added(None) + added(cluster)


def ray(large: bool) -> Iterator[Row]:
    if not (address := os.environ.get("RAY_ADDRESS")):
        sys.exit("Not measured: set RAY_ADDRESS to the address of a cluster.")
    talk = ["seq 250"] * _TURNS + SHORT  # about 1 kB a step
    with SlowModel(0, SHORT) as short, SlowModel(0, talk) as long:
        local, *ours = _process().submit(_turn_ms, short.url, long.url, address).result()
    for part, spent in zip(("driver", "mailbox"), ours, strict=True):
        name = f"CPU of a call and its step, in Ray's {part}"
        yield Row(name, f"{spent:.1f} ms", f"{local:.1f} ms in a local run", spent / local)
