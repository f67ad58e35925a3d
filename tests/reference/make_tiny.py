"""Makes the tiny random checkpoints in tests/fixtures, and transformers' results on them.

Usage: python make_tiny.py [NAME...]
Sizes fit no tile, and every bias and gain is random, since zeros and ones hide mistakes.
"""

import shutil
import sys
from pathlib import Path

import torch
import transformers as hf
from expected import Recorder
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

FIXTURES = Path(__file__).parent.parent / "fixtures"
VOCAB = 301
CORPUS = (
    "The animal didn't cross the street because it was too tired. "
    "The bank of the river and the money in the bank. The dog bites the man; the man bites it."
)


def byte_level_tokenizer():
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=VOCAB,
        special_tokens=["<|endoftext|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
    )
    tokenizer.train_from_iterator([CORPUS], trainer)
    return tokenizer


def gpt2(**settings):
    sizes = {"n_embd": 21, "n_head": 3, "n_layer": 2, "n_inner": 37, "n_positions": 700}
    config = hf.GPT2Config(vocab_size=VOCAB, bos_token_id=0, eos_token_id=0, **sizes | settings)
    return hf.GPT2LMHeadModel(config)


def gpt2_odd():
    model = gpt2(
        n_positions=90,
        activation_function="relu",
        scale_attn_by_inverse_layer_idx=True,
        tie_word_embeddings=False,
        layer_norm_epsilon=1e-2,
    )
    model.generation_config.update(repetition_penalty=1.3, no_repeat_ngram_size=2, min_length=40)
    return model


# name: (model, tokenizer, the dtype that is stored, the largest shard)
CHECKPOINTS = {
    "gpt2": (gpt2, byte_level_tokenizer, torch.float32, "1GB"),
    "gpt2-odd": (gpt2_odd, None, torch.float16, "20KB"),
}


def randomise(model):
    for name, parameter in model.named_parameters():
        is_gain = parameter.dim() == 1 and name.endswith("weight")
        spread = 0.3 if parameter.dim() == 1 else 1.5 / min(parameter.shape) ** 0.5
        parameter.data.normal_(1 if is_gain else 0, spread)


def make(name):
    build, tokenizer, dtype, shard = CHECKPOINTS[name]
    folder = FIXTURES / name
    shutil.rmtree(folder, ignore_errors=True)
    torch.manual_seed(0)
    model = build()
    randomise(model)
    model.to(dtype).save_pretrained(folder, max_shard_size=shard)
    if tokenizer:
        tokenizer().save(str(folder / "tokenizer.json"), pretty=False)

    model = type(model).from_pretrained(folder, dtype=torch.float32, attn_implementation="eager")
    recorder = Recorder(samples=120)
    ids = torch.randint(4, VOCAB, (83,)).tolist()
    for length in (1, 17, 83):
        recorder.case(model, ids[:length])
    recorder.generation(model, ids[:9], 64)
    recorder.save(folder / "expected.safetensors")


if __name__ == "__main__":
    for name in sys.argv[1:] or CHECKPOINTS:
        make(name)
