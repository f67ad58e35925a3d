"""A loaded model, and all that it can do."""

# The engine's methods are looked up by name, so only the signatures here type their results.
# mypy: warn-return-any=False

import functools
import json
import os
import weakref
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypedDict, overload

import numpy as np
import numpy.typing as npt

from clearhead import _core, results
from clearhead._arrays import Floats
from clearhead._inputs import (
    Edits,
    Input,
    Keep,
    Pair,
    Path,
    Progress,
    as_batch,
    as_list,
    as_options,
    as_texts,
    one_for_each,
    warn_if_cut,
    with_pair,
)
from clearhead.analyses import Analyses
from clearhead.circuits import Circuits
from clearhead.errors import InputError
from clearhead.generation import Chat, GenerateOptions, Stream, generation_keywords
from clearhead.hooks import Indices, as_indices
from clearhead.tokenizer import Tokenizer

if TYPE_CHECKING:
    from typing_extensions import Unpack

Layer = int | Literal["embed"] | None
Logits = Literal["all", "last"] | None


class ScoreOptions(TypedDict, total=False):
    window: int | None
    stride: int | None
    target: Input | Sequence[Input] | None
    truncate: bool
    edits: Edits
    progress: Progress | bool


class WindowOptions(TypedDict, total=False):
    window: int | None
    overlap: int | None
    edits: Edits
    progress: Progress | bool


def _view_again(
    model: "weakref.ref[Model]", text: str | Pair | None, run: results.Run, max_mb: float
) -> str | None:
    """The whole viewer for an unedited run, with the layers and heads that it kept, if any."""
    loaded = model()
    patterns = run._patterns()
    if loaded is None or any(where.positions for where in patterns.values()):
        return None
    heads = [where.heads for where in patterns.values()]
    options = {
        "layer": sorted({int(name.split(".")[1]) for name in patterns}),
        "head": sorted(set().union(*heads)) if all(heads) else [],
        # With only its start token, the decoder has nothing to show: let the model write.
        "target": run.ids if run.source_ids and len(run.ids) > 1 else None,
        "truncate": run.dropped > 0,
        "max_mb": max_mb,
    }
    return loaded._call("view", text or run.source_ids or run.ids, **options)


