"""Collect, export, SFT, then GRPO, and measure each model on held-out tasks. It runs on a CPU.

pip install '.[trl]'
python examples/sft_then_grpo/run.py --out runs/sft-then-grpo

The same command resumes. To change a setting, name another folder.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("TRL_EXPERIMENTAL_SILENCE", "1")

import stages

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SPLITS = ("test", "unseen")


def harness(words, *more):
    """The command line for `harness WORDS MORE...`."""
    return [sys.executable, "-m", "harness", *words.split(), *map(str, more)]


def train(options):
    out, data = options.out, options.out / "sft.parquet"
    if not data.exists():
        collect = f"eval lookup:train --agent oracle --seeds 0-{options.demonstrations - 1}"
        export = "export --format sft --demonstrate-as react --min-score 1"
        for command in (
            harness(collect, "--sandbox", options.sandbox, "--out", out / "oracle"),
            harness(export, out / "oracle", "--out", data),
        ):
            subprocess.run(command, check=True)
    if not (out / "sft/trainer_state.json").exists():
        stages.sft(MODEL, data, out / "sft")
    if not (out / "grpo/trainer_state.json").exists():
        stages.grpo(out / "sft", out / "grpo", options.steps, options.sandbox)


def measure(options):
    """Every model plays the same instances, so that `harness report` can pair them."""
    out = options.out
    models = {"base": MODEL, "sft": out / "sft", "grpo": out / "grpo"}
    play = f"eval --agent react --workers 24 --seeds 0-{options.seeds - 1}"
    for name, model in models.items():
        given = ["--model", name, "--sandbox", options.sandbox]
        commands = [
            harness(play, f"lookup:{split}", *given, "--out", out / f"{split}-{name}")
            for split in SPLITS
        ]
        stages.evaluate(model, commands, options.port)
    reports = {}
    for split in SPLITS:
        report = harness("report", *(out / f"{split}-{name}" for name in models))
        subprocess.run(report, check=True)
        reports[split] = json.loads(subprocess.check_output([*report, "--json"]))["summary"]
    (out / "reports.json").write_text(json.dumps(reports, indent=1))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", type=Path, required=True, help="a folder for runs and models")
    parser.add_argument("--demonstrations", type=int, default=6, help="of each generator")
    parser.add_argument("--steps", type=int, default=24, help="of GRPO")
    parser.add_argument("--seeds", type=int, default=10, help="test instances of each generator")
    parser.add_argument("--sandbox", default="auto")
    parser.add_argument("--port", type=int, default=8731, help="to serve the models on")
    options = parser.parse_args()
    train(options)
    measure(options)


if __name__ == "__main__":
    main()
