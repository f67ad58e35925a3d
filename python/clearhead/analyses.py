"""A model's interpretability methods: attention, patching, the logit lens and gradients."""

# The engine's methods are looked up by name, so only the signatures here type their results.
# mypy: warn-return-any=False

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import numpy.typing as npt

from clearhead import _core, results
from clearhead._inputs import (
    Edits,
    Input,
    Keep,
    Progress,
    as_batch,
    as_options,
    as_texts,
    as_token,
    one_for_each,
    with_pair,
)
from clearhead.hooks import Indices, as_indices
from clearhead.page import Page

Answer = str | int
Measure = Literal["logit", "logprob", "loss"]


class Analyses:
    """The base class of `Model`."""

    _core: _core.Model

    def _call(self, method: str, input: object, /, **options: Any) -> Any:
        """Runs one of the engine's methods, which must have a use for every option."""
        return getattr(self._core, method)(input, as_options(**options))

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

    def patch(
        self,
        clean: Input | Sequence[Input],
        corrupt: Input | Sequence[Input] | None = None,
        *,
        answer: Answer | Sequence[Answer],
        pair: str | None = None,
        foil: Answer | Sequence[Answer] | None = None,
        site: str = "head",
        by: Literal["head", "position"] | None = None,
        ablate: Literal["zero", "mean"] | None = None,
        position: int | None = None,
        target: Input | Sequence[Input] | None = None,
        edits: Edits = (),
        estimate: bool = False,
        progress: Progress | bool = True,
    ) -> results.Patching:
        """Activation patching: copies each clean activation into the corrupt run, or ablates it.

        The metric is logit(answer) - logit(foil). `site` is "head", "resid", "mlp" or a hook inside
        the block. With a list of prompts, the others may be lists too, or one for all. `estimate`
        is attribution patching: one backward pass stands in for all the runs. `pair` is a second
        text, which follows every prompt.
        """
        prompts, many = as_batch(clean, "clean")
        columns: dict[str, Any] = {"corrupt": corrupt, "target": target}
        for name, given in (("answer", answer), ("foil", foil)):
            tokens = [as_token(token) for token in as_texts(given, name)]
            columns[name] = tokens if len(tokens) > 1 else next(iter(tokens), None)
        columns = {name: one_for_each(given, len(prompts), name) for name, given in columns.items()}
        cases = [
            {"clean": prompt} | {name: column[i] for name, column in columns.items()}
            for i, prompt in enumerate(prompts)
        ]

        for case in cases:
            case |= {
                name: with_pair(case[name], pair)
                for name in ("clean", "corrupt")
                if case[name] is not None
            }

        patching = self._call(
            "patch",
            cases,
            site=site,
            by=by,
            ablate=ablate,
            position=position,
            edits=edits,
            estimate=estimate,
            progress=progress,
        )
        result = dict(vars(patching))
        for name in ("clean", "corrupt"):
            metrics = result[name] or None
            result[name] = np.array(metrics, np.float32) if many and metrics else metrics
        for name in () if many else ("clean", "corrupt", "effects", "recovered", "tokens"):
            result[name] = None if result[name] is None else result[name][0]
        return results.Patching(**result)

    def lens(
        self,
        input: Input,
        *,
        pair: str | None = None,
        top: int = 5,
        position: Indices = None,
        answer: Answer | None = None,
        foil: Answer | None = None,
        target: Input | None = None,
        truncate: bool = False,
        edits: Edits = (),
        progress: Progress | bool = True,
    ) -> results.Lens:
        """The logit lens: each layer's predictions. An answer adds direct logit attribution."""
        return self._call(
            "lens",
            with_pair(input, pair),
            top=top,
            position=as_indices(position, "position"),
            answer=answer,
            foil=foil,
            target=target,
            truncate=truncate,
            edits=edits,
            progress=progress,
        )

    def gradients(
        self,
        input: Input,
        keep: Keep,
        *,
        pair: str | None = None,
        answer: Answer | None = None,
        foil: Answer | None = None,
        measure: Measure = "logit",
        position: int | None = None,
        logit_gradients: npt.ArrayLike | None = None,
        target: Input | None = None,
        truncate: bool = False,
        edits: Edits = (),
    ) -> results.Gradients:
        """The gradient of a metric at each hook point in `keep`, and the values there.

        The metric is the answer's logit or logprob, its logit difference from a foil, or the
        text's loss. For any other, give its gradient with respect to `run(input).logits`.
        """
        return self._call(
            "gradients",
            with_pair(input, pair),
            keep=keep,
            answer=answer,
            foil=foil,
            measure=measure,
            position=position,
            logit_gradients=logit_gradients,
            target=target,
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
        options = as_options(text=text, length=length, seed=seed, kind=kind, edits=edits)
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
            corrupt=corrupt,
            answer=answer,
            foil=foil,
            attention_only=attention_only,
            max_mb=max_mb,
        )
        return Page(source, model_folder=self._core.origin().folder)
