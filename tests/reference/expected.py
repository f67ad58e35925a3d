"""Records what transformers computes, in the files that tests/api/reference_test.cpp reads.

A file holds cases. Each has `CASE/ids`, for an encoder-decoder `CASE/target`, and for each recorded
array `CASE/NAME/at` (flat indices) and `CASE/NAME/values`. NAME is `logprobs`, `logits` (a
classifier's), `vectors` (a bare encoder's) or a hook point. Samples keep the files small.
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

    def stack(self, name, patterns, states, module="attn"):
        for layer, pattern in enumerate(patterns):
            self.sample(f"{name}.{layer}.{module}.hook_pattern", pattern[0], self.samples)
            if states:
                self.sample(f"{name}.{layer}.hook_resid_pre", states[layer][0], self.samples // 4)

    def case(self, model, ids, target=None):
        name = str(len(ids))
        self.ids(f"{name}/ids", ids)
        inputs = {"input_ids": torch.tensor([ids]), "attention_mask": torch.ones(1, len(ids))}
        if target is not None:
            target = [model.config.decoder_start_token_id, *target]
            inputs["decoder_input_ids"] = torch.tensor([target])
            self.ids(f"{name}/target", target)
        with torch.no_grad():
            out = model(**inputs, output_attentions=True, output_hidden_states=True)

        if "logits" not in out:
            self.sample(f"{name}/vectors", out.last_hidden_state[0], self.samples)
        elif out.logits.dim() == 2:
            self.sample(f"{name}/logits", out.logits, 20)
        else:
            self.sample(f"{name}/logprobs", out.logits[0].log_softmax(-1), max(len(ids), 200))
        if target is None:
            self.stack(f"{name}/blocks", out.attentions, out.hidden_states)
        else:
            self.stack(f"{name}/encoder", out.encoder_attentions, out.encoder_hidden_states)
            self.stack(f"{name}/decoder", out.decoder_attentions, out.decoder_hidden_states)
            self.stack(f"{name}/decoder", out.cross_attentions, None, "cross_attn")

    def generation(self, model, prompt, count, beams=1):
        """Decodes as the checkpoint's generation_config.json says, but never samples."""
        ids = torch.tensor([prompt])
        with torch.no_grad():  # Dynamic RoPE remembers the longest text, until it sees a short one.
            if not model.config.is_encoder_decoder:
                model(ids[:, :1])
        out = model.generate(
            ids,
            attention_mask=torch.ones_like(ids),
            max_new_tokens=count,
            do_sample=False,
            num_beams=beams,
        )
        name = f"generate-{len(prompt)}-{beams}"
        self.ids(f"{name}/prompt", prompt)
        self.ids(f"{name}/settings", [count, beams])
        start = 1 if model.config.is_encoder_decoder else len(prompt)
        self.ids(f"{name}/new", out[0, start:].tolist())

    def save(self, path):
        save_file(self.tensors, path)
