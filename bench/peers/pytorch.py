"""PyTorch under transformers. In f32 it is also the truth that the other sides are held to."""

from typing import Any

import numpy as np
import torch
import transformers
from transformers.pytorch_utils import Conv1D

from peers.job import Decoder, Encoder, Floats, Ids, Job


def version() -> str:
    return f"{torch.__version__} with transformers {transformers.__version__}"


def use_linear_layers(model: Any) -> None:
    """GPT-2's Conv1D is a transposed Linear, with a slow path in bf16 and none in int8."""
    for name, module in list(model.named_modules()):
        if isinstance(module, Conv1D):
            linear = torch.nn.Linear(*module.weight.shape, device="meta")
            linear.weight = torch.nn.Parameter(module.weight.T.contiguous())
            linear.bias = module.bias
            model.set_submodule(name, linear)


def quantize(model: Any) -> Any:
    tools = torch.ao.quantization
    return tools.quantize_dynamic(model, {torch.nn.Linear: tools.per_channel_dynamic_qconfig})


class Model:
    def __init__(self, job: Job) -> None:
        kind = transformers.AutoModel if job.is_encoder else transformers.AutoModelForCausalLM
        config = transformers.AutoConfig.from_pretrained(job.checkpoint)
        if getattr(config, "activation_function", None) == "gelu_new":
            config.activation_function = "gelu_pytorch_tanh"  # The same function, in one kernel.
        dtype = torch.bfloat16 if job.dtype == "bf16" else torch.float32
        self.model = kind.from_pretrained(job.checkpoint, config=config, dtype=dtype).eval()
        if job.dtype != "f32":
            use_linear_layers(self.model)
        if job.dtype == "int8":
            self.model = quantize(self.model)

    def generate(self, prompt: list[int], count: int) -> list[int]:
        # A bare loop, which is faster than transformers' generate().
        ids, cache, written = torch.tensor([prompt]), None, []
        with torch.inference_mode():
            for _ in range(count):
                out = self.model(ids, past_key_values=cache, use_cache=count > 1, logits_to_keep=1)
                ids, cache = out.logits.argmax(-1), out.past_key_values
                written.append(int(ids))
        return written

    def logits(self, ids: list[int]) -> Floats:
        with torch.inference_mode():
            return np.asarray(self.model(torch.tensor([ids]), use_cache=False).logits[0].float())

    def embed(self, texts: Ids) -> Floats:
        with torch.inference_mode():
            vectors = self.model(torch.from_numpy(texts)).last_hidden_state
            return np.asarray(vectors.mean(1, dtype=torch.float32))


def load(job: Job) -> Decoder | Encoder:
    torch.set_num_threads(job.threads)
    return Model(job)
