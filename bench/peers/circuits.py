"""The peers' side of EAP-IG and of a circuit's check, on greater-than. Arguments: THREADS

Both peers run whole batches of pairs, take no weight's gradient, compute logits only at the last
position, and multiply out the scores once, after summing the steps' gradients. The check mixes only
the circuit's own sources. Their models are in circuit_models.py.
"""

import itertools
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch

from peers.circuit_models import LAYERS, WIDTH, Lens, Plain
from peers.protocol import seconds, serve

STEPS = 5
HEADS = [[f"a{layer}.h{head}" for head in range(12)] for layer in range(LAYERS)]
SOURCES = ["input", *(name for layer in range(LAYERS) for name in [*HEADS[layer], f"m{layer}"])]
TARGETS = [
    name
    for layer in range(LAYERS)
    for name in [*(f"{head}.{letter}" for letter in "qkv" for head in HEADS[layer]), f"m{layer}"]
] + ["logits"]


def sources_before(target: int) -> int:
    layer, place = divmod(target, 37)
    return 13 * layer + (13 if place == 36 else 1)


@dataclass
class Batch:
    clean: Any  # [pair, position], after any shared prefix.
    corrupt: Any
    years: Any  # The ids of 00 to 99.
    signs: Any  # [pair, year]
    past: Any

    def metric(self, logits: Any) -> Any:
        """Summed over the pairs."""
        return (logits.softmax(-1)[:, self.years] * self.signs).sum()


def add_scores(model: Plain | Lens, batch: Batch, scores: Any) -> None:
    changes = torch.empty(len(SOURCES), *batch.clean.shape, WIDTH)

    def subtract(first: int, outputs: Any) -> None:
        changes[first : first + len(outputs)] -= outputs

    def keep(first: int, outputs: Any) -> None:
        changes[first : first + len(outputs)] = outputs

    model.run(batch.corrupt, batch.past, writes=keep)
    start = changes[0].clone()
    model.run(batch.clean, batch.past, writes=subtract)
    sums: dict[int, Any] = {}

    def watch(first: int, count: int, stream: Any) -> Any:
        def add(gradient: Any) -> None:
            sums[first] = sums[first].add_(gradient) if first in sums else gradient.clone()

        own = stream.expand(count, -1, -1, -1)
        own.register_hook(add)
        return own

    with torch.enable_grad():
        for step in range(STEPS):
            point = (start - step / STEPS * changes[0]).requires_grad_()
            batch.metric(model.run(batch.clean, batch.past, edits=watch, start=point)).backward()
    for first, total in sums.items():
        count = sources_before(first)
        product = total.flatten(1) @ changes[:count].flatten(1).T
        scores[first : first + len(total), :count] += product / STEPS


def check(model: Plain | Lens, batch: Batch, inside: Any) -> Any:
    """The clean, corrupt and kept metrics. `inside` is [target, source], and 1 for an edge."""
    live = inside.any(0).nonzero()[:, 0].tolist()
    changes = torch.empty(len(live), *batch.clean.shape, WIDTH)
    streams: dict[int, Any] = {}

    def rows_of(first: int, outputs: Any) -> Iterator[tuple[Any, Any]]:
        for row, source in enumerate(live):
            if first <= source < first + len(outputs):
                yield changes[row], outputs[source - first]

    def keep(first: int, outputs: Any) -> None:
        for row, output in rows_of(first, outputs):
            torch.neg(output, out=row)

    def add(first: int, outputs: Any) -> None:
        for row, output in rows_of(first, outputs):
            row.add_(output)

    def read(first: int, stream: Any) -> None:
        streams[sources_before(first)] = stream

    def rewire(first: int, count: int, _: Any) -> Any:
        earlier = [source for source in live if source < sources_before(first)]
        weights, stream = inside[first : first + count, earlier], streams[sources_before(first)]
        if not weights.any():
            return stream[None]
        return stream + torch.tensordot(weights, changes[: len(earlier)], 1)

    runs = [
        model.run(batch.clean, batch.past),
        model.run(batch.corrupt, batch.past, reads=read, writes=keep),
        model.run(batch.clean, batch.past, edits=rewire, writes=add),
    ]
    return torch.stack([batch.metric(logits) for logits in runs])


class Server:
    """`scores` and `check` answer with their seconds and their results."""

    def load(self, kind: str, years: list[int], pairs: list[Any]) -> None:
        """A pair is the clean ids, the corrupt ones, and the year."""
        self.model = Lens() if kind == "lens" else Plain()
        self.years, self.pairs = torch.tensor(years), sorted(pairs, key=lambda pair: len(pair[0]))
        add_scores(self.model, next(self.batches(2, False)), self.table())  # A warm-up.

    def table(self) -> Any:
        return torch.zeros(len(TARGETS), len(SOURCES))

    def batches(self, size: int, share: bool) -> Iterator[Batch]:
        for _, group in itertools.groupby(self.pairs, lambda pair: len(pair[0])):
            while chosen := list(itertools.islice(group, size)):
                clean, corrupt, year = map(torch.tensor, zip(*chosen, strict=True))
                signs = torch.where(torch.arange(100) > year[:, None], 1.0, -1.0)
                start, past = 0, None
                if share and isinstance(self.model, Plain):
                    start = int((clean != corrupt).any(0).nonzero()[0])
                    past = self.model.prefix(clean[:, :start])
                yield Batch(clean[:, start:], corrupt[:, start:], self.years, signs, past)

    def scores(self, size: int, share: bool, edges: list[list[str]]) -> Any:
        table = self.table()

        def work() -> None:
            for batch in self.batches(size, share):
                add_scores(self.model, batch, table)

        return seconds(work), (table[self.places(edges)] / len(self.pairs)).tolist()

    def check(self, size: int, share: bool, edges: list[list[str]]) -> Any:
        inside, sums = self.table(), torch.zeros(3)
        inside[self.places(edges)] = 1

        def work() -> None:
            for batch in self.batches(size, share):
                sums.add_(check(self.model, batch, inside))

        return seconds(work), (sums / len(self.pairs)).tolist()

    def places(self, edges: list[list[str]]) -> tuple[list[int], list[int]]:
        return [TARGETS.index(t) for _, t in edges], [SOURCES.index(s) for s, _ in edges]


if __name__ == "__main__":
    torch.set_num_threads(int(sys.argv[1]))
    torch.set_grad_enabled(False)
    serve(Server())
