"""The figures that each result's `show` draws, and `show_tokens` for a user's own numbers."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from clearhead import _circuit_figures, results
from clearhead import _plots as plots
from clearhead._arrays import Floats, as_floats
from clearhead._plots import (
    Figures,
    Spec,
    axis,
    bars,
    colours,
    heat,
    numbered,
    quoted,
    shaded,
    shares,
    token_axis,
)
from clearhead.errors import InputError, refuse_table
from clearhead.page import Page, Shown

Tokens = Sequence[str | results.Token]

MOST_WEIGHTS = 2_000_000  # About 5 MB.
MOST_LENS_POSITIONS = 128


def page_of(result: Shown) -> Page:
    dropped = getattr(result, "dropped", 0)
    cut = [plots.notice(f"{dropped:,} tokens were cut to fit the model")] if dropped else []
    draw = next(draw for kind, draw in _FIGURES.items() if isinstance(result, kind))
    return plots.page_with([*cut, *draw(result)])


def show_tokens(
    tokens: Tokens | Sequence[Tokens],
    values: npt.ArrayLike | Sequence[npt.ArrayLike],
    *,
    title: str = "Tokens",
    labels: Sequence[object] | None = None,
    height: int = 320,
) -> Page:
    """Draws tokens coloured by a number each, in a notebook, and returns the page.

    `values` may have several rows, which `labels` names. Then `tokens` is one list for all of them,
    or a list for each. All rows share one scale, and NaN leaves a token blank.
    """
    given = _as_list(values, "values")
    many = bool(given) and np.ndim(given[0]) > 0
    numbers = [as_floats(row, "values") for row in (given if many else [given])]
    texts = _as_list(tokens, "tokens")
    if not texts:
        raise InputError("tokens is empty")
    if isinstance(texts[0], str) or not np.iterable(texts[0]):
        texts = [texts] * len(numbers)
    names = [""] * len(numbers) if labels is None else _as_list(labels, "labels")
    for name, each in (("tokens", texts), ("labels", names)):
        if len(each) != len(numbers):
            raise InputError(f"{name} has {len(each)} rows, but values has {len(numbers)}")
    rows = []
    for i, (text, row, label) in enumerate(zip(texts, numbers, names, strict=True)):
        own = [_text_of(token) for token in _as_list(text, "tokens")]
        if row.shape != (len(own),):
            found = f"{len(row)} values" if row.ndim == 1 else f"values of shape {row.shape}"
            raise InputError(
                f"{f'row {i} has' if many else 'there are'} {len(own)} tokens, but {found}"
            )
        rows.append({"label": str(label), "tokens": own, "values": row})
    scale = colours("value", np.concatenate(numbers))
    page = plots.page_with([shaded(str(title), "Point at a token for its value.", rows, scale)])
    page.height = height
    return page._show_in_notebook()


def _as_list(given: Any, name: str) -> list[Any]:
    refuse_table(given, name)
    if isinstance(given, str | bytes) or not np.iterable(given):
        raise TypeError(f"{name} is a {type(given).__name__}, but a list is expected")
    return list(given)


def _text_of(token: object) -> str:
    if isinstance(token, results.Token):
        return token.text
    if not isinstance(token, str):
        raise TypeError(f"tokens holds {token!r}, but strings are expected, as in a run's `tokens`")
    return token


def _layers_and_heads(values: Floats) -> list[Spec]:
    return [numbered("layer", values.shape[0]), numbered("head", values.shape[1])]


def _stages(count: int) -> Spec:
    return axis("layer", ["lookup", *range(count - 1)])


def _written(values: Floats) -> Spec:
    """A small table has its numbers in its cells."""
    if values.shape[-1] > 12:
        return {}
    return {"texts": [f"{value:.2f}".replace("-", "−") for value in values.ravel()]}


def _attention(result: results.Attention) -> Figures:
    keys = token_axis("key", result.key_tokens)
    chosen = [] if result.mean is not None else result.focus
    if result.weights is not None and result.weights.size <= MOST_WEIGHTS:
        yield _every_head(result, result.weights, chosen[0].positions[-1] if chosen else -1)
    else:
        why = (
            "were not kept"
            if result.weights is None
            else "are too many for a page; choose a `layer` or a `head`"
        )
        yield plots.notice(f"these are means over the heads, whose own weights {why}")
        if result.mean is not None and result.mean.size <= plots.MOST_CELLS:
            axes = [token_axis("query", result.tokens), keys]
            note = "A row for each token that looks, as the mean of the heads that were kept."
            yield heat("Mean attention", note, result.mean, axes, shares("attention weight"))
        chosen = result.focus
    plots.refuse_over(len(chosen), plots.MOST_FIGURES, "places of the word", "give a `position`")
    for focus in chosen:
        word = "".join(result.tokens[position] for position in focus.positions)
        whole = result.mean is not None
        who = "the whole text" if whole else f"{quoted(word)} at {focus.positions[0]}"
        note = "The weight on each token in each layer, as the mean of the heads that were kept."
        axes = [axis("layer", result.layers), keys]
        yield heat(f"Where {who} looks", note, focus.by_layer, axes, shares("attention weight"))


def _every_head(result: results.Attention, weights: Floats, query: int) -> Spec:
    """The answers that the viewer's attention view asks of a saved page."""
    causal = result.kind == "decoder"
    stack = {"kind": result.kind, "queries": result.tokens, "keys": result.key_tokens}
    study = {"stacks": [stack | {"causal": causal, "layers": result.layers, "heads": result.heads}]}
    answers = [{"name": "study", "question": {}, "answer": study}]
    seen = np.tril_indices(len(result.tokens)) if causal else ...
    for i, j in np.ndindex(weights.shape[:2]):
        pattern = {"triangle": causal, "weights": plots.packed_weights(weights[i, j][seen])}
        question = {"layer": result.layers[i], "head": result.heads[j]}
        answers.append({"name": "pattern", "question": question, "answer": pattern})
    return {"kind": "attention", "answers": answers, "query": query}


