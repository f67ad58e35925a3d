"""Records transformers' results on real checkpoints, in tests/expected.

Usage: python make_real.py [ORG/NAME...]
"""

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
DECODERS = ["openai-community/gpt2", "distilbert/distilgpt2"]


def record_decoder(name, recorder):
    model = hf.AutoModelForCausalLM.from_pretrained(
        name, dtype=torch.float32, attn_implementation="eager"
    )
    opening = hf.AutoTokenizer.from_pretrained(name)(OPENING)["input_ids"]
    # The model writes the long text itself, so it is natural and nobody's property.
    torch.manual_seed(0)
    ids = model.generate(torch.tensor([opening]), do_sample=True, min_length=1024, max_length=1024)
    for length in (1, 17, 1024):
        recorder.case(model, ids[0, :length].tolist())
    recorder.generation(model, opening[:17], 64)


if __name__ == "__main__":
    for name in sys.argv[1:] or DECODERS:
        recorder = Recorder(samples=100)
        record_decoder(name, recorder)
        recorder.save(EXPECTED / f"{name.replace('/', '--')}.safetensors")
