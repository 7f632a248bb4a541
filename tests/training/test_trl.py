"""One real GRPO step with a tiny model, and what the adapter hands the trainer."""

import json
import os
import re
import subprocess
import sys

import pytest

import harness
from harness.sandbox import base
from harness.training import TrlRollouts
from harness.training.trl_rows import Row
from support.helpers import agent_file, leftovers
from support.needs import needs
from support.paths import TOP

pytestmark = pytest.mark.xdist_group("trl")
os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", TRL_EXPERIMENTAL_SILENCE="1")

# Each is one token, so that a random model acts, well or badly.
REPLIES = ["```bash\nmkdir a\n```", "```bash\nmkdir b\n```", "Final Answer: done"]
TEMPLATE = (
    "{% for m in messages %}<|start|>{{ m.role }}\n{{ m.content }}<|end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|start|>assistant\n{% endif %}"
)


def has_a(submission, reference):
    import os

    return os.path.isdir("/workspace/a")


TASK = harness.Task(
    id="a", prompt="Make a.", limits=harness.Limits(steps=2), secret=harness.Secret(grader=has_a)
)


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    needs("trl")
    import tokenizers
    import torch
    import transformers

    folder, byte_level = tmp_path_factory.mktemp("tiny"), tokenizers.pre_tokenizers.ByteLevel
    inner = tokenizers.Tokenizer(
        tokenizers.models.BPE({c: n for n, c in enumerate(sorted(byte_level.alphabet()))}, [])
    )
    inner.pre_tokenizer, inner.decoder = (
        byte_level(add_prefix_space=False),
        tokenizers.decoders.ByteLevel(),
    )
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=inner,
        bos_token="<|start|>",
        eos_token="<|end|>",
        pad_token="<|pad|>",
        chat_template=TEMPLATE,
    )
    tokenizer.add_tokens(REPLIES)
    sizes = {
        "hidden_size": 16,
        "intermediate_size": 16,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
    }
    ends = {"eos_token_id": tokenizer.eos_token_id, "pad_token_id": tokenizer.pad_token_id}
    torch.manual_seed(0)
    transformers.LlamaForCausalLM(
        transformers.LlamaConfig(vocab_size=len(tokenizer), **sizes, **ends)
    ).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def trainer_for(tiny, rollouts, tokens=1):
    import transformers
    import trl

    allowed = transformers.AutoTokenizer.from_pretrained(tiny).convert_tokens_to_ids(
        [*REPLIES, *["<|end|>", "x"] * (tokens > 1)]
    )
    config = trl.GRPOConfig(
        output_dir=tiny / "out",
        max_steps=1,
        num_generations=8,
        per_device_train_batch_size=8,
        max_completion_length=tokens,
        generation_kwargs={"suppress_tokens": [n for n in range(262) if n not in allowed]},
        learning_rate=0.01,
        use_cpu=True,
        bf16=False,
        logging_steps=1,
        save_strategy="no",
        report_to="none",
    )
    parts = {
        "train_dataset": rollouts.dataset(1),
        "rollout_func": rollouts,
        "reward_funcs": rollouts.reward,
    }
    return trl.GRPOTrainer(model=str(tiny), args=config, **parts)


def test_a_step_has_our_rewards_and_a_gradient(tiny):
    rollouts = TrlRollouts(TASK, sandbox="embedded")
    trainer, live = trainer_for(tiny, rollouts), set(base._live)
    before = trainer.model.lm_head.weight.clone()
    trainer.train()
    log, episodes = trainer.state.log_history[0], rollouts.trajectories
    rewards = [one.score.score for one in episodes]
    assert rewards == [REPLIES[0] in [call.text for call in one.model_calls] for one in episodes]
    assert 0 < log["reward"] == sum(rewards) / 8 < 1 and log["grad_norm"] > 0
    assert not trainer.model.lm_head.weight.equal(before) and base._live <= live


def test_the_trainer_gets_the_sampled_ids_and_the_templates_text(tiny):
    rollouts = TrlRollouts(TASK, sandbox="embedded", workers=3)
    trainer = trainer_for(tiny, rollouts, tokens=3)
    batch, tokenizer = (
        rollouts([rollouts.dataset(1)[0]["prompt"]] * 8, trainer),
        trainer.processing_class,
    )
    assert any(0 in mask for mask in batch["env_mask"])
    for place, episode in enumerate(rollouts.trajectories):
        prompt, completion, mask = (
            batch[key][place] for key in ("prompt_ids", "completion_ids", "env_mask")
        )
        last = episode.model_calls[-1]
        if all(
            call.text for call in episode.model_calls[:-1]
        ):  # an empty reply is not repeated as it was
            assert [n for n, kept in zip(completion, mask, strict=True) if kept] == [
                n for call in episode.model_calls for n in call.token_ids
            ]
            shown = tokenizer.apply_chat_template(
                last.request["messages"], tokenize=False, add_generation_prompt=True
            )
            assert tokenizer.decode(prompt + completion) == shown + tokenizer.decode(last.token_ids)