def _predictions(result: results.Predictions) -> Figures:
    plots.refuse_over(len(result.predictions), plots.MOST_FIGURES, "positions", "mask fewer tokens")
    for prediction in result.predictions:
        listed = prediction.candidates[: plots.MOST_ROWS]
        yield bars(
            f"The prediction at position {prediction.position}",
            f"The {len(listed)} likeliest tokens; a whole bar is a probability of 1.",
            [token_axis("token", (candidate.token for candidate in listed))],
            "probability",
            [candidate.prob for candidate in listed],
            limit=1,
        )


def _score(result: results.Score) -> Figures:
    losses = -np.array(result.logprobs)
    note = (
        f"Each token's −log probability, given those before it: the mean is {result.loss:.4g}, a "
        f"perplexity of {result.perplexity:.4g}."
    )
    rows = [{"tokens": result.tokens, "values": losses}]
    yield shaded("How surprising each token is", note, rows, colours("loss in nats", losses))


def _generation(result: results.Generation) -> Figures:
    yield {"kind": "text", "text": result.text}
    tokens = result.tokens
    end = "reached its limit" if result.finish_reason == "length" else "stopped"
    note = (
        f"The model's own probability of each of the {len(tokens):,} tokens that it wrote before "
        f"it {end}."
    )
    rows = [{"tokens": tokens, "values": np.exp(result.logprobs)}]
    yield shaded("How likely each new token was", note, rows, shares("probability"))


