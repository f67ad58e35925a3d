"""The number that a sweep, a gradient or a circuit measures of a run."""

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from clearhead._arrays import Floats
from clearhead._inputs import as_texts, as_token
from clearhead.errors import InputError

Answer = str | int
Answers = Answer | Iterable[Answer]


@dataclass(frozen=True)
class Metric:
    """Make one with `logit_diff`, `prob_diff`, `logprob` or `kl`."""

    kind: str
    answers: Sequence[Any] = ()
    foils: Sequence[Any] = ()
    function: Callable[[Floats, bool], tuple[float, Any]] | None = None


AnyMetric = Metric | Callable[[Floats], Any]


def _tokens(given: Answers | None, name: str) -> tuple[Any, ...]:
    return tuple(as_token(token) for token in as_texts(given, name))


def logit_diff(answers: Answers, foils: Answers | None = None) -> Metric:
    """The answers' mean logit, less the foils'. Each is one token, id or label."""
    return Metric("logit-diff", _tokens(answers, "answers"), _tokens(foils, "foils"))


def prob_diff(answers: Answers, foils: Answers | None = None) -> Metric:
    """The answers' total probability, less the foils'."""
    return Metric("prob-diff", _tokens(answers, "answers"), _tokens(foils, "foils"))


def logprob(answer: Answer | Sequence[int]) -> Metric:
    """The log-probability of a text or of ids, which may be several tokens."""
    return Metric("logprob", (as_token(answer),))


def kl() -> Metric:
    """The KL divergence from the clean run's distribution, in nats."""
    return Metric("kl")


def _call_function(
    function: Callable[[Floats], Any], place: str, logits: Floats, differentiate: bool
) -> tuple[float, Any]:
    returned = function(logits)
    is_pair = isinstance(returned, tuple) and len(returned) == 2
    value: Any = returned[0] if is_pair else returned
    gradient: Any = returned[1] if is_pair else None
    number = np.asarray(value)
    if number.size != 1 or number.dtype.kind not in "biuf" or not np.isfinite(number):
        found = f"shape {list(np.shape(value))}" if np.ndim(value) else repr(value)
        raise InputError(
            f"{place}the metric's function returned {found}, but must return one finite number; "
            f"the logits are [position, vocab], here {list(logits.shape)}"
        )
    if differentiate and gradient is None:
        raise InputError(
            f"{place}this method needs the metric's gradient, so its function must return "
            f"(value, gradient), where the gradient has the logits' shape, {list(logits.shape)}"
        )
    if differentiate and np.shape(gradient) != logits.shape:
        raise InputError(
            f"{place}the metric's function gave a gradient of shape {list(np.shape(gradient))}, "
            f"but the logits have {list(logits.shape)}"
        )
    return float(number.item()), gradient


def as_metric(given: Any, place: str = "") -> Any:
    """A function becomes a Metric, whose errors start with `place`."""
    if given in (kl, logit_diff, logprob, prob_diff):
        raise TypeError(f"metric is {given.__name__}, but must be {given.__name__}(...)")
    if not callable(given):
        return given
    return Metric("function", function=functools.partial(_call_function, given, place))
