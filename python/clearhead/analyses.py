"""A model's interpretability methods: attention, the logit lens and gradients."""

# The engine's methods are looked up by name, so only the signatures here type their results.
# mypy: warn-return-any=False

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, TypedDict, overload

import numpy as np
import numpy.typing as npt

from clearhead import results
from clearhead._base import Base
from clearhead._inputs import Edits, Input, Keep, Progress, as_options, with_pair
from clearhead.hooks import Indices, as_indices
from clearhead.metrics import Answer, AnyMetric, as_metric
from clearhead.page import Page

if TYPE_CHECKING:
    from typing_extensions import Unpack

Measure = Literal["logit", "logprob", "loss"]


class _AnswerOptions(TypedDict, total=False):
    pair: str | Sequence[str] | None
    answer: Answer | Sequence[Answer] | None
    foil: Answer | Sequence[Answer] | None
    target: Input | Sequence[Input] | None
    truncate: bool
    edits: Edits


class LensOptions(_AnswerOptions, total=False):
    top: int
    position: Indices
    progress: Progress | bool


class GradientOptions(_AnswerOptions, total=False):
    metric: AnyMetric | Sequence[AnyMetric] | None
    measure: Measure
    position: int | None
    logit_gradients: npt.ArrayLike | None


class Analyses(Base):
    """A part of `Model`."""

    def attend(
        self,
        input: Input,
        *,
        pair: str | None = None,
        token: str | None = None,
        position: int | None = None,
        to: str | None = None,
        layer: Indices = None,
        head: Indices = None,
        kind: Literal["encoder", "decoder", "cross"] | None = None,
        target: Input | None = None,
        weights: bool = True,
        truncate: bool = False,
        edits: Edits = (),
    ) -> results.Attention:
        """Attention weights, of all tokens or of the word `token`. `to` ranks heads by a word."""
        return self._call(
            "attend",
            with_pair(input, pair),
            token=token,
            position=position,
            to=to,
            layer=as_indices(layer, "layer"),
            head=as_indices(head, "head"),
            kind=kind,
            target=target,
            weights=weights,
            truncate=truncate,
            edits=edits,
        )

    # A string is also a sequence of strings; the first overload wins.
    @overload
    def lens(self, input: Input, **options: "Unpack[LensOptions]") -> results.Lens: ...  # type: ignore[overload-overlap]
    @overload
    def lens(
        self, input: Sequence[Input], **options: "Unpack[LensOptions]"
    ) -> list[results.Lens]: ...
    def lens(
        self,
        input: Any,
        *,
        pair: str | Sequence[str] | None = None,
        top: int = 5,
        position: Indices = None,
        answer: Answer | Sequence[Answer] | None = None,
        foil: Answer | Sequence[Answer] | None = None,
        target: Input | Sequence[Input] | None = None,
        truncate: bool = False,
        edits: Edits = (),
        progress: Progress | bool = True,
    ) -> Any:
        """The logit lens: each layer's predictions. An answer adds direct logit attribution.

        A list of inputs gives a list, and may have an answer and a foil for each.
        """
        return self._call_each(
            "lens",
            input,
            {"pair": pair, "answer": answer, "foil": foil, "target": target},
            top=top,
            position=as_indices(position, "position"),
            truncate=truncate,
            edits=edits,
            progress=progress,
        )

    @overload
    def gradients(  # type: ignore[overload-overlap]
        self, input: Input, keep: Keep, **options: "Unpack[GradientOptions]"
    ) -> results.Gradients: ...
    @overload
    def gradients(
        self, input: Sequence[Input], keep: Keep, **options: "Unpack[GradientOptions]"
    ) -> list[results.Gradients]: ...
    def gradients(
        self,
        input: Any,
        keep: Keep,
        *,
        pair: str | Sequence[str] | None = None,
        answer: Answer | Sequence[Answer] | None = None,
        foil: Answer | Sequence[Answer] | None = None,
        metric: AnyMetric | Sequence[AnyMetric] | None = None,
        measure: Measure = "logit",
        position: int | None = None,
        logit_gradients: npt.ArrayLike | None = None,
        target: Input | Sequence[Input] | None = None,
        truncate: bool = False,
        edits: Edits = (),
    ) -> Any:
        """The gradient of a metric at each hook point in `keep`, and the values there.

        The metric is the answer's logit or logprob, its logit difference from a foil, the text's
        loss, or `metric`. A list of inputs gives a list, and may have a metric for each.
        """
        return self._call_each(
            "gradients",
            input,
            {"pair": pair, "answer": answer, "foil": foil, "metric": metric, "target": target},
            keep=keep,
            measure=measure,
            position=position,
            logit_gradients=logit_gradients,
            truncate=truncate,
            edits=edits,
        )

    def attribute(
        self,
        input: Input,
        *,
        pair: str | None = None,
        method: Literal["integrated", "gradient"] = "integrated",
        answer: Answer | None = None,
        foil: Answer | None = None,
        metric: AnyMetric | None = None,
        measure: Measure | None = None,
        position: int | None = None,
        steps: int = 64,
        baseline: Answer | None = None,
        target: Input | None = None,
        truncate: bool = False,
        edits: Edits = (),
        progress: Progress | bool = True,
    ) -> results.Attribution:
        """Attributes an answer to the tokens, by integrated gradients or gradient times input."""
        result = self._call(
            "attribute",
            with_pair(input, pair),
            method=method,
            answer=answer,
            foil=foil,
            metric=as_metric(metric),
            measure=measure,
            position=position,
            steps=steps,
            baseline=baseline,
            target=target,
            truncate=truncate,
            edits=edits,
            progress=progress,
        )
        if result.baseline_metric is not None:
            scores = result.scores + result.source_scores
            gap = result.metric - result.baseline_metric
            if abs(sum(scores) - gap) > 0.1 * max(map(abs, [gap, *scores])):
                message = "the scores miss the metric's rise by over a tenth"
                warnings.warn(f"{message}; try more steps, or another baseline", stacklevel=2)
        source = np.array(result.source_scores, np.float32) if result.source_ids else None
        return replace(result, scores=np.array(result.scores, np.float32), source_scores=source)

    def heads(
        self,
        text: Input | None = None,
        *,
        length: int | None = None,
        seed: int = 0,
        kind: Literal["encoder", "decoder"] | None = None,
        edits: Edits = (),
    ) -> results.HeadScores:
        """Previous-token, duplicate and induction scores, by default on repeated random tokens."""
        options = as_options(
            text=self._input(text), length=length, seed=seed, kind=kind, edits=edits
        )
        return self._core.heads(options)

    def view(
        self,
        input: Input,
        *,
        pair: str | None = None,
        token: str | None = None,
        position: int | None = None,
        to: str | None = None,
        layer: Indices = None,
        head: Indices = None,
        kind: Literal["encoder", "decoder", "cross"] | None = None,
        target: Input | None = None,
        truncate: bool = False,
        edits: Edits = (),
        word: str | None = None,
        sentences: Sequence[str] = (),
        corrupt: Input | None = None,
        answer: Answer | None = None,
        foil: Answer | None = None,
        attention_only: bool = False,
        max_mb: float = 25,
    ) -> Page:
        """All the viewer's views of a text, as a page for a notebook or a file.

        It opens on `token` and `to`, as `attend` takes them. `word` and `sentences` replace the
        corkboard's example, and `corrupt`, `answer` and `foil` that of patching.
        """
        source = self._call(
            "view",
            with_pair(input, pair),
            token=token,
            position=position,
            to=to,
            layer=as_indices(layer, "layer"),
            head=as_indices(head, "head"),
            kind=kind,
            target=target,
            truncate=truncate,
            edits=edits,
            word=word,
            sentences=sentences,
            corrupt=self._input(corrupt),
            answer=answer,
            foil=foil,
            attention_only=attention_only,
            max_mb=max_mb,
        )
        return Page(source, model_folder=self._core.origin().folder)
