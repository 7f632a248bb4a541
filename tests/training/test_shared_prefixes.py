"""The example's tree of prefixes must give what the plain model gives."""

import copy
import runpy

import pytest

from support.needs import needs
from support.paths import TOP

pytestmark = pytest.mark.xdist_group("trl")  # where torch is loaded already


def test_sharing_prefixes_changes_no_reply_and_no_gradient():
    needs("trl")
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM

    torch.manual_seed(0)
    sizes = {"vocab_size": 20, "hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2}
    config = LlamaConfig(**sizes, num_attention_heads=2, pad_token_id=2, initializer_range=0.5)
    plain = LlamaForCausalLM(config)
    shared = copy.deepcopy(plain)
    tree = runpy.run_path(TOP / "examples/sft_then_grpo/prefixes.py")["SharedPrefixes"](shared)
    ids = torch.tensor([[2, 2, 5, 6, 7], [5, 6, 8, 9, 3], [2, 5, 6, 8, 4]])
    batch = {"input_ids": ids, "attention_mask": (ids != 2).long()}

    def replies(model):
        return model.generate(**batch, max_new_tokens=6, use_cache=model is plain).tolist()

    before = replies(plain)
    assert replies(shared) == before
    expected = (plain(**batch).logits[:, -3:-1] / 0.8).log_softmax(-1).gather(2, ids[:, -2:, None])
    found, _ = tree.score(shared, *batch.values(), 2, 0.8)
    torch.testing.assert_close(found, expected[..., 0], rtol=1e-3, atol=1e-3)
    for model, logprobs in ((plain, expected), (shared, found)):
        logprobs.sum().backward()
        torch.optim.SGD(model.parameters(), lr=0.1).step()
    torch.testing.assert_close(shared.state_dict(), plain.state_dict(), rtol=1e-3, atol=1e-3)
    assert replies(shared) == replies(plain) != before  # and so no stale node was used
