"""The stages that need the model: SFT, GRPO and evaluation."""

import subprocess

import torch
from datasets import load_dataset
from prefixes import SharedPrefixes
from serve import Server
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.trainer_utils import get_last_checkpoint
from trl import GRPOConfig, GRPOTrainer, SFTConfig, SFTTrainer

from harness.training import TrlRollouts

TURNS, TOKENS = 2, 32  # replies in an episode, and the most tokens in each
FIRST_GRPO_SEED = 1000  # past those of the demonstrations
SHARED = {
    "use_cpu": True,
    "bf16": False,
    "activation_checkpointing": False,
    "logging_steps": 1,
    "disable_tqdm": True,
    "report_to": "none",
}


def load(name):
    """The model and its tokenizer. Only the upper half of the layers learns, which is cheaper."""
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    layers = model.base_model.layers
    model.requires_grad_(False)
    layers[len(layers) // 2 :].requires_grad_(True)
    # Given a slice, a frozen layer multiplies row by row, and reads all its weights for each.
    model.lm_head.register_forward_pre_hook(lambda _, inputs: inputs[0].contiguous())
    return model, AutoTokenizer.from_pretrained(name)


def sft(start, data, out):
    """One pass over the exported demonstrations."""
    model, tokenizer = load(start)
    SharedPrefixes(model)
    config = SFTConfig(
        output_dir=out,
        max_length=None,
        assistant_only_loss=True,
        num_train_epochs=1,
        per_device_train_batch_size=4,
        learning_rate=2e-4,
        save_strategy="no",
        **SHARED,
    )
    rows = load_dataset("parquet", data_files=str(data), split="train")
    finish(SFTTrainer(model, config, train_dataset=rows, processing_class=tokenizer))


class CpuGRPOTrainer(GRPOTrainer):
    """On a CPU, TRL runs the output layer on every position. This runs it on those that differ."""

    def _get_per_token_logps_and_entropies(self, model, ids, attended, width, **ignored):
        return *model.base_model.forward.score(model, ids, attended, width, self.temperature), None


def grpo(start, out, steps, sandbox):
    """Each step plays 4 fresh instances 8 times each. It resumes from its last checkpoint."""
    model, tokenizer = load(start)
    SharedPrefixes(model)
    rollouts = TrlRollouts("lookup:train", agent_args={"max_iterations": TURNS}, sandbox=sandbox)
    config = GRPOConfig(
        output_dir=out,
        max_steps=steps,
        num_generations=8,
        per_device_train_batch_size=32,
        shuffle_dataset=False,  # so that every two steps play each generator once
        max_completion_length=TOKENS,
        temperature=0.8,
        generation_kwargs={"use_cache": False},
        learning_rate=3e-5,
        lr_scheduler_type="constant",
        save_steps=2,
        save_total_limit=1,
        **SHARED,
    )
    trainer = CpuGRPOTrainer(
        model=model,
        args=config,
        processing_class=tokenizer,
        train_dataset=rollouts.dataset(4 * steps, FIRST_GRPO_SEED),
        rollout_func=rollouts,
        reward_funcs=rollouts.reward,
    )
    finish(trainer, get_last_checkpoint(out) if out.exists() else None)


def finish(trainer, checkpoint=None):
    """Train, and save the model and then its log, which marks the stage as done."""
    trainer.train(resume_from_checkpoint=checkpoint)
    trainer.save_model()
    trainer.save_state()


def evaluate(name, commands, port):
    """Serve the model while each of these `harness eval` commands runs."""
    with Server(*load(name), TOKENS, port) as server:
        for command in commands:
            more = ["--api-base", server.address, "--agent-arg", f"max_iterations={TURNS}"]
            process = subprocess.Popen([*command, *more])
            try:
                server.answer_until(lambda process=process: process.poll() is not None)
            finally:
                process.terminate()
            if process.wait():
                raise SystemExit("An evaluation failed. The same command resumes it.")
        server.shutdown()
