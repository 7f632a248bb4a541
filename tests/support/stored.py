"""Run folders with given scores."""

from harness.runs.store import Store
from harness.trajectory import Score, Trajectory


def write(folder, scores, digest="h", unofficial=None):
    """A stored run of {task: its trials' scores}, where None is an error."""
    fixed = {"agent": {"name": "a"}, "model": None, "protocol": None, "seed": 0}
    with Store(folder, write=True) as store:
        for task, trials in scores.items():
            store.plan(fixed, [], {task: digest}, len(trials))
            for trial, value in enumerate(trials):
                labels = {"capabilities": ["all", task[0]]}
                one = Trajectory(
                    task=task,
                    env=task[0],
                    task_hash=digest,
                    seed=0,
                    trial=trial,
                    labels=labels,
                    status="error",
                )
                if value is not None:
                    axes = {
                        "correctness": value,
                        "grounding": 1,
                        "efficiency": 1,
                        "unofficial": unofficial,
                    }
                    one.status = "scored"
                    one.score = Score(
                        score=value, formula="product", criteria=[], contract=[], **axes
                    )
                store.finish(store.begin(one), one)
    return folder
