"""TRL's real SFTTrainer, on the files of `harness export` as they are."""

import json
from pathlib import Path

import pytest
from test_trl import tiny  # noqa: F401 (a fixture)

import harness
from support.helpers import cli

pytestmark = pytest.mark.xdist_group("trl")


@pytest.fixture(scope="module")
def oracle(tmp_path_factory):
    """Its tasks have different tools, and its tools different arguments."""
    tasks = ["samplemath-single-1", "shell-1-copy_file-train"]
    out = tmp_path_factory.mktemp("oracle")
    harness.evaluate(tasks, "oracle", sandbox="embedded", out=out)
    return out


@pytest.mark.parametrize(
    ("kind", "flags"), [("json", []), ("parquet", []), ("parquet", ["--prompt-completion"])]
)
def test_it_learns_the_oracles_calls(tiny, oracle, tmp_path, monkeypatch, kind, flags):  # noqa: F811
    import datasets
    import transformers
    import trl

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)  # or it reports each use
    file = tmp_path / f"sft.{kind}"
    assert cli("export", oracle, "--format", "sft", "--out", file, *flags).code == 0
    data = datasets.load_dataset(kind, data_files=str(file), split="train", cache_dir=tmp_path)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny)
    templates = Path(trl.__file__).with_name("chat_templates")
    tokenizer.chat_template = (templates / "qwen2_5.jinja").read_text()
    config = trl.SFTConfig(
        output_dir=tmp_path,
        max_steps=1,
        max_length=None,
        assistant_only_loss=True,
        per_device_train_batch_size=1,
        use_cpu=True,
        bf16=False,
        logging_steps=1,
        save_strategy="no",
        report_to="none",
    )
    trainer = trl.SFTTrainer(str(tiny), config, train_dataset=data, processing_class=tokenizer)
    episodes = list(harness.load_run(oracle))
    for row, episode in zip(trainer.train_dataset, episodes, strict=True):
        shown = tokenizer.decode(row["input_ids"])
        learnt = tokenizer.decode([label for label in row["labels"] if label != -100])
        made = [one.partition("</tool_call>")[0] for one in learnt.split("<tool_call>")[1:]]
        assert [json.loads(one) for one in made] == [
            {"name": step.action["tool"], "arguments": step.action["args"]}
            for step in episode.steps
        ]
        listed = shown.split("<tools>\n")[1].partition("\n</tools>")[0]
        assert [json.loads(one) for one in listed.split("\n")] == episode.tools
        assert episode.prompt in shown and episode.prompt not in learnt
    trainer.train()
    assert trainer.state.log_history[0]["grad_norm"] > 0 and len(episodes) == 2
