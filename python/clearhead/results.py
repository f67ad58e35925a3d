"""What the model's methods return. Arrays are float32, and have no batch axis."""

import difflib
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Literal

import numpy as np

from clearhead import _core
from clearhead._arrays import Floats
from clearhead._circuit_results import *  # noqa: F403
from clearhead.errors import NotKeptError
from clearhead.page import Page, Shown


@dataclass(frozen=True)
class Origin:
    model: str
    revision: str  # The commit on the Hub; empty for a local folder.
    folder: str
    base: str = ""  # If `model` is an adapter, the model under it.


@dataclass(frozen=True)
class Config:
    """An encoder-decoder's layers, heads and MLP width are its decoder's."""

    family: str
    kind: Literal["decoder", "encoder", "encoder-decoder"]
    output: Literal[
        "next-token", "masked-token", "labels", "token-labels", "answer-span", "vectors"
    ]
    layers: int
    heads: int
    kv_heads: int
    head_dim: int
    width: int
    mlp_width: int
    vocab: int
    context: int
    parameters: int
    encoder_layers: int
    encoder_heads: int
    labels: list[str]
    experts: int = 0
    experts_per_token: int = 0
    expert_width: int = 0
    dtype: str = "f32"  # That it is loaded at, or would be,
    bytes: int = 0  # and about what its weights then take.


@dataclass(frozen=True)
class Info:
    origin: Origin
    config: Config


@dataclass(frozen=True)
class CachedModel:
    model: str
    bytes: int
    revisions: list[str]  # The commits that it has files of.
    folder: str


@dataclass(frozen=True)
class Runtime:
    dtype: str
    kernels: str
    threads: int


@dataclass(frozen=True)
class Token:
    id: int
    text: str  # As people read it: " bank".
    piece: str  # As the vocabulary spells it: "Ġbank".
    begin: int  # In characters of the text. Both are 0 for a token that was put in.
    end: int


@dataclass(frozen=True)
class Where:
    """What lies along the axes of an array that was kept in part. Empty means all."""

    heads: list[int]
    positions: list[int]
    indices: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class HookInfo:
    """What a callback is looking at."""

    name: str
    layer: int  # -1 outside the blocks.
    heads: list[int]
    positions: list[int]


class _Keeper:
    kept: dict[str, Floats]

    def __getitem__(self, hook: str) -> Floats:
        if hook in self.kept:
            return self.kept[hook]
        near = difflib.get_close_matches(str(hook), self.kept, 1, 0)
        advice = (
            f'the nearest is "{near[0]}"'
            if near
            else "name it in `keep`; what `save` wrote is read with load_runs"
        )
        raise NotKeptError(f'this run did not keep "{hook}"; {advice}')

    def __contains__(self, hook: object) -> bool:
        return hook in self.kept

    def __iter__(self) -> Iterator[str]:
        return iter(self.kept)


@dataclass(frozen=True, eq=False)
class Run(_Keeper):
    """`run[name]` is a kept hook point. An encoder-decoder's ids are its decoder's."""

    ids: list[int]
    tokens: list[str]
    logits: Floats | None = field(repr=False)  # [position, vocab]; a classifier's are [1, label].
    kept: dict[str, Floats] = field(repr=False)
    dropped: int  # Tokens that `truncate` cut; for a text of over 2 MB, an estimate.
    source_ids: list[int]
    source_tokens: list[str]
    parts: dict[str, Where]
    origin: Origin
    dtype: str

    def show(self, *, height: int = 760, max_mb: float = 25) -> Page:
        """Draws the run in a notebook, and returns the page.

        It has all the viewer's views if the run can be repeated: it had no edits, and its model is
        still loaded. Otherwise it has the attention patterns that the run kept.
        """
        repeat = _repeatable.get(self)
        source = repeat(self, max_mb) if repeat else None
        return Page(
            source or self._draw_kept(max_mb), height, model_folder=self.origin.folder
        )._show_in_notebook()

    def _patterns(self) -> dict[str, Where]:
        names = [name for name in self.kept if name.endswith("hook_pattern")]
        return {name: self.parts.get(name, Where([], [])) for name in names}

    def _draw_kept(self, max_mb: float) -> str:
        patterns = self._patterns()
        hooks = [SimpleNamespace(name=name, **vars(where)) for name, where in patterns.items()]
        arrays = [self.kept[name] for name in patterns]
        return _core.show_run(self, hooks, arrays, max_mb)


