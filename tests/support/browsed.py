"""Stored runs to browse, made without a sandbox: their every step and score is known."""

import json

from harness.runs import sweep
from harness.runs.store import Store
from harness.scoring.formula import combine
from harness.trajectory import Criterion, ModelCall, ProducedFile, Step, Trajectory
from support import stored
from support.page_helpers import MARKUP

FIXED = {"agent": {"name": "react"}, "model": "scripted", "protocol": None, "seed": 0}
SECRET = "kryptonite"  # only where a participant may not look
TABLE = "\n".join(
    f"{n:>4}  " + "  ".join(f"{n * k / 7:12.5f}" for k in range(14)) for n in range(200)
)
ESSAY = rf"""## The lattice constant

I fit **Birch-Murnaghan** to `ev.dat`, so that $V_0 = a^3/4$ and \(B_0 = -V \partial_V P\):
\[
E(V) = E_0 + \frac{{9 V_0 B_0}}{{16}} \left[ \left( \frac{{V_0}}{{V}} \right)^{{2/3}} - 1 \right]^3
\]

| Phase | a (Å) |
|---|--:|
| Fe$_2$O$_3$ | 5.04 |
| MgO | 4.21 |

1. It costs $5 and $10, in $HOME and $PATH.
2. ![plot](http://127.0.0.1:1/x.png) {MARKUP} $\text{{<b id="injected">}}$

""" + "\n\n".join(f"Thought {n} goes on." for n in range(60))  # fmt: skip
ALLOY = "Al Co Cr Cu Fe Mn Mo Ni Ti V".split()  # noqa: SIM905
CUBE = [[3.6, 0, 0], [0, 3.6, 0], [0, 0, 3.6]]
FCC = [[0, 0, 0], [0.5, 0.5, 0], [0.5, 0, 0.5], [0, 0.5, 0.5]]
STRUCTURES = {
    "alloy.json": json.dumps(
        {"lattice": CUBE, "species": [dict.fromkeys(ALLOY, 0.1)] * 4, "frac_coords": FCC}
    ),
    "slab.xyz": '2\nLattice="2.46 0 0 -1.23 2.130422 0 0 0 0"\nC 0 0 0\nC 0 1.420282 0',
    "water.xyz": '3\nLattice="6 0 0 0 6 0 0 0 6"\nO 0.1 3 0\nH 5.5 3.75 0\nH 5.5 2.25 0',
}


def call(text, role="policy", cost=0.002):
    usage = {"prompt_tokens": 400, "completion_tokens": len(text) // 4, "cost": cost}
    return ModelCall(role=role, request={}, response={}, text=text, started=0, seconds=1, **usage)


def step(command, output=""):
    action = {"tool": "bash", "args": {"command": command}}
    return Step(action=action, observation=output, exit_code=0, started=0, seconds=0.1)


def episode(task, trial=0, score=1, events=(), seed=0, check=("gap", "off by 0.5 eV"), **fields):
    """An error if `score` is None."""
    name, reason = check if score != 1 else (check[0], "close enough")
    verdict = Criterion(name=name, score=score or 0, reason=reason, evidence=SECRET)
    graded = {"status": "scored", "score": combine([verdict], [])}
    fields = (graded if score is not None else {"status": "error"}) | fields
    named = {"task": task, "trial": trial, "seed": seed, "env": "lab", "task_hash": "h"}
    return Trajectory(**named, prompt="Find the gap.", events=list(events), **fields)


def add(store, one):
    attempt = store.begin(one)
    for event in one.events:
        store.append(attempt, event)
    store.finish(attempt, one)


def _trial(number, trial, score):
    """Two equal steps, a third that depends on the score, and as many more as the task's number."""
    events = [call("I will look."), step("ls", "in.json"), step("wc -c in.json", "812 in.json")]
    command = "jq .gap in.json" if score == 0.5 else "cat in.json"
    events += [call(f"Try {trial}."), step(command, f"units: eV\ngap: {score}\nby: vasp-6.4")]
    events += [one for n in range(number) for one in (call("More.", cost=n / 90), step(f"seq {n}"))]
    fields = {"reason": f"The provider answered 50{trial}: {SECRET}."} if score is None else {}
    fields |= {"ending": "steps"} if number == 4 else {}
    check = ("gap", f"off by {trial + 1}.5 eV") if number % 2 else ("file:out.cif", "it is absent")
    return episode(f"gap-{number}", trial, score, events, check=check, **fields)


SCORES = [[1, 1, 1], [0, 0.5, 1], [0, 0, 0], [None, 0.5, 0.25], [0, 0, 0.75], [None, None, None]]


def write(folder, scores=SCORES, model="scripted"):
    """Tasks gap-N with these trials, `essay` with long texts, and `made` at two seeds."""
    fixed = FIXED | {"model": model}
    with Store(folder, write=True) as store:
        store.plan(fixed, [], {f"gap-{n}": "h" for n in range(len(scores))}, 3)
        for trial in range(3):  # so that the order of attempts is not the run's
            for number, trials in enumerate(scores):
                add(store, _trial(number, trial, trials[trial]))
        store.plan(fixed, [], {"essay": "h"}, 1)
        events = [call(ESSAY), step("cat ev.dat", TABLE), call(SECRET, "judge")]
        events += [step(f"echo {n}") for n in range(127)] + [step("echo 100%_Done", "ajqb\0")]
        files = [
            ProducedFile(path=k, size=len(v), content=v.encode()) for k, v in STRUCTURES.items()
        ]
        add(store, episode("essay", events=events, files=files, files_left_out=128))
        store.plan(fixed, [], {"made": "h"}, 2, seeds={"made": [7, 8]})
        for seed, trial, score in [(7, 0, 1), (7, 1, 1), (8, 0, 0), (8, 1, 1)]:
            add(store, episode("made", trial, score, seed=seed))
    return folder


def write_sweep(folder):
    """Three models on twelve tasks. The last is plainly better than the first."""
    cells = []
    for model, passes in {"small": 2, "medium": 4, "large": 12}.items():
        stored.write(folder / model, {f"t{n}": [int(n < passes)] for n in range(12)}, model=model)
        cells.append(sweep.Entry(name=model, axes={"model": model, "agent": "react"}))
    (folder / sweep.MANIFEST).write_text(sweep.Manifest(cells=cells).model_dump_json())
    return folder