def thinking(tiny, monkeypatch, turns, **options):
    """A trainer with Qwen3's template, whose policy thinks and then says each of `turns`."""
    from trl.chat_template_utils import qwen3_chat_template

    task = harness.Task(id="a", prompt="?", secret=harness.Secret(grader=has_a))
    rollouts = TrlRollouts(task, sandbox="embedded", **options)
    trainer, left = trainer_for(tiny, rollouts), list(turns)
    tokenizer = trainer.processing_class
    tokenizer.chat_template = qwen3_chat_template.replace("<|im_end|>", "<|end|>")

    def sample(prompts, *others):
        text = f"<think>\nHm.\n</think>\n\n{left.pop(0)}<|end|>"
        return [tokenizer.encode(text)] * len(prompts), None, None

    monkeypatch.setattr(trainer, "_generate_single_turn", sample)
    return rollouts, trainer


@pytest.mark.parametrize(
    ("options", "turns", "count"),
    [
        ({}, REPLIES, 1),
        ({"preserve_thinking": False}, REPLIES, 3),
        ({"agent": "planner"}, ["Make it.", REPLIES[0], REPLIES[2], REPLIES[2]], 3),
    ],
)
def test_every_sampled_token_is_trained_in_its_own_context(
    tiny, monkeypatch, options, turns, count
):
    import torch

    rollouts, trainer = thinking(tiny, monkeypatch, turns, **options)
    trainer.num_generations = 2
    trainer.model.train()
    batch = trainer._generate_and_score_completions([dict(rollouts.dataset(1)[0]) for _ in "ab"])
    calls = rollouts.trajectories[0].model_calls
    assert len(calls) == len(turns) and len(Row.of(calls).spans) == count
    ids, attended = (
        torch.cat([batch[f"prompt_{part}"], batch[f"completion_{part}"]], dim=1)
        for part in ("ids", "mask")
    )
    width, trained = batch["completion_ids"].size(1), batch["tool_mask"][0].bool()
    found = trainer._get_per_token_logps_and_entropies(trainer.model, ids, attended, width)[0]
    expected = []
    for call in calls:
        logits = trainer.model(torch.tensor([call.prompt_token_ids + call.token_ids])).logits
        chances = logits[0, len(call.prompt_token_ids) - 1 : -1].log_softmax(-1)
        expected.append(chances[range(len(call.token_ids)), call.token_ids])
    assert torch.allclose(found[0][trained], torch.cat(expected), atol=1e-5)
    batch["advantages"] = torch.ones(2)
    trainer.current_gradient_accumulation_steps = 1
    trainer.compute_loss(trainer.model, batch).backward()
    assert trainer.model.lm_head.weight.grad.norm() > 0


def test_faults_have_no_reward_and_leave_no_sandbox(tiny, monkeypatch):
    broken = harness.Task(id="broken", prompt="?", setup=["exit 1"])
    rollouts = TrlRollouts([TASK, broken], sandbox="embedded")
    trainer, live = trainer_for(tiny, rollouts), set(base._live)
    prompts = list(rollouts.dataset(2)["prompt"])
    batch = rollouts(prompts, trainer)
    assert [one is None for one in rollouts.reward(**batch)] == [False, True] and batch["env_mask"][
        1
    ] == [0]
    monkeypatch.setattr(trainer, "_generate_single_turn", lambda *arguments: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        rollouts(prompts * 2, trainer)
    assert base._live <= live
    with pytest.raises(harness.UsageError, match="plain text"):
        TrlRollouts(TASK, agent="toolcalling", sandbox="embedded")(prompts[:1], trainer)
    with pytest.raises(harness.UsageError, match="must come from"):
        rollouts([json.dumps({"no": "task"})], trainer)


class Riddler(harness.Hosted):
    def __init__(self, secret, seed):
        pass

    @harness.tool
    def wonder(self) -> str:
        """[BRIEF] Ask for a hint. [/BRIEF] [DETAILED] It is never a lie. [/DETAILED]"""
        return self.consult([{"role": "user", "content": "Well?"}])


def test_a_rollout_has_the_verbosity_the_tool_model_and_the_mounts(tiny, server, tmp_path):
    (file := tmp_path / "note.txt").write_text("mounted")
    server.replies = ["A hint."]
    body = """
        env.reset()
        model.complete([{"role": "user", "content": "Go."}])
        env.step({"tool": "bash", "args": {"command": "cat /mnt/note"}})
        env.step({"tool": "wonder", "args": {}})
    """
    rollouts = TrlRollouts(
        harness.Task(id="riddle", prompt="Wonder.", tools=[Riddler]),
        agent=agent_file(tmp_path, body),
        sandbox="embedded",
        tool_verbosity="detailed",
        host=harness.Host("scripted", api_base=server.url),
        mounts=[f"{file}:/mnt/note"],
    )
    rollouts(list(rollouts.dataset(1)["prompt"]), trainer_for(tiny, rollouts))
    (episode,) = rollouts.trajectories
    assert [step.observation for step in episode.steps] == ["mounted", "A hint."]
    assert [call.role for call in episode.model_calls] == ["policy", "host"]
    assert episode.tools[-1]["function"]["description"] == "Ask for a hint.\n\nIt is never a lie."


def test_the_example_runs(tiny, docker_api):
    script = TOP / "examples/grpo_trl.py"
    flags = ["--model", tiny, "--steps=1", "--groups=1", "--group-size=2", "--tokens=4"]
    with subprocess.Popen(
        [sys.executable, script, *flags], stdout=subprocess.PIPE, text=True
    ) as example:
        output = example.communicate(timeout=400)[0]
    assert re.search(r"step 1 reward 0\.000", output) and not leftovers("docker", example.pid)
