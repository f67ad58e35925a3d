"""The figures of the results about what carries an answer: patches, gradients and features."""

import re

import numpy as np

from clearhead import _plots as plots
from clearhead import results
from clearhead._arrays import Floats
from clearhead._plots import (
    Figures,
    Spec,
    axis,
    bars,
    colours,
    heat,
    largest,
    numbered,
    quoted,
    shaded,
    token_axis,
)


def patching(result: results.Patching) -> Figures:
    mean = result.mean()
    many = mean is not result
    if mean.recovered is not None:
        values, errors, measure = mean.recovered, mean.recovered_error, "share recovered"
        title = f"Patching {mean.hook}"
        note = (
            f"How far each patch takes the metric from corrupt ({mean.corrupt:.4g}, at 0) to "
            f"clean ({mean.clean:.4g}, at 1)"
        )
    else:
        values, errors, measure = mean.effects - mean.clean, mean.effects_error, "change in metric"
        title = f"Ablating {mean.hook}"
        note = f"How much each ablation changes the metric from its clean {mean.clean:.4g}"
    if many or errors is not None:
        note += f", as the mean of {len(result.effects) if many else 'the'} prompts"
        note += "; the tokens are the longest one's" if "position" in mean.by else ""
    note += "."
    if mean.recovered is not None and not np.isfinite(values).any():
        yield plots.notice(
            "the clean and corrupt metrics are equal, so there is nothing to recover"
        )
        return

    axes = [axis("layer", mean.layers or range(len(values)))]
    if mean.by != "position":
        axes.append(numbered("neuron" if mean.by == "neuron" else "head", values.shape[1]))
    if "position" in mean.by:
        axes.append(token_axis("token", map(str, mean.tokens)))
    scale = colours(measure, values, signed=True)
    if mean.by == "neuron":
        top = largest(title, measure, values, axes, errors, most=2 * plots.LISTED)
        yield top | {"note": f"{note} {top['note']}"}
        return
    if mean.by == "head-and-position":
        # A map of the heads for each token, which opens on the token with the largest effect.
        page = np.nan_to_num(np.abs(values)).max((0, 1)).argmax()
        spread = None if errors is None else np.moveaxis(errors, 2, 0)
        paged = [axes[2], *axes[:2]]
        yield heat(title, note, np.moveaxis(values, 2, 0), paged, scale, errors=spread, page=page)
    else:
        yield heat(title, note, values, axes, scale, errors=errors)
    yield largest("The largest effects", measure, values, axes, errors, most=15)
    if mean.by == "head-and-position":
        yield _heads_by_position(values, errors, axes, scale)


def _heads_by_position(
    values: Floats, errors: Floats | None, axes: list[Spec], scale: Spec
) -> Spec:
    peaks = np.nan_to_num(np.abs(values)).max(2)
    order = np.sort(np.argsort(-peaks.ravel(), kind="stable")[: plots.LISTED])
    layers, heads = np.unravel_index(order, peaks.shape)
    names = (f"{axes[0]['labels'][i]}.{j}" for i, j in zip(layers, heads, strict=True))
    return heat(
        "Where the strongest heads act",
        f"The {len(order)} heads with the largest effect at any token, of {peaks.size}.",
        values[layers, heads],
        [axis("head", names), axes[2]],
        scale,
        errors=None if errors is None else errors[layers, heads],
    )


def gradients(result: results.Gradients) -> Figures:
    # The same hook point in every layer makes one map.
    groups: dict[tuple[str, int], dict[int, Floats]] = {}
    for name, gradient in result.gradients.items():
        values = result.kept[name]
        # A masked score is −∞, and has no gradient.
        products = np.multiply(gradient, values, out=np.zeros_like(values), where=gradient != 0)
        if re.search("hook_(pattern|attn_scores)$", name):
            products = products.swapaxes(0, 1)
        totals = products.sum(tuple(range(1, products.ndim)))
        layer = re.search(r"\.(\d+)\.", name)
        family = name.replace(layer[0], ".*.", 1) if layer else name
        groups.setdefault((family, len(totals)), {})[int(layer[1]) if layer else -1] = totals
    if not groups:
        yield plots.notice("no hook point was kept; name some in `keep`")
    plots.refuse_over(len(groups), plots.MOST_FIGURES, "kinds of hook point", "keep fewer")
    answer = f" for {quoted(result.answer.token)}" if result.answer else ""
    for (family, count), rows in groups.items():
        note = (
            "Gradient × value, summed over all that was kept at each position: how fast the "
            f"metric{answer} ({result.metric:.4g}) would rise if those values grew."
        )
        along_source = re.search(r"^encoder\.|cross_attn\.hook_[kv]$", family)
        if count == len(result.tokens) and not along_source:
            columns = token_axis("token", result.tokens)
        else:
            columns = numbered("kept position", count)
            note += " The result does not say which tokens these are, so they are numbered from 0."
        layers = sorted(rows)
        table = np.array([rows[layer] for layer in layers])
        scale = colours("gradient × value", table, signed=True)
        if len(layers) == 1 and columns.get("tokens"):
            row = {"tokens": result.tokens, "values": table[0]}
            yield shaded(family.replace("*", str(layers[0])), note, [row], scale)
        else:
            names = ["none" if layer < 0 else layer for layer in layers]
            yield heat(family, note, table, [axis("layer", names), columns], scale)


