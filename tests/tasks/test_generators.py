"""Generated tasks, and the shell ones in particular."""

import pickle

import pytest

import harness
from harness.tasks import catalog
from harness.tasks.hashing import content_hash
from support.helpers import cli, sh, submit


def drawn(random):
    return harness.Task(id="drawn", prompt=str(random.random()))


def test_no_seed_reaches_the_other_split():
    train, test = (harness.generated(drawn, split) for split in ("train", "test"))
    seen = [{task.instance(seed).prompt for seed in range(500)} for task in (train, test)]
    assert [len(one) for one in seen] == [500, 500] and not seen[0] & seen[1]
    assert (train.id, train.instance(7).id) == ("drawn-train", "drawn-train")
    with pytest.raises(harness.UsageError, match="train or test"):
        harness.generated(drawn, "dev")


def test_a_seed_fixes_a_shell_task_and_another_changes_it():
    for task in catalog.select(["shell:train"]):
        copy = pickle.loads(pickle.dumps(task))
        assert content_hash(copy.instance(1)) == content_hash(task.instance(1))
        assert content_hash(task.instance(1)) != content_hash(task.instance(2))


@pytest.mark.parametrize(("sandbox", "seed"), [("docker", 0), ("embedded", 1), ("embedded", 2)])
def test_the_shell_oracle_passes(tmp_path, sandbox, seed, request):
    if sandbox == "docker":
        request.getfixturevalue("docker_api")
    flags = ["--agent", "oracle", "--sandbox", sandbox, "--seed", seed, "--out", tmp_path, "--json"]
    assert cli("eval", "shell", *flags).json["summary"]["passed"] == 18


def test_a_sample_passes_the_gate():
    result = cli(
        "verify", "shell-1-rename_file-test", "shell-3-follow_chain-test", "--sandbox", "embedded"
    )
    assert result.code == 0, result.out


@pytest.mark.parametrize(
    ("command", "score"),
    [
        ("cp {0} {1}", 1),
        ("ln -s {0} {1}", 0),
        ("mv {0} {1}", 0),
        ("cp {0} {1}; touch $'\\xff'", 0),
        ("mkfifo {1}", 0),
        ("mkdir {1}", 0),
        ("cp {0} {1}; echo more >> {0}", 0),
    ],
)
def test_only_the_workspace_that_was_asked_for_passes(command, score):
    with harness.make("shell:test", "embedded") as env:
        prompt, _ = env.reset(seed=3, options={"task": "shell-1-copy_file-test"})
        *_, old, _, new = prompt.removesuffix(".").split()
        sh(env, command.format(old, new))
        assert submit(env)["score"] == score
