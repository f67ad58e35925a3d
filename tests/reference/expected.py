"""Records what transformers computes, in the files that tests/api/reference_test.cpp reads.

A file holds cases. Each has `CASE/ids`, and for each recorded array `CASE/NAME/at` (flat
indices) and `CASE/NAME/values`. NAME is `logprobs` or a hook point. Samples keep the files small.
"""

import torch
from safetensors.torch import save_file


class Recorder:
    def __init__(self, samples):
        self.tensors = {}
        self.samples = samples
        self.random = torch.Generator().manual_seed(0)

    def ids(self, name, ids):
        self.tensors[name] = torch.tensor(ids, dtype=torch.int32)

    def sample(self, name, array, count):
        """Keeps `count` random elements, and the largest of `count` random rows."""
        rows = array.reshape(-1, array.shape[-1])
        chosen = torch.randperm(len(rows), generator=self.random)[:count]
        largest = chosen * rows.shape[1] + rows[chosen].argmax(-1)
        anywhere = torch.randint(array.numel(), (count,), generator=self.random)
        at = torch.cat([largest, anywhere]).unique()
        self.tensors[f"{name}/at"] = at.to(torch.int32)
        self.tensors[f"{name}/values"] = array.flatten()[at].float()

    def case(self, model, ids):
        name = str(len(ids))
        with torch.no_grad():
            out = model(torch.tensor([ids]), output_attentions=True, output_hidden_states=True)
        self.ids(f"{name}/ids", ids)
        self.sample(f"{name}/logprobs", out.logits[0].log_softmax(-1), max(len(ids), 200))
        for layer, pattern in enumerate(out.attentions):
            block = f"{name}/blocks.{layer}"
            self.sample(f"{block}.attn.hook_pattern", pattern[0], self.samples)
            self.sample(f"{block}.hook_resid_pre", out.hidden_states[layer][0], self.samples // 4)

    def generation(self, model, prompt, count):
        """Decodes as the checkpoint's generation_config.json says, but never samples."""
        out = model.generate(torch.tensor([prompt]), max_new_tokens=count, do_sample=False)
        self.ids("generate/prompt", prompt)
        self.ids("generate/limit", [count])
        self.ids("generate/new", out[0, len(prompt) :].tolist())

    def save(self, path):
        save_file(self.tensors, path)
