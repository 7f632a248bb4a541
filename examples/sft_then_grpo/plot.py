"""Draw what run.py measured: python examples/sft_then_grpo/plot.py runs/sft-then-grpo plot.png"""

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt

TITLES = {"test": "Test seeds of the trained generators", "unseen": "Generators held out"}


def scores(axes, summary):
    for place, run in enumerate(summary["runs"]):
        mean, (low, high) = run["mean_score"], run["seeds_interval"]
        axes.bar(place, mean, 0.6, color="#4878a8", yerr=[[mean - low], [high - mean]], capsize=4)
        axes.text(place, high + 0.02, f"{mean:.2f}", ha="center")
    axes.set_xticks(range(3), ["Before", "After SFT", "After GRPO"])


def curve(axes, log):
    """Two steps play each generator once, so only their means can be compared."""
    rewards = [entry["reward"] for entry in log if "reward" in entry]
    axes.plot(range(1, len(rewards) + 1), rewards, ".", color="0.6", label="One step")
    means = [(one + other) / 2 for one, other in zip(rewards[::2], rewards[1::2], strict=False)]
    axes.plot([2 * n + 1.5 for n in range(len(means))], means, color="#4878a8", label="Two steps")
    axes.set(title="Training reward in GRPO", xlabel="Step")
    axes.xaxis.get_major_locator().set_params(integer=True)
    axes.legend(frameon=False, loc="upper center", ncols=2)


def main(folder, out):
    figure, panels = plt.subplots(1, 3, figsize=(11, 3.3), sharey=True, layout="constrained")
    reports = json.loads(Path(folder, "reports.json").read_text())
    for axes, (split, title) in zip(panels, TITLES.items(), strict=False):
        scores(axes, reports[split])
        axes.set_title(title)
    curve(panels[2], json.loads(Path(folder, "grpo/trainer_state.json").read_text())["log_history"])
    panels[0].set(ylim=(0, 1.15), ylabel="Share of episodes solved")
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(out, dpi=110)


if __name__ == "__main__":
    main(*sys.argv[1:])
