"""What the classes that make up `Model` share."""

from collections.abc import Callable, Sequence
from typing import Any

from clearhead import _core
from clearhead._inputs import (
    Conversation,
    Pair,
    answer_for_each,
    as_batch,
    as_options,
    is_conversation,
    one_for_each,
    with_pair,
)
from clearhead.errors import Error, InputError
from clearhead.metrics import as_metric


def metric_for_each(given: Any, count: int) -> list[Any]:
    many = isinstance(given, Sequence) and not isinstance(given, str)
    if many and len(given) != count:
        raise InputError(f"there are {count} inputs, but metric has {len(given)} entries")
    metrics = given if many else [given] * count
    return [as_metric(each, f"text {i}: " if count > 1 else "") for i, each in enumerate(metrics)]


# How an option that may differ from input to input is dealt out.
_DEALERS: dict[str, Callable[[Any, int, str], list[Any]]] = {
    "answer": answer_for_each,
    "foil": answer_for_each,
    "metric": lambda given, count, _: metric_for_each(given, count),
}


class Base:
    _core: _core.Model

    def _input(self, given: Any) -> Any:
        """Puts chat messages through the template, wherever they stand in `given`."""
        if is_conversation(given):
            return Conversation(self._core.chat_ids({"messages": [dict(m) for m in given]}))
        if isinstance(given, list) and any(map(is_conversation, given)):
            return [self._input(each) for each in given]
        return given

    def _call(self, method: str, input: object, /, **options: Any) -> Any:
        """Runs one of the engine's methods, which must have a use for every option."""
        return getattr(self._core, method)(self._input(input), as_options(**options))

    def _deal(self, inputs: list[Any], **columns: Any) -> list[dict[str, Any]]:
        """Each input's own value of each column, which has one for all or one for each."""
        dealt = {
            name: _DEALERS.get(name, one_for_each)(given, len(inputs), name)
            for name, given in columns.items()
        }
        return [{name: column[i] for name, column in dealt.items()} for i in range(len(inputs))]

    def _call_each(
        self, method: str, input: Any, columns: dict[str, Any], /, **options: Any
    ) -> Any:
        """Calls a method on one input, or on each of a list."""
        inputs, many = as_batch(input)
        if not (many and inputs):
            return self._call_one(method, input, **columns, **options)
        results = []
        for index, own in enumerate(self._deal(inputs, **columns)):
            try:
                results.append(self._call_one(method, inputs[index], **own, **options))
            except Error as error:
                if not str(error).startswith(f"text {index}: "):
                    error.args = (f"text {index}: {error}",)
                raise
        return results

    def _call_one(self, method: str, input: Any, /, pair: Any = None, **options: Any) -> Any:
        if "metric" in options:
            options["metric"] = as_metric(options["metric"])
        return self._call(method, with_pair(input, pair), **options)

    def _cases(
        self, clean: Any, pair: str | None, **columns: Any
    ) -> tuple[list[dict[str, Any]], bool]:
        """The engine's PatchCases, and whether a list of prompts was given."""
        prompts, many = as_batch(clean, "clean")
        cases = self._deal(prompts, **columns)
        for case, prompt in zip(cases, prompts, strict=True):
            case["clean"] = prompt
            for name in ("clean", "corrupt"):
                if case[name] is not None:
                    case[name] = self._input(case[name]) if pair is None else Pair(case[name], pair)
        return cases, many
