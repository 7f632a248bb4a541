"""Runs in a consumer's own environment: `python consumers.py CHECK ARGUMENT...` prints JSON."""

import asyncio
import json
import os
import sys


def described(trajectory):
    from openai.types.chat.chat_completion import Choice

    histories = [trajectory, *trajectory.additional_histories]
    found = [
        [one for one in history.messages_and_choices if isinstance(one, Choice)]
        for history in histories
    ]
    return {
        "reward": trajectory.reward,
        "choices": [len(choices) for choices in found],
        "tools": bool(trajectory.tools),
        "roles": [message["role"] for message in trajectory.messages()],
        "tokens": [token.token for token in found[0][0].logprobs.content]
        if found[0][0].logprobs
        else None,
        "ids": found[0][0].model_extra.get("token_ids"),
    }


def groups(loaded):
    return [
        {
            "trajectories": [described(one) for one in group.trajectories],
            "exceptions": len(group.exceptions),
        }
        for group in loaded
    ]


def art_files(*paths):
    from art.utils.trajectory_migration import deserialize_trajectory_groups

    from harness.training import load_art

    found = []
    for path in paths:
        with open(path) as file:
            found.append(
                {
                    "ours": groups(load_art(path)),
                    "theirs": groups(deserialize_trajectory_groups(file.read())),
                }
            )
    return found


def art_live(url, question):
    """Nothing here closes anything. The last rollout is cancelled, and one more is abandoned."""
    import art

    from harness.sandbox import base
    from harness.training import ArtRollouts

    rollouts = ArtRollouts(question, agent="toolcalling", sandbox="embedded", workers=2)

    def model(name):
        return art.Model(
            name=name, project="test", inference_base_url=url, inference_api_key="art-key"
        )

    async def until(condition):
        async with asyncio.timeout(120):
            while not condition():
                await asyncio.sleep(0.05)

    async def main():
        played = [rollouts(model(name), "q") for name in ("right", "wrong", "broken")]
        (group,) = await art.gather_trajectory_groups(
            [art.TrajectoryGroup(played)], max_exceptions=1
        )
        left = [len(base._live)]
        endless = asyncio.create_task(rollouts(model("endless"), "q"))
        await until(lambda: base._live)
        endless.cancel()
        await until(lambda: not base._live)
        abandoned = asyncio.create_task(rollouts(model("stuck"), "q"))
        await until(lambda: base._live)
        return {
            "groups": groups([group]),
            "left": left,
            "pid": os.getpid(),
            "done": abandoned.done(),
        }

    return asyncio.run(main())


def atif_files(*paths):
    from harbor.models.trajectories import Trajectory

    found = []
    for path in paths:
        with open(path) as file:
            found.append(
                [
                    Trajectory.model_validate_json(line).model_dump(mode="json", exclude_none=True)
                    for line in file
                ]
            )
    return found


def harbor_task(folder):
    from harbor.models.task.task import Task

    task = Task(folder)
    return {"instruction": task.instruction, "config": task.config.model_dump(mode="json")}


def verifiers_evals(url, folder, plans):
    """Runs the real `vf-eval` with each list of flags, and reads its traces back."""
    from verifiers.v1.cli.eval.main import main
    from verifiers.v1.trace import WireTrace

    found = {}
    for name, flags in json.loads(plans).items():
        server = ["--client.base-url", url, "--client.api-key-var", "NO_SUCH_KEY"]
        where = ["--output-dir", folder, "--run.name", name, "--no-push", "--no-rich"]
        main(["mat_tasks", "--model", name, *server, *where, *flags])
        with open(os.path.join(folder, name, "traces.jsonl")) as file:
            traces = [one for line in file for one in json.loads(line)["traces"]]
        found[name] = [
            {
                "id": trace.task.data.id,
                "rewards": {key: one.score for key, one in trace.rewards.items()},
                "metrics": trace.metrics,
                "stop": trace.stop_condition,
                "errors": [error.message for error in trace.errors],
                "roles": [[one.role for one in branch.messages] for branch in trace.branches],
            }
            for trace in map(WireTrace.model_validate, traces)
        ]
    return {"traces": found, "pid": os.getpid()}


if __name__ == "__main__":
    print("\n" + json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
