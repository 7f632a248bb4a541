"""Whether real Harbor scores the oracle 1, and no action 0, on tasks that `harness convert` wrote.

python benchmarks/harbor_check.py [--offline] [--workers N] [SELECTOR...]

It needs Docker's Compose plugin, and the Harbor that `make test-everything` installs.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
TASKS = [
    *("smoke_mgo_supercell", "smoke_nio_incar", "smoke_sqlite_mean_gap", "batch_cycler_logs"),
    *("contract_json_schema", "analysis_glass_transition", "shell-1-rename_file-test"),
    str(HERE / "harbor_tasks.py"),
]
AGENTS = "oracle", "nop"
TABLE = "question,answer,unit\nHow long is a bond of 154 pm?,1.54,Å\n"
# Harbor's own way to cut the network pulls an image. Without the grace, it waits at each stop.
OFFLINE = {"network_mode": "none", "build": {"network": "none"}, "stop_grace_period": "0s"}


def rewards(work: Path, agent: str, flags: list[str]) -> dict[str, object]:
    """{task: its reward, or the error in its place}"""
    consumers = Path(os.environ.get("CONSUMERS", HERE.parent / ".consumers"))
    command = [consumers / "harbor-0.26.0/bin/harbor", "run", "--path", work / "tasks", "--quiet"]
    command += ["--agent", agent, "--jobs-dir", work / agent, "--yes", *flags]
    quiet = {"HARBOR_TELEMETRY": "0", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    subprocess.run(command, env=os.environ | quiet, stdout=sys.stderr, check=True)
    found = {}
    for path in (work / agent).glob("*/*/result.json"):
        trial = json.loads(path.read_text())
        error = trial["exception_info"]
        found[trial["task_name"].partition("/")[2]] = (
            error["exception_message"][-300:]
            if error
            else trial["verifier_result"]["rewards"]["reward"]
        )
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("selectors", nargs="*")
    parser.add_argument("--offline", action="store_true", help="for an engine with no registry")
    parser.add_argument("--workers", default="2")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        work, flags = Path(folder), ["--n-concurrent", arguments.workers]
        (work / "bonds.csv").write_text(TABLE, "utf-8")
        command = [sys.executable, "-m", "harness", "convert", "--out", work / "tasks", "--json"]
        command += [*(arguments.selectors or [*TASKS, work / "bonds.csv"]), "--seeds", "7"]
        command += ["--workers", arguments.workers]
        if arguments.offline:
            (work / "offline.yaml").write_text(json.dumps({"services": {"main": OFFLINE}}))
            command += ["--prebuilt", "--network"]
            flags += ["--extra-docker-compose", str(work / "offline.yaml")]
        rows = json.loads(subprocess.run(command, stdout=subprocess.PIPE).stdout)["tasks"]
        with ThreadPoolExecutor() as threads:
            oracle, nothing = threads.map(lambda name: rewards(work, name, flags), AGENTS)
    right = 0
    for row in rows:
        scores = oracle.get(row["folder"]), nothing.get(row["folder"])
        right += scores == (1, 0)
        print(f"{row['task']}:", row["reason"] or "oracle {}, no action {}".format(*scores))
    print(f"{right} of {len(rows)} score 1 and 0.")
    sys.exit(right != len(rows))


if __name__ == "__main__":
    main()
