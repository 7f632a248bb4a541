"""Many clients upload to /bench at once, and the server is killed halfway. Nothing may be lost."""

import contextlib
import json
import sqlite3
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import requests
import typer

import harness

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from support.helpers import question
from support.live_server import LiveServer

WORKERS, DEADLINE_SECONDS = 4, 1800


class Client:
    """Answers each question, wrongly when that and its own number add up to an odd one."""

    def __init__(self, live, number, names):
        self.http = live.client(live.token(f"user{number}"))
        self.answers = {name: 42 + (number + n) % 2 for n, name in enumerate(names)}
        self.waits, self.repeats, self.scores = [], 0, {}

    def call(self, method, path, **options):
        """As a real client would, it repeats a request that got no reply."""
        deadline = time.monotonic() + DEADLINE_SECONDS
        while time.monotonic() < deadline:
            try:
                reply = self.http.request(method, f"/bench{path}", **options)
            except (requests.ConnectionError, requests.exceptions.ChunkedEncodingError):
                self.repeats += 1
            else:
                reply.raise_for_status()
                if reply.status_code != 202:
                    return reply
            time.sleep(1)
        raise TimeoutError(path)

    def play(self):
        self.run = self.call("POST", "/runs", json={"model_name": "m"}).json()["run_id"]
        for name, answer in self.answers.items():
            self.call("GET", f"/runs/{self.run}/tasks/{name}")
            parts = {"meta": (None, json.dumps({"answer": answer})), "f": ("log", "x" * 10_000)}
            path, key = f"/submit/{name}?run_id={self.run}", {"Idempotency-Key": name}
            self.waits.append(self.call("POST", path, files=parts, headers=key).elapsed)
        for name in self.answers:
            result = self.call("GET", f"/results/{name}?run_id={self.run}").json()[0]
            self.scores[name] = result.get("overall_weighted_score")


def count(file, condition):
    with contextlib.closing(sqlite3.connect(file, timeout=60)) as db:
        return db.execute(f"SELECT count(*) FROM {condition}").fetchone()[0]


def served(top, names, clients, sandbox, kill):
    """Seconds until every client has every verdict, and whether all are right and there once."""
    with LiveServer(top / str(kill), top / "bank", "--log-level", "error", sandbox=sandbox) as live:
        crowd, total = [Client(live, n, names) for n in range(clients)], clients * len(names)
        began = time.perf_counter()
        with ThreadPoolExecutor(clients) as threads:
            playing = [threads.submit(one.play) for one in crowd]
            while kill and count(live.store / "server.db", "submissions") < total // 2:
                if any(one.done() and one.exception() for one in playing):
                    break
                time.sleep(0.05)
            if kill:
                live.kill()
                live.start()
            for one in playing:
                one.result()
        seconds = time.perf_counter() - began
    right = sum(one.scores[name] == (one.answers[name] == 42) for one in crowd for name in names)
    files = [live.store / "runs" / one.run / "run.db" for one in crowd]
    graded = sum(count(file, "attempts WHERE status IS NOT NULL") for file in files)
    accepted = count(live.store / "server.db", "submissions")
    waits = [wait.total_seconds() for one in crowd for wait in one.waits]
    print(
        f"{'killed once' if kill else 'undisturbed'}: {total} sent, {accepted} accepted, {graded} "
        f"graded, {right} right verdicts, {sum(one.repeats for one in crowd)} requests repeated; "
        f"{seconds:.1f} s; a submission's reply in {statistics.median(waits):.2f} s (median), "
        f"{max(waits):.2f} s at most"
    )
    return seconds, total == accepted == graded == right


def local(top, total, sandbox):
    """Seconds to grade as many answers through `harness.make`, with as many workers."""

    def work(share):
        with harness.make(top / "bank", sandbox) as env:
            for _ in range(share):
                env.reset()
                env.step({"tool": "submit", "args": {"answer": "42"}})

    began = time.perf_counter()
    with ThreadPoolExecutor(WORKERS) as threads:
        list(threads.map(work, [len(range(n, total, WORKERS)) for n in range(WORKERS)]))
    return time.perf_counter() - began


def main(clients: int = 100, questions: int = 3, sandbox: str = "embedded") -> None:
    with tempfile.TemporaryDirectory() as folder:
        top = Path(folder)
        names = [question(top / "bank", f"q{n}").name for n in range(questions)]
        (seconds, calm), (_, killed) = (served(top, names, clients, sandbox, k) for k in (0, 1))
        alone = local(top, clients * questions, sandbox)
    print(f"no server: {alone:.1f} s, so serving takes {seconds / alone:.1f} times as long")
    raise typer.Exit(not (calm and killed))


if __name__ == "__main__":
    typer.run(main)