# Kept beside the runs and not in them, so that a run pickles and compares as plain data.
_repeatable: weakref.WeakKeyDictionary[Run, Callable[[Run, float], str | None]] = (
    weakref.WeakKeyDictionary()
)


@dataclass(frozen=True, eq=False)
class Generation(_Keeper, Shown):
    """What is kept covers the prompt and every new token but the last, which is never read."""

    text: str
    ids: list[int]  # New tokens only.
    logprobs: list[float]
    finish_reason: Literal["stop", "length"]
    seed: int | None
    prompt_tokens: int
    dropped: int
    cached_tokens: int
    kept: dict[str, Floats] = field(repr=False)
    tokens: list[str] = field(default_factory=list, repr=False)  # The texts of `ids`.
    drafted: int = field(default=0, repr=False)  # Tokens that speculative decoding guessed,
    accepted: int = field(default=0, repr=False)  # and how many of them were right.


@dataclass(frozen=True)
class HeadLink:
    layer: int
    head: int
    weight: float
    query: int
    key: int


@dataclass(frozen=True, eq=False)
class Focus:
    """Where one occurrence of the chosen word looks, or else the whole text."""

    positions: list[int]
    by_layer: Floats = field(repr=False)  # [layer, key]
    heads: list[HeadLink] = field(repr=False)  # Strongest first.


@dataclass(frozen=True, eq=False)
class Attention(Shown):
    kind: Literal["encoder", "decoder", "cross"]
    ids: list[int]
    tokens: list[str]
    key_ids: list[int]
    key_tokens: list[str]
    layers: list[int]
    heads: list[int]
    weights: Floats | None = field(repr=False)  # [layer, head, query, key]
    mean: Floats | None = field(repr=False)  # [query, key], unless a word was chosen.
    sinks: list[int]
    targets: list[int]
    focus: list[Focus]
    dropped: int


@dataclass(frozen=True)
class Candidate:
    id: int
    token: str
    prob: float


@dataclass(frozen=True)
class Prediction:
    position: int
    candidates: list[Candidate]


@dataclass(frozen=True)
class Predictions(Shown):
    predictions: list[Prediction]
    dropped: int


@dataclass(frozen=True)
class Score(Shown):
    ids: list[int]
    tokens: list[str]
    logprobs: list[float]  # The first is NaN, as nothing predicts it.
    loss: float
    perplexity: float
    dropped: int


@dataclass(frozen=True, eq=False)
class Comparison(Shown):
    similarity: Floats  # [text, text]
    by_layer: Floats | None = field(repr=False)  # With a word, [1 + layers, text, text].
    positions: list[list[int]]
    cut: int
    limit: int


@dataclass(frozen=True)
class Match:
    row: int
    score: float


@dataclass(frozen=True)
class Label:
    label: str
    score: float
    logit: float  # For a zero-shot label, that of entailment.


@dataclass(frozen=True)
class TaggedSpan:
    label: str  # Without its B- or I-.
    text: str
    start: int  # In characters, so the input's [start:end] is `text`.
    end: int
    score: float  # The mean of its words' probabilities.


@dataclass(frozen=True)
class AnswerSpan:
    text: str
    start: int  # In characters, so the context's [start:end] is `text`.
    end: int
    score: float  # P(start) · P(end), within its window.


@dataclass(frozen=True, eq=False)
class Blend(Shown):
    words: list[str]
    known: list[bool]
    weights: Floats  # [word, word]
    inputs: Floats  # [word, width], as looked up.
    vectors: Floats  # The same, after blending.
    vector_source: str
    similarity_source: str


