"""A remote step against a local one and an HTTP round trip, interleaved in one run.

    python benchmarks/remote.py [docker|embedded]

Exits with 1 if the median remote step takes over 3 local steps plus one round trip.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import harness
from harness.sandbox import backend

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from support.helpers import question
from support.live_server import LiveServer

STEPS, WARM_UP = 500, 20
ACTION = {"tool": "bash", "args": {"command": "echo hello"}}


def main(sandbox: str) -> int:
    with tempfile.TemporaryDirectory() as folder:
        task = question(folder, limits={"steps": 2 * STEPS})
        with (
            LiveServer(folder, task, "--log-level", "warning", sandbox=sandbox) as server,
            harness.connect(server.url, "q", token=server.token()) as remote,
            harness.make(task, sandbox) as local,
            server.client() as client,
        ):
            remote.reset(), local.reset()
            work = {
                "local step": lambda: local.step(ACTION),
                # The cheapest there is: it is refused before any route is tried.
                "round trip": lambda: client.get("/", headers={"Host": "elsewhere"}),
                "remote step": lambda: remote.step(ACTION),
            }
            times: dict[str, list[float]] = {name: [] for name in work}
            for _ in range(WARM_UP + STEPS):
                for name, one in work.items():
                    began = time.perf_counter()
                    one()
                    times[name].append(1000 * (time.perf_counter() - began))
    medians = {name: statistics.median(found[WARM_UP:]) for name, found in times.items()}
    for name, median in medians.items():
        print(f"{name:12} {median:6.2f} ms")
    allowed = 3 * medians["local step"] + medians["round trip"]
    print(f"{'allowed':12} {allowed:6.2f} ms, {medians['remote step'] / allowed:.0%} of it used")
    return int(medians["remote step"] > allowed)


if __name__ == "__main__":
    sys.exit(main(backend(sys.argv[1] if sys.argv[1:] else "auto").name))
