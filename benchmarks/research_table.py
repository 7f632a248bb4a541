"""Measure the top level of each research family in real sandboxes, and draw the manual's table.

    python benchmarks/research_table.py FOLDER [--families ...] [--played RUN_DIR...] [--plot FILE]

Each episode's score is added to FOLDER/scores.jsonl, so the same command resumes. `--played` takes
runs that `harness play` recorded.
"""

import argparse
import json
import math
import os
import statistics
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import research

import harness
from harness.envs.research import salt, tasks
from harness.envs.research.inside import scale

SALT = "published"  # so that anyone can draw the instances behind the manual's figures
PLAYERS = {"null": "#999999", "recipe": "#e69f00", "oracle": "#0072b2", "model": "#cc3311"}
Scores = dict[tuple[str, str], list[tuple[int, float]]]  # {(family, player): [(seed, score)]}


def play(family: str, player: str, seed: int, sandbox: str) -> dict[str, object]:
    """One episode at level 3."""
    played = research.play(f"research-{family}-3-test", player, seed, sandbox)
    (verdict,) = played.score.criteria
    row = {"family": family, "player": player, "seed": seed, "score": played.score.score}
    return row | {"measure": verdict.measure, "steps": len(played.steps), **played.timings}


def _on_todays_scale(played: harness.Trajectory) -> float:
    """A try's regret does not change when the anchors are measured again, but its score does."""
    (verdict,) = played.score.criteria
    anchors = tasks.FAMILIES[played.labels["family"]].levels[-1].anchors
    return scale.score(verdict.evidence["share"], anchors) if verdict.evidence else verdict.score


def table(scores: Scores) -> str:
    """Markdown. The gap is paired by seed, and each ± is one standard error."""
    lines = ["| Family | Null | Recipe | Oracle | Oracle less recipe | Seeds | Model | Its tries |"]
    lines.append("|---" * 8 + "|")
    for family in dict.fromkeys(family for family, _ in scores):
        null, recipe, oracle = (dict(scores[family, one]) for one in ("null", "recipe", "oracle"))
        gaps = [oracle[seed] - recipe[seed] for seed in oracle.keys() & recipe.keys()]
        tries = sorted(scores.get((family, "model"), []))
        cells = [_mean([*one.values()]) for one in (null, recipe, oracle)]
        cells += [_mean(gaps), len(gaps), _mean([score for _, score in tries], error=False)]
        cells.append(", ".join(f"{score:.2f} (seed {seed})" for seed, score in tries))
        lines.append(f"| `{family}` | {' | '.join(map(str, cells))} |")
    return "\n".join(lines)


def _mean(values: list[float], error: bool = True) -> str:
    if not (error and len(set(values)) > 1):
        return f"{statistics.fmean(values):.2f}" if values else ""
    return (
        f"{statistics.fmean(values):.2f} ± {statistics.stdev(values) / math.sqrt(len(values)):.2f}"
    )


def plot(scores: Scores, path: Path) -> None:
    """A dot for each episode."""
    from matplotlib.figure import Figure

    families = list(dict.fromkeys(family for family, _ in scores))
    axes = Figure(figsize=(8, 3.6), layout="constrained").subplots()
    for place, (player, colour) in enumerate(PLAYERS.items()):
        dots = [
            (n + 0.18 * (place - 1.5), score)
            for n, family in enumerate(families)
            for _, score in scores.get((family, player), [])
        ]
        label = "a strong model, playing blind" if player == "model" else player
        axes.plot([x for x, _ in dots], [y for _, y in dots], "o", c=colour, alpha=0.6, label=label)
    axes.set(xticks=range(len(families)), xticklabels=families, ylim=(-0.03, 1))
    axes.set_ylabel("Score at level 3")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(ncols=4, frameon=False, loc="upper center")
    axes.figure.savefig(path, dpi=110)


def main() -> None:
    """Play what the folder lacks, and print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--families", nargs="+", choices=tasks.FAMILIES, default=[*tasks.FAMILIES])
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--sandbox", default="auto")
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    parser.add_argument("--played", nargs="+", type=Path, default=[])
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()
    os.environ[salt.VARIABLE] = SALT
    options.folder.mkdir(parents=True, exist_ok=True)
    (file := options.folder / "scores.jsonl").touch()
    rows = [json.loads(line) for line in file.read_text().splitlines()]
    done = {(row["family"], row["player"], row["seed"]) for row in rows}
    jobs = [
        (family, player, seed)
        for family in options.families
        for seed in range(options.seeds)
        for player in ("null", "recipe", "oracle")
        if (family, player, seed) not in done
    ]
    with ThreadPoolExecutor(options.workers) as threads, file.open("a") as log:
        for row in threads.map(lambda job: play(*job, options.sandbox), jobs):
            print(json.dumps(row), file=log, flush=True)
            rows.append(row)
    scores: Scores = defaultdict(list)
    for row in sorted(rows, key=lambda row: [*tasks.FAMILIES].index(row["family"])):
        scores[row["family"], row["player"]].append((row["seed"], row["score"]))
    for one in (one for folder in options.played for one in harness.load_run(folder)):
        scores[one.labels["family"], "model"].append((one.seed, _on_todays_scale(one)))
    print(table(scores))
    if options.plot:
        plot(scores, options.plot)


if __name__ == "__main__":
    main()
