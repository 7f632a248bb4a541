"""The oracle's scores with one worker, and with far more workers than the machine has cores.

    python benchmarks/load.py [SANDBOX...] [CASE...]

Exits with 1 if any score differs, or any episode is an error.
"""

import collections
import statistics
import sys
import tempfile
import time

import harness

SANDBOXES = ("docker", "embedded")


def one_cpu_second(submission, reference):
    import time

    until = time.process_time() + 1
    while time.process_time() < until:
        pass
    return submission.answer == reference


def answer(env):
    env.step({"tool": "submit", "args": {"answer": "42"}})


def never_end(env):
    """Right only if an endless loop and a sleep are both stopped."""
    outputs = [
        env.step({"tool": "bash", "args": {"command": command, "timeout": 0.3}})[0]
        for command in ("while :; do :; done", "sleep 999")
    ]
    if all("[stopped after" in output for output in outputs):
        answer(env)


def task(name, solution, **secret):
    secret = harness.Secret(reference="42", solution=solution, **secret)
    return harness.Task(
        id=name, prompt="?", limits=harness.Limits(grading_seconds=2), secret=secret
    )


def equals(submission, reference):
    return submission.answer == reference


CASES = {  # a selector, and the workers
    "grader": (task("grader", answer, grader=one_cpu_second), 100),
    "endless": (task("endless", never_end, grader=equals), 100),
    "sim_background_expansion": ("sim_background_expansion", 16),
    "sim_cutoff_convergence": ("sim_cutoff_convergence", 104),
}


def play(case: str, sandbox: str, workers: int) -> set[object]:
    """Run one episode for each worker, print a row, and return the distinct outcomes."""
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as out:
        settings = {"sandbox": sandbox, "trials": workers, "workers": workers, "out": out}
        harness.evaluate(CASES[case][0], "oracle", **settings)
        played = list(harness.load_run(out))
    outcomes = collections.Counter(one.score.score if one.score else one.reason for one in played)
    own = statistics.median(one.timings.get("agent", 0) for one in played)
    print(
        f"{case:25} {sandbox:8} {workers:3} workers  {time.monotonic() - began:4.0f} s in all  "
        f"agent's median {own:5.2f} s  scores {dict(outcomes)}",
        flush=True,
    )
    return set(outcomes)


def main(words: list[str]) -> int:
    if unknown := set(words) - {*SANDBOXES, *CASES}:
        sys.exit(f"{min(unknown)} is none of {', '.join([*SANDBOXES, *CASES])}.")
    equal = [
        play(case, sandbox, 1) | play(case, sandbox, CASES[case][1]) == {1}
        for sandbox in [one for one in SANDBOXES if one in words] or SANDBOXES
        for case in [one for one in CASES if one in words] or CASES
    ]
    return int(not all(equal))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