@dataclass(frozen=True, eq=False)
class Patching(Shown):
    """A list of prompts gives each field but `hook`, `by` and `layers` a leading axis."""

    hook: str
    by: Literal["head", "position", "head-and-position", "neuron"]
    clean: float | Floats
    corrupt: float | Floats | None  # None for an ablation, like `recovered`.
    effects: Floats = field(repr=False)  # [layer, what `by` names]: the metric after each patch.
    recovered: Floats | None = field(repr=False)  # Scaled so that corrupt is 0 and clean is 1.
    tokens: list[str] | list[list[str]]
    layers: list[int] = field(default_factory=list, repr=False)  # Along the layer axis.
    # After `mean`, the standard errors of the mean change in `effects`, and of `recovered`.
    effects_error: Floats | None = field(default=None, repr=False)
    recovered_error: Floats | None = field(default=None, repr=False)

    def mean(self) -> "Patching":
        """The prompts' mean. Its `recovered` is a ratio of means, which no small gap can upset."""
        if np.ndim(self.clean) == 0:
            return self
        return _core.mean_patching(self)._with_case_axis(False)

    def _with_case_axis(self, many: bool) -> "Patching":
        """From the engine's form, which always has that axis."""
        result = dict(vars(self))
        for name in ("clean", "corrupt"):
            metrics = result[name] or None
            result[name] = np.array(metrics, np.float32) if many and metrics else metrics
        for name in () if many else result.keys() - {"hook", "by", "layers"}:
            result[name] = None if result[name] is None else result[name][0]
        return Patching(**result)


@dataclass(frozen=True, eq=False)
class DirectShares:
    """What each part adds straight to the metric. They sum to the last layer's."""

    embedding: float
    heads: Floats  # [layer, head]
    cross_heads: Floats | None
    mlps: Floats  # [layer]
    biases: float


@dataclass(frozen=True, eq=False)
class Lens(Shown):
    ids: list[int]
    tokens: list[str]
    positions: list[int]
    guesses: list[list[list[Candidate]]] = field(repr=False)  # [1 + layers][position][top]
    metric: Floats | None  # With an answer, [1 + layers].
    direct: DirectShares | None = field(repr=False)
    dropped: int


@dataclass(frozen=True, eq=False)
class HeadScores(Shown):
    """Each array is [layer, head]."""

    ids: list[int] = field(repr=False)
    previous_token: Floats
    duplicate_token: Floats
    induction: Floats


@dataclass(frozen=True, eq=False)
class Gradients(Shown):
    """`result[name]` is the metric's gradient at that hook point, and `kept[name]` its value."""

    ids: list[int]
    tokens: list[str]
    answer: Candidate | None
    metric: float
    kept: dict[str, Floats] = field(repr=False)
    gradients: dict[str, Floats] = field(repr=False)
    dropped: int

    def __getitem__(self, name: str) -> Floats:
        return self.gradients[name]


@dataclass(frozen=True, eq=False)
class Attribution(Shown):
    ids: list[int] = field(repr=False)  # An encoder-decoder's are its decoder's.
    tokens: list[str]
    scores: Floats  # How much each token raises the metric.
    source_ids: list[int] = field(repr=False)
    source_tokens: list[str]
    source_scores: Floats | None
    answer: Candidate | None
    measure: Literal["logit", "logprob", "loss"]
    metric: float
    baseline_metric: float | None  # Integrated gradients add up to `metric` less this.
    dropped: int


@dataclass(frozen=True)
class TrainStep:
    step: int
    steps: int
    loss: float
    learning_rate: float
    gradient_norm: float  # Before clipping.
    tokens: int


@dataclass(frozen=True)
class Evaluation:
    step: int
    train_loss: float | None  # The mean since the last evaluation.
    val_loss: float | None
    val_tokens: int
    sample: str
    # For a classifier, on the held-out rows. `confusion` is [true label, predicted label].
    accuracy: float | None = None
    f1: float | None = None
    labels: Sequence[str] = ()
    confusion: Sequence[Sequence[int]] = ()
