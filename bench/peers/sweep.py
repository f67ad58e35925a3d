"""The peers' side of the 144-head sweep. Arguments: THREADS CLEAN CORRUPT

Each request is answered with its seconds and its 144 metrics. `hooks` patches a given number of
heads in each batch through PyTorch's hooks, and `lens` uses TransformerLens.
"""

import functools
import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch
import transformers

from peers.protocol import seconds, serve

LAYERS = HEADS = 12


def timed(sweep: Callable[..., Any], *arguments: object) -> tuple[float, list[float]]:
    results = []
    taken = seconds(lambda: results.append(sweep(*arguments)))
    return taken, results[0].flatten().tolist()


def main(threads: int, prompts: list[str]) -> None:
    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    tokenizer = transformers.AutoTokenizer.from_pretrained("openai-community/gpt2")
    model = transformers.AutoModelForCausalLM.from_pretrained("openai-community/gpt2").eval()
    clean, corrupt = (torch.tensor([[50256, *tokenizer.encode(text)]]) for text in prompts)
    answer, foil = tokenizer.encode(" Mary John")
    direction = model.lm_head.weight[answer] - model.lm_head.weight[foil]
    projections = [block.attn.c_proj for block in model.transformer.h]

    def run(ids: Any, hook: Any) -> Any:
        handles = [
            module.register_forward_pre_hook(functools.partial(hook, layer))
            for layer, module in enumerate(projections)
        ]
        vectors = model.transformer(ids, use_cache=False).last_hidden_state[:, -1]
        for handle in handles:
            handle.remove()
        return vectors

    def hooks(batch: int, metric: str = "logit-diff") -> Any:
        kept: dict[int, Any] = {}
        truth = run(
            clean,
            lambda layer, _, args: kept.__setitem__(layer, args[0][0].unflatten(1, (HEADS, -1))),
        )

        def patch(first: int, layer: int, _: Any, args: Any) -> None:
            if first <= layer * HEADS < first + batch:
                heads = torch.arange(HEADS)
                z = args[0].unflatten(2, (HEADS, -1))
                z[layer * HEADS - first + heads, :, heads] = kept[layer].transpose(0, 1)

        patches = [functools.partial(patch, first) for first in range(0, LAYERS * HEADS, batch)]
        vectors = torch.cat([run(corrupt.expand(batch, -1), each) for each in patches])
        if metric != "kl":
            return vectors @ direction
        logprobs = model.lm_head(torch.cat([truth, vectors])).log_softmax(-1)
        return (logprobs[0] - logprobs[1:]) @ logprobs[0].exp()

    @functools.cache
    def lens_model() -> Any:
        from transformer_lens import TransformerBridge

        return TransformerBridge.boot_transformers("openai-community/gpt2")

    def lens() -> Any:
        from transformer_lens import patching

        cache = lens_model().run_with_cache(clean)[1]
        return patching.get_act_patch_attn_head_out_all_pos(
            lens_model(), corrupt, cache, lambda x: x[0, -1, answer] - x[0, -1, foil]
        )

    serve(
        SimpleNamespace(
            hooks=functools.partial(timed, hooks),
            load_lens=lambda: bool(lens_model()),
            lens=functools.partial(timed, lens),
        )
    )


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
