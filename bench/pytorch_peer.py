"""PyTorch's side of the benchmark. Usage: pytorch_peer.py MODEL THREADS [first-token]

It loads the model once. Each line of input, such as `prompt 512`, is answered with its seconds.
"""

import sys
import time

import torch
import transformers


def main(name: str, threads: int, first_token: bool) -> None:
    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    classes = transformers.AutoConfig.from_pretrained(name).architectures
    writes = classes[0].endswith(("LMHeadModel", "CausalLM"))
    kind = transformers.AutoModelForCausalLM if writes else transformers.AutoModel
    model = kind.from_pretrained(name, dtype=torch.float32).eval()
    if first_token:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        logits = model(**tokenizer("Hello, my name is", return_tensors="pt")).logits
        print(tokenizer.decode(logits[0, -1].argmax()), flush=True)
        return

    def prompt(tokens: int) -> None:
        model(torch.randint(1000, (1, tokens)), logits_to_keep=1, use_cache=False)

    def decode(tokens: int) -> None:
        # A bare loop, which is faster than generate().
        token, cache = torch.tensor([[1]]), None
        for _ in range(tokens):
            out = model(token, past_key_values=cache, use_cache=True)
            token, cache = out.logits[:, -1:].argmax(-1), out.past_key_values

    def embed(tokens: int) -> None:
        # The texts are of equal length, so PyTorch pays for neither padding nor a mask.
        vectors = model(torch.randint(1000, (32, tokens))).last_hidden_state
        torch.nn.functional.normalize(vectors.mean(1))

    with torch.inference_mode():
        for line in sys.stdin:
            work, tokens = line.split()
            start = time.perf_counter()
            {"prompt": prompt, "decode": decode, "embed": embed}[work](int(tokens))
            print(time.perf_counter() - start, flush=True)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), len(sys.argv) > 3)