def _comparison(result: results.Comparison) -> Figures:
    if result.cut:
        yield plots.notice(f"{result.cut:,} of the texts were cut to {result.limit:,} tokens")
    plots.refuse_over(len(result.similarity), plots.MOST_ROWS, "texts", "compare fewer")
    texts = numbered("text", len(result.similarity))
    tables = [("Similarity", result.similarity, [texts, texts])]
    if result.by_layer is not None and result.by_layer.size <= plots.MOST_CELLS:
        tables += [("Similarity", result.by_layer, [_stages(len(result.by_layer)), texts, texts])]
    what = "texts' vectors" if result.by_layer is None else "word's vectors in two texts"
    note = f"The cosine between the {what}, numbered as they were given."
    for title, values, axes in tables:
        # Cosines are often all near 1, which a scale from 0 would paint alike.
        least = min(np.floor(np.nanmin(values, initial=1) * 10) / 10, 0.9)
        scale = colours("cosine", values) | ({"least": least} if least >= 0 else {})
        yield heat(title, note, values, axes, scale, page=len(values) // 2, **_written(values))


def _blend(result: results.Blend) -> Figures:
    words = result.words or [str(i) for i in range(len(result.weights))]
    unknown = [word for word, known in zip(words, result.known, strict=False) if not known]
    if unknown:
        names = ", ".join(map(quoted, dict.fromkeys(unknown)))
        yield plots.notice(f"these words have no vector, and so attend only to themselves: {names}")
    axes = [token_axis("word", words), token_axis("takes from", words)]
    note = "Each row is one word's new vector, as shares of all the words' vectors."
    yield heat(
        "How the words blend",
        note,
        result.weights,
        axes,
        shares("weight"),
        **_written(result.weights),
    )


def _lens(result: results.Lens) -> Figures:
    count = len(result.positions)
    if count > MOST_LENS_POSITIONS:
        yield plots.notice(
            f"these are the last {MOST_LENS_POSITIONS} of {count:,} positions; `position` chooses "
            "others"
        )
    rows = range(count)[-MOST_LENS_POSITIONS:]
    cells = [stage[row][:5] for row in rows for stage in result.guesses]
    positions = [result.positions[row] for row in rows]
    stages = _stages(len(result.guesses))
    yield heat(
        "The best guess after each layer",
        "Each row is a token of the text, and each cell what the model would say if it stopped "
        "there.",
        np.reshape([cell[0].prob for cell in cells], (len(rows), -1)),
        [
            token_axis("token", (result.tokens[i] for i in positions)) | {"positions": positions},
            stages,
        ],
        shares("the guess's probability"),
        texts=[cell[0].token for cell in cells],
        tips=[
            "\n".join(f"{quoted(each.token)}: {each.prob:.4g}" for each in cell) for cell in cells
        ],
    )
    if result.metric is not None:
        note = "The answer's logit, less any foil's, if the model stopped there."
        yield bars("The metric after each layer", note, [stages], "metric", result.metric)
    direct = result.direct
    if direct is None:
        return
    parts = np.concatenate([direct.heads, direct.mlps[:, None]], 1)
    axes = [numbered("layer", len(parts)), axis("head", [*range(direct.heads.shape[1]), "MLP"])]
    note = (
        f"What each head or MLP adds straight to the metric; the embedding adds "
        f"{direct.embedding:.3g}, and biases {direct.biases:.3g}."
    )
    cross = direct.cross_heads
    scale = colours(
        "share of the metric", parts if cross is None else np.append(parts, cross), signed=True
    )
    yield heat("Direct logit attribution", note, parts, axes, scale)
    if cross is not None:
        yield heat(
            "Cross-attention", "The same for its heads.", cross, _layers_and_heads(cross), scale
        )


def _head_scores(result: results.HeadScores) -> Figures:
    for title, scores, key in (
        ("Previous-token heads", result.previous_token, "the token before it"),
        ("Duplicate-token heads", result.duplicate_token, "its earlier copies"),
        ("Induction heads", result.induction, "the tokens that followed its earlier copies"),
    ):
        note = f"The mean weight that a token gives to {key}."
        yield heat(title, note, scores, _layers_and_heads(scores), shares("score"))


_FIGURES: dict[type, Callable[[Any], Figures]] = {
    results.Attention: _attention,
    results.Predictions: _predictions,
    results.Score: _score,
    results.Generation: _generation,
    results.Comparison: _comparison,
    results.Blend: _blend,
    results.Lens: _lens,
    results.HeadScores: _head_scores,
    results.Patching: _circuit_figures.patching,
    results.Gradients: _circuit_figures.gradients,
    results.Attribution: _circuit_figures.attribution,
    results.Edges: _circuit_figures.edges,
    results.Circuit: _circuit_figures.circuit,
    results.Features: _circuit_figures.features,
    results.TopExamples: _circuit_figures.top_examples,
}
