"""Trains a small autoencoder on GPT-2 with SAELens, and records it in SAELens's model wrapper.

Usage: python train_sae.py TEXT_FILE FOLDER (needs sae-lens)
Then:  CLEARHEAD_TRAINED_SAE=FOLDER pytest -s tests/python/compare_trained_sae.py

It is trained on centred vectors, as the best-known ones for GPT-2 were. If FOLDER already holds it,
it is only recorded again. It is too large to commit.
"""

import argparse
import warnings
from pathlib import Path

import torch
from sae_lens import SAE, TopKTrainingSAE, TopKTrainingSAEConfig
from sae_lens.analysis.sae_transformer_bridge import SAETransformerBridge
from sae_lens.config import SAETrainerConfig
from sae_lens.saes.sae import SAEMetadata
from sae_lens.training.sae_trainer import SAETrainer
from safetensors.torch import save_file

MODEL, LAYER = "openai-community/gpt2", 6
HOOK, EARLIER = f"blocks.{LAYER}.hook_resid_pre", "blocks.2.hook_resid_pre"
PROCESSING = {"center_writing_weights": True}
CONTEXT, TEXTS = 64, 400
FEATURES, K, BATCH, STEPS = 2048, 32, 256, 600
# tests/python/compare_trained_sae.py asks the same questions.
BOS, ANSWER, FOIL = 50256, 262, 257


def cut(model, path):
    """Parts from all over the text, each after a BOS. The last are kept from training."""
    ids = torch.tensor(model.tokenizer.encode(path.read_text(), add_special_tokens=False))
    parts = ids[: len(ids) // (CONTEXT - 1) * (CONTEXT - 1)].view(-1, CONTEXT - 1)
    parts = torch.nn.functional.pad(parts[torch.randperm(len(parts))], (1, 0), value=BOS)
    return parts[:TEXTS], parts[-4:]


def train(model, parts, folder):
    with torch.no_grad():
        vectors = torch.cat([model(batch, stop_at_layer=LAYER)[:, 1:] for batch in parts.split(8)])
    vectors = vectors.flatten(0, 1)
    said = SAEMetadata(
        model_name="gpt2-small",
        hook_name=HOOK,
        context_size=CONTEXT,
        prepend_bos=True,
        model_from_pretrained_kwargs=PROCESSING,
    )
    sae = TopKTrainingSAE(TopKTrainingSAEConfig(d_in=768, d_sae=FEATURES, k=K, metadata=said))
    sae.b_dec.data = vectors.mean(0)
    config = SAETrainerConfig(
        total_training_samples=BATCH * STEPS,
        train_batch_size_samples=BATCH,
        lr=1e-3,
        lr_end=1e-4,
    )
    batches = iter(lambda: vectors[torch.randint(len(vectors), (BATCH,))].clone(), None)
    SAETrainer(config, sae, batches).fit().save_inference_model(folder)


def reference(model, sae, ids, error_term):
    kept = {}

    def keeping(key):
        def keep(x, hook):
            kept[key] = x if x.requires_grad else x.detach().requires_grad_()
            return kept[key]

        return keep

    hooks = [(EARLIER, keeping("earlier")), (model.get_sae_hook_name(sae), keeping("features"))]
    logits = model.run_with_hooks_with_saes(
        ids[None], saes=[sae], use_error_term=error_term, fwd_hooks=hooks
    )[0]
    lead = logits[-1, ANSWER] - logits[-1, FOIL]
    earlier, features = torch.autograd.grad(lead, [kept["earlier"], kept["features"]])
    return {
        "features": kept["features"][0],
        "logits": logits,
        "features/gradient": features[0],
        # A raw vector's mean is never read, so the gradient has no part along it.
        "earlier/gradient": earlier[0] - earlier[0].mean(-1, keepdim=True),
    }


@torch.no_grad()
def quality(model, sae, ids):
    """The explained variance, the loss, and the loss with all but the BOS reconstructed."""
    x = model(ids[None], stop_at_layer=LAYER)[0, 1:]
    explained = 1 - (x - sae(x)).square().sum() / (x - x.mean(0)).square().sum()
    options = {"saes": [sae], "exclude_special_tokens": [BOS], "return_type": "loss"}
    losses = model(ids[None], return_type="loss"), model.run_with_saes(ids[None], **options)
    return torch.stack([explained, *losses])


def record(model, parts, folder):
    sae = SAE.load_from_disk(folder)
    tensors = {"ids": parts, "quality": torch.stack([quality(model, sae, ids) for ids in parts])}
    for variant, error_term in {"plain": False, "error": True}.items():
        found = reference(model, sae, parts[0], error_term)
        tensors |= {f"{variant}/{name}": x.detach().contiguous() for name, x in found.items()}
    save_file(tensors, folder / "recorded.safetensors")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path)
    parser.add_argument("folder", type=Path)
    given = parser.parse_args()
    warnings.filterwarnings("ignore", "(?s).*model_from_pretrained_kwargs")
    torch.set_num_threads(1)
    torch.manual_seed(0)
    model = SAETransformerBridge.boot_transformers(MODEL, device="cpu", **PROCESSING)
    training, held_out = cut(model, given.text)
    if not (given.folder / "cfg.json").exists():
        train(model, training, given.folder)
    record(model, held_out, given.folder)


if __name__ == "__main__":
    main()
