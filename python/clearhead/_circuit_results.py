"""The results about circuits and features. Users find them in `results`."""

from dataclasses import dataclass, field
from typing import Literal

from clearhead._arrays import Floats
from clearhead.page import Shown

__all__ = [
    "Circuit",
    "CircuitSize",
    "Edge",
    "Edges",
    "TopExample",
    "Feature",
    "Features",
    "IndexExamples",
    "SaeConfig",
    "TopExamples",
]


@dataclass(frozen=True)
class Edge:
    source: str  # "input", "a9.h6" or "m8".
    target: str  # "a9.h6.q", ".k" or ".v", "m8" or "logits".
    score: float  # An estimate of the metric's change if it alone carried its corrupt value.
    error: float  # Its standard error over the prompts; NaN for one.


class Edges(list[Edge], Shown):
    """A list of all edges, largest first."""


@dataclass(frozen=True)
class CircuitSize:
    top: int  # How many of the largest edges were taken,
    edges: int  # and how many of those lie on a path from the input to the logits.
    nodes: int
    kept: float
    faithfulness: float
    error: float


@dataclass(frozen=True, eq=False)
class Circuit(Shown):
    """Its metrics are means over the prompts."""

    clean: float
    corrupt: float
    kept: float  # On the clean prompts, with every other edge really ablated.
    faithfulness: float  # (kept - corrupt) / (clean - corrupt)
    error: float  # Its standard error; NaN for one prompt.
    ablation: str  # What the other edges carried: "corrupt", their values on that prompt.
    method: Literal["eap", "eap-ig"] | None  # None if the edges were given.
    top: int
    all_edges: int
    cases: int
    nodes: list[str]
    edges: list[Edge] = field(repr=False)  # Largest first.
    curve: list[CircuitSize] = field(repr=False)  # Smallest first.
    curve_edges: list[Edge] = field(repr=False)  # Each circuit of the curve is a start of these.
    tokens: list[str] = field(repr=False)  # The first clean prompt's,
    patterns: dict[str, Floats] = field(repr=False)  # and its [query, key] weights in each head.


@dataclass(frozen=True)
class SaeConfig:
    name: str
    architecture: str
    model: str  # That it was trained on. Empty if its files do not say.
    hook: str  # What it reads,
    output_hook: str  # and what it replaces. They differ for a transcoder.
    width: int
    features: int
    centre: bool  # Whether it was trained on vectors without their means.
    bos: bool  # Whether it was trained on texts that start with the BOS token.
    context: int  # The length of those texts. 0 if its files do not say.


@dataclass(frozen=True)
class Feature:
    index: int
    value: float


@dataclass(frozen=True)
class Features(Shown):
    """The figures leave out the first token, whose vector in a decoder is unlike all others."""

    hook: str
    ids: list[int] = field(repr=False)
    tokens: list[str]
    top: list[list[Feature]] = field(repr=False)  # For each token, its largest active features.
    active: float  # How many a token has, on average (L0).
    explained_variance: float
    loss: float | None  # A decoder's, on the text as it is,
    spliced_loss: float | None  # and with the reconstruction spliced in.
    dropped: int


@dataclass(frozen=True)
class TopExample:
    text: int  # Counted from 0.
    position: int  # Of the peak, among that text's tokens.
    value: float
    tokens: list[str]  # Those around the peak.
    values: list[float] = field(repr=False)
    peak: int  # Among `tokens`.


@dataclass(frozen=True)
class IndexExamples:
    index: int
    frequency: float  # The share of all tokens at which it is above 0.
    examples: list[TopExample]  # Strongest first.


@dataclass(frozen=True)
class TopExamples(Shown):
    hook: str
    texts: int
    tokens: int
    indices: list[IndexExamples]
