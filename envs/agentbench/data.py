"""AgentBench's files. files.txt has a line for each: SHA-256, branch, and path under upstream's
`data/`; then, for a file that upstream keeps elsewhere, its path in the repository."""

from pathlib import Path

from harness.tasks.data import Dataset, File

REVISIONS = {
    "v0.2": "41e6807349f741e06428fae3e9e4d334e7002362",
    "main": "578c5e9f706fc2dd96188ca6c8cf9095ca0c6528",
}
ALFWORLD_GAMES = File(
    "alfworld/json_2.1.3_tw-pddl.zip",
    "https://github.com/alfworld/alfworld/releases/download/0.4.2/json_2.1.3_tw-pddl.zip",
    sha256=None,
    essential=False,  # the games may be in ALFWORLD_DATA instead
)


def _file(line: str) -> File:
    sha256, branch, path, *elsewhere = line.split()
    place = elsewhere[0] if elsewhere else f"data/{path}"
    url = f"https://raw.githubusercontent.com/THUDM/AgentBench/{REVISIONS[branch]}/{place}"
    return File(path, url, sha256, essential="/scripts/" not in path)


dataset = Dataset(
    "THUDM/AgentBench, Apache-2.0; ALFWorld's games, MIT",
    [
        *map(_file, Path(__file__).with_name("files.txt").read_text().splitlines()),
        ALFWORLD_GAMES,
    ],
)
