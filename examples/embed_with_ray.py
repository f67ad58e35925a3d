"""Embeds a corpus, one text a line, with Ray Data.

Usage: embed_with_ray.py TEXTS OUT [MODEL]
It joins the cluster in RAY_ADDRESS, or else starts one here. OUT gets Parquet files of `text` and
`vector`, in no fixed order.
"""

import sys
from typing import Any

import ray

import clearhead


class Embed:
    def __init__(self, model: clearhead.Model) -> None:
        self.model = model

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        return batch | {"vector": self.model.embed(list(batch["text"]), progress=False)}


def main(texts: str, out: str, name: str = "sentence-transformers/all-MiniLM-L6-v2") -> None:
    # The model travels as its name and options, and each worker loads it once, for its one core.
    model = clearhead.load(name, threads=1)
    ray.init(ignore_reinit_error=True)
    workers = max(int(ray.cluster_resources()["CPU"]) - 1, 1)  # One core reads and writes.
    ray.data.read_text(texts, drop_empty_lines=False).map_batches(
        Embed,
        fn_constructor_args=[model],
        compute=ray.data.ActorPoolStrategy(size=workers),
        batch_size=256,
        num_cpus=1,
    ).write_parquet(out)


if __name__ == "__main__":
    main(*sys.argv[1:])
