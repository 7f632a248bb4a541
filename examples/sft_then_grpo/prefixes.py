"""Compute each distinct prefix of a batch once. It changes the cost, and not the results.

Episodes share their system prompt, a group shares its question, and each turn repeats the one
before. So the rows are merged into a tree, in which a token attends to its ancestors alone.
"""

import torch
from transformers import DynamicCache
from transformers.modeling_outputs import BaseModelOutputWithPast


class SharedPrefixes:
    """Stands in for the `forward` of a Llama model's decoder. Generate with `use_cache=False`.

    Without gradients the tree is kept from call to call, and serves as the cache. A pass with
    gradients drops it, because the weights are about to change.
    """

    def __init__(self, model):
        self.decode, self.config = model.base_model.forward, model.config
        model.base_model.forward = self
        self.forget()

    def forget(self):
        """Drop the tree."""
        self.nodes = {}  # (the parent's number, a token) -> the node's number
        self.sees = torch.zeros(0, 0, dtype=torch.bool)
        self.states = torch.zeros(0, self.config.hidden_size)
        self.cache = DynamicCache(config=self.config)

    def __call__(self, input_ids, attention_mask=None, **ignored):
        states, places = self._merge(input_ids, attention_mask)
        return BaseModelOutputWithPast(last_hidden_state=states[places])

    def score(self, model, ids, attended, width, temperature):
        """The logprobs of the last `width` columns, and the entropies of their distributions."""
        states, places = self._merge(ids, attended)
        before, back = places[:, -width - 1 : -1].unique(return_inverse=True)
        logprobs = model.lm_head(states[before] / temperature).log_softmax(-1)
        with torch.no_grad():
            entropies = -(logprobs.exp() * logprobs).sum(-1)
        return logprobs[back, ids[:, -width:]], entropies[back]

    def _merge(self, ids, attended):
        """Each node's hidden state, and the node of each token."""
        if training := torch.is_grad_enabled():
            self.forget()
        attended = torch.ones_like(ids) if attended is None else attended
        known = len(self.nodes)
        places = [self._path(*row) for row in zip(ids.tolist(), attended.tolist(), strict=True)]
        if len(self.nodes) > known:
            self._compute(list(self.nodes)[known:], known)
        states = self.states
        if training:
            self.forget()
        return states, torch.tensor(places)

    def _path(self, tokens, attended):
        node, path, last = -1, [], None
        for token, real in zip(tokens, attended, strict=True):
            # `generate` goes on padding the rows that have ended, and ignores their results.
            if real and not token == last == self.config.pad_token_id:
                node, last = self.nodes.setdefault((node, token), len(self.nodes)), token
            path.append(max(node, 0))
        return path

    def _compute(self, new, known):
        self.sees = torch.nn.functional.pad(self.sees, (0, len(new), 0, len(new)))
        for node, (parent, _) in enumerate(new, known):
            if parent >= 0:
                self.sees[node] = self.sees[parent]
            self.sees[node, node] = True
        sees = self.sees[known:]
        output = self.decode(
            input_ids=torch.tensor([[token for _, token in new]]),
            attention_mask=torch.where(sees, 0.0, -torch.inf)[None, None],
            position_ids=sees.sum(1)[None] - 1,
            cache=self.cache,
            use_cache=True,
        )
        self.states = torch.cat([self.states, output.last_hidden_state[0]])
