"""Records transformers' results on real checkpoints, in tests/expected.

Usage: python make_real.py [ORG/NAME...]
"""

import functools
import sys
from pathlib import Path

import torch
import transformers as hf
from expected import Recorder

EXPECTED = Path(__file__).parent.parent / "expected"
OPENING = (
    "The animal didn't cross the street because it was too tired. It lay down on the bank of the "
    "river instead, and watched the boats go by until the sun had set behind the old mill."
)
SENTIMENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
LARGE = ["HuggingFaceTB/SmolLM2-1.7B-Instruct", "ibm-granite/granite-3.1-1b-a400m-instruct"]
MODELS = {
    "openai-community/gpt2": hf.AutoModelForCausalLM,
    "distilbert/distilgpt2": hf.AutoModelForCausalLM,
    "HuggingFaceTB/SmolLM2-135M-Instruct": hf.AutoModelForCausalLM,
    **dict.fromkeys(LARGE, hf.AutoModelForCausalLM),
    "answerdotai/ModernBERT-base": hf.AutoModelForMaskedLM,
    "google-bert/bert-base-uncased": hf.AutoModelForMaskedLM,
    "FacebookAI/roberta-base": hf.AutoModelForMaskedLM,
    "FacebookAI/xlm-roberta-base": hf.AutoModelForMaskedLM,
    SENTIMENT: hf.AutoModelForSequenceClassification,
    "cross-encoder/ms-marco-MiniLM-L6-v2": hf.AutoModelForSequenceClassification,
    "sentence-transformers/all-MiniLM-L6-v2": hf.AutoModel,
    "sentence-transformers/all-mpnet-base-v2": hf.AutoModel,
    "google-t5/t5-small": hf.AutoModelForSeq2SeqLM,
    "google/flan-t5-base": hf.AutoModelForSeq2SeqLM,
    "facebook/bart-large-cnn": hf.AutoModelForSeq2SeqLM,
}


@functools.cache
def long_text():
    """GPT-2 writes it, so it is natural and nobody's property."""
    torch.manual_seed(0)
    tokenizer = hf.AutoTokenizer.from_pretrained("openai-community/gpt2")
    model = hf.AutoModelForCausalLM.from_pretrained("openai-community/gpt2")
    opening = tokenizer(OPENING, return_tensors="pt")
    return tokenizer.decode(
        model.generate(**opening, do_sample=True, min_length=600, max_length=600)[0]
    )


def record(name):
    model = MODELS[name].from_pretrained(name, dtype=torch.float32, attn_implementation="eager")
    tokenizer = hf.AutoTokenizer.from_pretrained(name)
    recorder = Recorder(samples=100 if model.config.model_type == "gpt2" else 40)

    def encode(length, prefix=""):
        return tokenizer(prefix + long_text() * 2, truncation=True, max_length=length)["input_ids"]

    if model.config.is_encoder_decoder:
        for length, target in ((3, 1), (17, 17), (300, 150)):
            recorder.case(model, encode(length), encode(target + 1)[:-1])
        recorder.generation(model, encode(70, "translate English to German: "), 64)
    elif model.can_generate():
        for length in (1, 17, 300 if name in LARGE else 1024):
            recorder.case(model, encode(length))
        recorder.generation(model, encode(17), 64)
    else:
        for length in (3, 17, 512):
            recorder.case(model, encode(length))
    folder = EXPECTED / "large" if name in LARGE else EXPECTED
    recorder.save(folder / f"{name.replace('/', '--')}.safetensors")


if __name__ == "__main__":
    for name in sys.argv[1:] or MODELS:
        record(name)
