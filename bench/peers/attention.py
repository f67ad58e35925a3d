"""PyTorch's causal attention. Argument: THREADS"""

import sys
from functools import partial

import torch

from peers.protocol import seconds, serve


class Server:
    def time(self, dtype: str, shape: list[int]) -> float:
        kind = torch.bfloat16 if dtype == "bf16" else torch.float32
        q, k, v = torch.randn(3, 1, *shape).to(kind)
        attend = partial(torch.nn.functional.scaled_dot_product_attention, is_causal=True)
        with torch.inference_mode():
            attend(q[:, :2], k[:, :2], v[:, :2])  # A couple of heads wake the threads up.
            return seconds(lambda: attend(q, k, v))


if __name__ == "__main__":
    torch.set_num_threads(int(sys.argv[1]))
    serve(Server())
