"""Run folders with given scores."""

from harness.runs.store import Store
from harness.trajectory import Score, Trajectory


def write(folder, scores, digest="h", unofficial=None, model=None):
    """A stored run of {task or (task, seed): its trials' scores}, where None is an error."""
    fixed = {"agent": {"name": "a"}, "model": model, "protocol": None, "seed": 0}
    with Store(folder, write=True) as store:
        for key, trials in scores.items():
            task, seed = (key, 0) if isinstance(key, str) else key
            seeds = {} if task == key else {task: [seed]}
            store.plan(fixed, [], {task: digest}, len(trials), seeds=seeds)
            for trial, value in enumerate(trials):
                labels = {"capabilities": ["all", task[0]]}
                one = Trajectory(
                    task=task,
                    env=task[0],
                    task_hash=digest,
                    seed=seed,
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