def attribution(result: results.Attribution) -> Figures:
    sides = [("", result.tokens, result.scores)]
    if result.source_scores is not None:
        sides = [("source", result.source_tokens, result.source_scores), ("output", *sides[0][1:])]
    scores = np.concatenate([side[2] for side in sides])
    if result.baseline_metric is None:
        note = (
            f"Gradient × input: how fast the metric ({result.metric:.4g}) would rise if each "
            "token's vector grew."
        )
    else:
        note = (
            "Integrated gradients: each token's share of the metric's change from "
            f"{result.baseline_metric:.4g} to {result.metric:.4g}; they add up to "
            f"{scores.sum():.4g}."
        )
    title = (
        f"What leads to {quoted(result.answer.token)}" if result.answer else "Which tokens mattered"
    )
    rows = [{"label": label, "tokens": tokens, "values": own} for label, tokens, own in sides]
    yield shaded(title, note, rows, colours("score", scores, signed=True))
    for label, tokens, own in sides:
        where = f" in the {label}" if label else ""
        yield largest(
            f"The largest scores{where}", "score", own, [token_axis("token", tokens)], most=10
        )


def edges(result: results.Edges) -> Figures:
    listed = sorted(result, key=lambda edge: -abs(edge.score))[: 2 * plots.LISTED]
    yield bars(
        f"The {len(listed)} largest of {len(result):,} edges",
        "A score estimates the metric's change if that edge alone carried its corrupt value; "
        "after any ± is its standard error.",
        [
            axis("from", (edge.source for edge in listed)),
            axis("to", (edge.target for edge in listed)),
        ],
        "score",
        [edge.score for edge in listed],
        errors=[edge.error for edge in listed],
    )


def circuit(result: results.Circuit) -> Figures:
    lists = {
        name: list(map(vars, getattr(result, name))) for name in ("edges", "curve", "curve_edges")
    }
    patterns = {name: plots.packed_weights(each) for name, each in result.patterns.items()}
    yield {"kind": "circuit", **vars(result), **lists, "patterns": patterns}


def features(result: results.Features) -> Figures:
    quality = (
        f"a token has {result.active:.3g} active features on average, and they explain "
        f"{result.explained_variance:.1%} of the variance"
    )
    if result.loss is not None and result.spliced_loss is not None:
        quality += (
            f"; splicing them in takes the loss from {result.loss:.4g} to {result.spliced_loss:.4g}"
        )
    count, ranks = len(result.top), min(max(map(len, result.top), default=0), plots.LISTED)
    if count > plots.MOST_ROWS:
        yield plots.notice(f"these are the first {plots.MOST_ROWS} of {count:,} tokens")
    rows = [row[:ranks] for row in result.top[: plots.MOST_ROWS]]
    cells = [cell for row in rows for cell in [*row, *[None] * (ranks - len(row))]]
    values = np.reshape([cell.value if cell else np.nan for cell in cells], (len(rows), ranks))
    yield heat(
        f"The largest features at {result.hook}",
        f"After the first token, {quality}. The colours' range leaves that one out too.",
        values,
        [token_axis("token", result.tokens[: len(rows)]), axis("rank", range(1, ranks + 1))],
        colours("activation", values[1:] if len(rows) > 1 else values),
        texts=[str(cell.index) if cell else "" for cell in cells],
        tips=[
            f"feature {cell.index}: {cell.value:.4g}" if cell else "no more are active"
            for cell in cells
        ],
    )


def top_examples(result: results.TopExamples) -> Figures:
    tokens = sum(len(example.tokens) for each in result.indices for example in each.examples)
    plots.refuse_over(tokens, plots.MOST_TOKENS, "tokens", "choose fewer indices, or a lower `top`")
    for each in result.indices:
        title = f"{result.hook}, index {each.index}"
        if not each.examples:
            yield plots.notice(f"there are no examples for {title}")
            continue
        rows = [
            {
                "label": f"{example.value:.4g} in text {example.text}",
                "tokens": example.tokens,
                "values": example.values,
                "first": example.position - example.peak,
                "marked": example.peak,
            }
            for example in each.examples
        ]
        note = (
            f"Its strongest places in {result.texts:,} texts, with each peak framed; it is above "
            f"0 at {100 * each.frequency:.3g}% of their {result.tokens:,} tokens."
        )
        values = [value for example in each.examples for value in example.values]
        yield shaded(title, note, rows, colours("activation", values))
