"""A model's methods for finding what carries an answer: patching, circuits and features."""

# The engine's methods are looked up by name, so only the signatures here type their results.
# mypy: warn-return-any=False

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import numpy as np

from clearhead import results
from clearhead._arrays import Floats
from clearhead._base import Base
from clearhead._inputs import Edits, Input, Keep, Pair, Progress, as_batch, as_list, as_options
from clearhead.errors import InputError, refuse_table
from clearhead.hooks import Indices, as_indices
from clearhead.metrics import Answer, AnyMetric
from clearhead.sae import Sae

Inputs = Input | Sequence[Input]
Method = Literal["eap", "eap-ig"]


def _as_edge(given: Any) -> Any:
    if isinstance(given, Mapping):  # As the command's JSON has them.
        numbers = (math.nan if given.get(key) is None else given[key] for key in ("score", "error"))
        return results.Edge(given.get("source", ""), given.get("target", ""), *numbers)
    is_pair = isinstance(given, tuple | list) and len(given) == 2
    return results.Edge(given[0], given[1], math.nan, math.nan) if is_pair else given


class Circuits(Base):
    """A part of `Model`."""

    def patch(
        self,
        clean: Inputs,
        corrupt: Inputs | None = None,
        *,
        answer: Answer | Sequence[Answer] | None = None,
        pair: str | None = None,
        foil: Answer | Sequence[Answer] | None = None,
        metric: AnyMetric | Sequence[AnyMetric] | None = None,
        site: str = "head",
        by: Literal["head", "position", "head-and-position", "neuron"] | None = None,
        layer: Indices = None,
        where: Indices | Sequence[Sequence[int]] = None,
        into: Keep = (),
        ablate: Literal["zero", "mean", "mean-by-position", "resample"] | None = None,
        reference: Inputs | None = None,
        noise: float | None = None,
        subject: str | Indices | Sequence[str | Sequence[int]] = None,
        samples: int | None = None,
        seed: int = 0,
        position: int | None = None,
        target: Inputs | None = None,
        edits: Edits = (),
        estimate: bool = False,
        progress: Progress | bool = True,
    ) -> results.Patching:
        """Activation patching: copies each clean activation into the corrupt run, or ablates it.

        The metric is logit(answer) - logit(foil), or else `metric`. `site` is "head", "resid",
        "mlp", "neuron" or a hook inside the block. With a list of prompts, the others may be lists
        too, or one for all. `where` limits the patches to some positions. `into` is path patching.
        `noise` on the `subject` is causal tracing. `estimate` is attribution patching: one backward
        pass stands in for all the runs. `pair` is a second text, which follows every prompt.
        """
        if isinstance(where, Sequence) and not where:
            raise InputError("where is an empty list; give None for all")
        cases, many = self._cases(
            clean,
            pair,
            corrupt=corrupt,
            target=target,
            answer=answer,
            foil=foil,
            metric=metric,
            where=where,
            subject=subject,
        )
        for case in cases:
            case["where"] = as_indices(case["where"], "where")
            if not isinstance(case["subject"], str):
                case["subject_positions"] = as_indices(case.pop("subject"), "subject")
        others = [] if reference is None else as_batch(reference, "reference")[0]
        if reference is not None and not others:
            raise InputError("reference is an empty list; give None for the clean prompts")
        patching = self._call(
            "patch",
            cases,
            site=site,
            by=by,
            layer=as_indices(layer, "layer"),
            into=as_list(into),
            ablate=ablate,
            reference=[self._input(each) if pair is None else Pair(each, pair) for each in others],
            noise=noise,
            samples=samples,
            seed=seed,
            position=position,
            edits=edits,
            estimate=estimate,
            progress=progress,
        )
        return patching._with_case_axis(many)

    def edges(
        self,
        clean: Inputs,
        corrupt: Inputs,
        *,
        answer: Answer | Sequence[Answer] | None = None,
        foil: Answer | Sequence[Answer] | None = None,
        metric: AnyMetric | Sequence[AnyMetric] | None = None,
        method: Method = "eap-ig",
        steps: int = 5,
        pair: str | None = None,
        position: int | None = None,
        progress: Progress | bool = True,
    ) -> results.Edges:
        """Every edge between heads and MLPs, largest first, by edge attribution patching.

        A score estimates the metric's change if that edge alone carried its corrupt value. The
        prompts and the metric are as in `patch`.
        """
        cases, _ = self._cases(
            clean, pair, corrupt=corrupt, answer=answer, foil=foil, metric=metric
        )
        return results.Edges(
            self._call(
                "edges", cases, method=method, steps=steps, position=position, progress=progress
            )
        )

    def circuit(
        self,
        clean: Inputs,
        corrupt: Inputs,
        *,
        answer: Answer | Sequence[Answer] | None = None,
        foil: Answer | Sequence[Answer] | None = None,
        metric: AnyMetric | Sequence[AnyMetric] | None = None,
        edges: int | Iterable[results.Edge | tuple[str, str] | Mapping[str, Any]] | None = None,
        faithfulness: float | None = None,
        sizes: Sequence[int] | None = None,
        method: Method = "eap-ig",
        steps: int = 5,
        pair: str | None = None,
        position: int | None = None,
        progress: Progress | bool = True,
    ) -> results.Circuit:
        """Chooses a circuit by its edges' scores, and checks it by ablating all the other edges.

        It takes the largest `edges`, or about the fewest that reach `faithfulness`, by default 0.9.
        If `edges` is a list of edges, it only checks those. `sizes` are the other numbers of edges
        to check, for the curve.
        """
        cases, _ = self._cases(
            clean, pair, corrupt=corrupt, answer=answer, foil=foil, metric=metric
        )
        chosen = (
            {"check": list(map(_as_edge, edges))}
            if isinstance(edges, Iterable) and np.iterable(edges)
            else {"edges": edges}
        )
        return self._call(
            "circuit",
            cases,
            **chosen,
            faithfulness=faithfulness,
            sizes=sizes,
            method=method,
            steps=steps,
            position=position,
            progress=progress,
        )

    def features(
        self, input: Input, sae: Sae, *, top: int = 5, truncate: bool = False, edits: Edits = ()
    ) -> results.Features:
        """Each token's largest features, and how well the autoencoder reconstructs the text."""
        options = as_options(top=top, truncate=truncate, edits=edits)
        return self._core.features(self._input(input), sae, options)

    def top_examples(
        self,
        texts: Iterable[Input],
        source: Sae | str,
        index: Indices,
        *,
        top: int = 10,
        window: int | None = None,
        context: int = 12,
        edits: Edits = (),
    ) -> results.TopExamples:
        """Streams texts, for the places where some features or neurons are largest.

        `source` is an autoencoder, or a hook point such as "blocks.5.mlp.hook_post". A long text is
        cut into parts of `window` tokens, and each part gives one example.
        """
        refuse_table(texts, "texts")
        kind = "hook" if isinstance(source, str) else "sae"
        options = as_options(
            **{kind: source},
            index=as_indices(index, "index"),
            top=top,
            window=window,
            context=context,
            edits=edits,
        )
        return self._core.top_examples(
            map(self._input, [texts] if isinstance(texts, str) else texts), options
        )

    def qk(self, layer: int, head: int) -> Floats:
        """W_Q @ W_K.T, [width, width]. Norms and rotations are left out."""
        return self._core.qk(layer, head)

    def ov(self, layer: int, head: int) -> Floats:
        """W_V @ W_O, [width, width]."""
        return self._core.ov(layer, head)

    def composition(self, kind: Literal["q", "k", "v"]) -> Floats:
        """[layer, head, later layer, head]: how much of one head's output the other reads."""
        return self._core.composition(kind)