class Model(Analyses, Circuits):
    """Get one from `clearhead.load`.

    Methods release the GIL, and may be called from several threads. A model pickles as its name,
    revision and options, so another process loads it from its own cache.
    """

    def __init__(
        self, name: str, options: dict[str, Any], progress: Progress | bool = False
    ) -> None:
        self._core = _core.load(name, as_options(**options, progress=progress))
        self.origin = self._core.origin()
        self.config = self._core.config()
        self.runtime = self._core.runtime()
        on_hub = f"{self.origin.model}@{self.origin.revision}"
        pinned = on_hub if self.origin.revision else os.path.abspath(self.origin.model)
        if self.origin.base:
            pinned, options = self.origin.base, options | {"adapter": pinned}
        self._recipe = (pinned, options)

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, self._recipe

    def __repr__(self) -> str:
        return f"<clearhead.Model {self.origin.model}, {self.runtime.dtype}>"

    @property
    def hook_names(self) -> list[str]:
        return self._core.hook_names()

    @property
    def weight_names(self) -> list[str]:
        return self._core.weight_names()

    @property
    def has_tokenizer(self) -> bool:
        return self._core.has_tokenizer()

    @property
    def tokenizer(self) -> Tokenizer:
        return Tokenizer(self._core.tokenizer())

    def tokenize(self, text: str, *, special: bool = True) -> list[int]:
        return self.tokenizer.tokenize(text, special=special)

    def detokenize(self, ids: Sequence[int]) -> str:
        return self.tokenizer.detokenize(ids)

    def weight(self, name: str) -> Floats:
        """A copy, with TransformerLens's name and shape, such as "blocks.9.attn.W_O"."""
        return self._core.weight(name)

    def unembed(self, resid: npt.ArrayLike) -> Floats:
        """Logits for residual vectors, [..., width]. It applies the final norm too."""
        return self._core.unembed(resid)

    # A string is also a sequence of strings; the first overload wins.
    @overload
    def run(  # type: ignore[overload-overlap]
        self,
        input: Input,
        *,
        keep: Keep = ...,
        edits: Edits = ...,
        logits: Logits = ...,
        pair: str | None = ...,
        target: Input | None = ...,
        truncate: bool = ...,
        save: Path | None = ...,
    ) -> results.Run: ...

    @overload
    def run(
        self,
        input: Sequence[Input],
        *,
        keep: Keep = ...,
        edits: Edits | Sequence[Edits] = ...,
        logits: Logits = ...,
        pair: str | Sequence[str] | None = ...,
        target: Input | Sequence[Input] | None = ...,
        truncate: bool = ...,
        save: Path | None = ...,
    ) -> list[results.Run]: ...

    def run(
        self,
        input: Any,
        *,
        keep: Keep = (),
        edits: Any = (),
        logits: Logits = "all",
        pair: str | Sequence[str] | None = None,
        target: Any = None,
        truncate: bool = False,
        save: Path | None = None,
    ) -> results.Run | list[results.Run]:
        """Runs a text or ids; a list of either gives a list of runs.

        `keep` takes hook points' names, patterns with *, and `clearhead.at(...)`. `edits` is one
        list for all inputs or a list for each. `target` is an encoder-decoder's output so far.
        `pair` is a second text, which is read with the first, as a cross-encoder does.
        `save` streams the arrays to a safetensors file in place of memory; `load_runs` reads it.
        """
        inputs, many = as_batch(input)
        if pair is not None:
            inputs = list(map(Pair, inputs, one_for_each(pair, len(inputs), "pair")))
        if save == "":
            raise InputError("save is empty, but must be a file's name or None")
        changes = as_list(edits)
        for_each = any(isinstance(change, Sequence) for change in changes)
        options = {
            "keep": keep,
            "logits": "none" if logits is None else logits,
            "truncate": truncate,
            "targets": None if target is None else one_for_each(target, len(inputs), "target"),
            "save": None if save is None else os.fspath(save),
        }
        options |= {"edits_each": list(map(as_list, changes))} if for_each else {"edits": changes}
        runs = self._call("run", inputs, **options)
        for given, run in zip(inputs, runs, strict=True) if not changes else ():
            text = given if isinstance(given, str | Pair) else None
            results._repeatable[run] = functools.partial(_view_again, weakref.ref(self), text)
        return runs if many else runs[0]

    def predict(
        self,
        input: Input,
        *,
        pair: str | None = None,
        top: int = 10,
        position: Indices = None,
        target: Input | None = None,
        truncate: bool = False,
        edits: Edits = (),
    ) -> results.Predictions:
        """The likeliest next tokens, or those for each mask."""
        at = as_indices(position, "position")
        return self._call(
            "predict",
            with_pair(input, pair),
            top=top,
            position=at,
            target=target,
            truncate=truncate,
            edits=edits,
        )

    @overload
    def score(self, input: Input, **options: "Unpack[ScoreOptions]") -> results.Score: ...  # type: ignore[overload-overlap]
    @overload
    def score(
        self, input: Sequence[Input], **options: "Unpack[ScoreOptions]"
    ) -> list[results.Score]: ...
    def score(
        self,
        input: Any,
        *,
        window: int | None = None,
        stride: int | None = None,
        target: Input | Sequence[Input] | None = None,
        truncate: bool = False,
        edits: Edits = (),
        progress: Progress | bool = True,
    ) -> Any:
        """Each token's log-probability. A long text is scored with a sliding window."""
        options = {"window": window, "stride": stride, "truncate": truncate, "edits": edits}
        return self._call_each("score", input, {"target": target}, **options, progress=progress)

    @overload
    def generate(  # type: ignore[overload-overlap]
        self, input: Input, **options: "Unpack[GenerateOptions]"
    ) -> results.Generation: ...
    @overload
    def generate(
        self, input: Sequence[Input], **options: "Unpack[GenerateOptions]"
    ) -> list[results.Generation]: ...
    def generate(self, input: Any, **options: "Unpack[GenerateOptions]") -> Any:
        """Continues a text, or a list of them together. `GenerateOptions` lists the options."""
        inputs, many = as_batch(input)
        if many and inputs:
            return self._call("generate_batch", inputs, **generation_keywords(options))
        return self._core.generate(self._input(input), generation_keywords(options))

    def stream(self, input: Input, **options: "Unpack[GenerateOptions]") -> Stream:
        """The same for one text, as an iterator over pieces of it."""
        core, prompt = self._core, self._input(input)
        return Stream(
            lambda keywords: core.generate(prompt, keywords), generation_keywords(options)
        )

    def chat(
        self,
        *,
        system: str | None = None,
        messages: Sequence[Mapping[str, str]] = (),
        variables: Mapping[str, Any] | None = None,
    ) -> Chat:
        """Starts a conversation through the checkpoint's template, which gets `variables` too."""
        said = ([] if system is None else [{"role": "system", "content": system}]) + [
            dict(message) for message in messages
        ]
        return Chat(
            self._core.chat({"messages": said, "variables": json.dumps(dict(variables or {}))})
        )

    @overload
    def embed(
        self,
        input: Input | Sequence[Input],
        *,
        tokens: Literal[False] = ...,
        normalize: bool = ...,
        prompt_name: str | None = ...,
        prompt: str | None = ...,
        layer: Layer = ...,
        truncate: bool = ...,
        edits: Edits = ...,
        progress: Progress | bool = ...,
    ) -> Floats: ...

    @overload
    def embed(
        self,
        input: Input | Sequence[Input],
        *,
        tokens: Literal[True],
        normalize: bool = ...,
        prompt_name: str | None = ...,
        prompt: str | None = ...,
        layer: Layer = ...,
        truncate: bool = ...,
        edits: Edits = ...,
        progress: Progress | bool = ...,
    ) -> Floats | list[Floats]: ...

    def embed(
        self,
        input: Any,
        *,
        tokens: bool = False,
        normalize: bool = False,
        prompt_name: str | None = None,
        prompt: str | None = None,
        layer: Layer = None,
        truncate: bool = False,
        edits: Edits = (),
        progress: Progress | bool = True,
    ) -> Any:
        """[text, width] for a list, [width] for one text; with `tokens`, [token, width] each."""
        inputs, many = as_batch(input)
        result = self._call(
            "embed",
            inputs,
            tokens=tokens,
            normalize=normalize,
            prompt_name=prompt_name,
            prompt=prompt,
            layer=layer,
            truncate=truncate,
            edits=edits,
            progress=progress,
        )
        warn_if_cut(result)
        vectors = result["vectors"]
        if tokens:
            vectors = np.split(vectors, np.cumsum(list(map(len, result["tokens"])), dtype=int))[:-1]
        return vectors if many else vectors[0]

    def compare(
        self,
        inputs: Sequence[Input],
        *,
        word: str | None = None,
        layer: Layer = None,
        prompt_name: str | None = None,
        prompt: str | None = None,
        truncate: bool = False,
        edits: Edits = (),
        progress: Progress | bool = True,
    ) -> results.Comparison:
        """Cosine similarities of the texts, or of one word across them, layer by layer."""
        result = self._call(
            "compare",
            as_batch(inputs)[0],
            word=word,
            layer=layer,
            prompt_name=prompt_name,
            prompt=prompt,
            truncate=truncate,
            edits=edits,
            progress=progress,
        )
        warn_if_cut(vars(result))
        return result

    def search(
        self,
        query: Input,
        vectors: npt.ArrayLike | Path,
        *,
        top: int = 10,
        layer: Layer = None,
        prompt_name: str | None = None,
        prompt: str | None = None,
        truncate: bool = False,
        edits: Edits = (),
    ) -> list[results.Match]:
        """The rows, of an array or a .npy file, that are nearest to the query."""
        rows = os.fspath(vectors) if isinstance(vectors, os.PathLike) else vectors
        options = as_options(
            top=top,
            layer=layer,
            prompt_name=prompt_name,
            prompt=prompt,
            truncate=truncate,
            edits=edits,
        )
        result = self._core.search(self._input(query), rows, options)
        warn_if_cut(result)
        return list(result["matches"])

    def classify(
        self,
        input: Input | Sequence[Input],
        *,
        pair: str | Sequence[str] | None = None,
        query: str | None = None,
        labels: str | Sequence[str] | None = None,
        hypothesis_template: str | None = None,
        multi_label: bool = False,
        truncate: bool = False,
        edits: Edits = (),
        progress: Progress | bool = True,
    ) -> list[Any]:
        """A text's labels, best first, or a list of those. A `query` goes before each text.

        With `labels`, a list or "a,b,c", an NLI model chooses among labels of your own. Each takes
        the place of the {} in `hypothesis_template`, by default "This example is {}.".
        `multi_label` scores each alone, so that several may be true.
        """
        inputs, many = as_batch(input)
        own = as_texts(labels, "labels")
        if isinstance(labels, str):
            own = [label.strip() for label in labels.split(",")]
        if labels is not None and not own:
            raise InputError("labels is empty; give one or more, or None for the model's own")
        result = self._call(
            "classify",
            inputs,
            pair=pair,
            query=query,
            labels=own,
            hypothesis_template=hypothesis_template,
            multi_label=multi_label,
            truncate=truncate,
            edits=edits,
            progress=progress,
        )
        warn_if_cut(result)
        return list(result["results"] if many else result["results"][0])

    @overload
    def tag(self, input: str, **options: "Unpack[WindowOptions]") -> list[results.TaggedSpan]: ...  # type: ignore[overload-overlap]
    @overload
    def tag(
        self, input: Sequence[str], **options: "Unpack[WindowOptions]"
    ) -> list[list[results.TaggedSpan]]: ...
    def tag(
        self,
        input: Any,
        *,
        window: int | None = None,
        overlap: int | None = None,
        edits: Edits = (),
        progress: Progress | bool = True,
    ) -> Any:
        """A text's labelled spans, such as its names, or a list of those.

        A word takes its first token's label. A long text is read in windows of `window` tokens,
        which share `overlap` tokens with their neighbours.
        """
        inputs, many = as_batch(input)
        options = {"window": window, "overlap": overlap, "edits": edits, "progress": progress}
        spans = self._call("tag", inputs, **options)["results"]
        return spans if many else spans[0]

    def answer(
        self,
        question: str,
        context: str,
        *,
        top: int = 3,
        max_tokens: int = 15,
        allow_empty: bool = False,
        window: int | None = None,
        overlap: int | None = None,
        edits: Edits = (),
        progress: Progress | bool = True,
    ) -> list[results.AnswerSpan]:
        """The spans of a context of any length that answer a question, best first.

        `allow_empty` ranks "no answer" too, as an empty span. The windows are as in `tag`.
        """
        return self._call(
            "answer",
            question,
            context=context,
            top=top,
            max_tokens=max_tokens,
            allow_empty=allow_empty,
            window=window,
            overlap=overlap,
            edits=edits,
            progress=progress,
        )["answers"]

    def blend(
        self,
        text: str,
        *,
        similarity: Path | None = None,
        encoding: str | None = None,
        quoting: bool | None = None,
    ) -> results.Blend:
        """Similarity attention over this model's embedding table."""
        table = None if similarity is None else os.fspath(similarity)
        options = {"similarity": table, "encoding": encoding, "quoting": quoting}
        return self._core.blend(text, options)
