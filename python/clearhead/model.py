"""A loaded model, and all that it can do."""

import functools
import json
import os
import warnings
import weakref
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np
import numpy.typing as npt

from clearhead import _core, results
from clearhead._arrays import Floats
from clearhead._inputs import (
    Edits,
    Input,
    Keep,
    Progress,
    as_batch,
    as_list,
    as_token,
    show_progress,
    warn_if_cut,
)
from clearhead.errors import InputError
from clearhead.generation import Chat, GenerateOptions, Stream, generation_keywords
from clearhead.hooks import Indices, as_indices
from clearhead.page import Page
from clearhead.tokenizer import Tokenizer

if TYPE_CHECKING:
    from typing_extensions import Unpack

Path = str | os.PathLike[str]
Layer = int | Literal["embed"] | None
Logits = Literal["all", "last"] | None
Answer = str | int
Measure = Literal["logit", "logprob", "loss"]


def _keywords(arguments: dict[str, Any], **changed: Any) -> dict[str, Any]:
    """A method's arguments, from `locals()`, as the engine's options. It ignores other names."""
    progress = show_progress(arguments.get("progress", False))
    return arguments | {"edits": as_list(arguments.get("edits")), "on_progress": progress} | changed


def _each(given: Any, count: int, name: str) -> list[Any]:
    """One for each of `count` inputs, from one for all or from a list."""
    items, many = as_batch(given)
    if many and len(items) != count:
        raise InputError(f"there are {count} inputs, but {name} has {len(items)} entries")
    return items if many else items * count


def _view_again(
    model: "weakref.ref[Model]", text: str | None, run: results.Run, max_mb: float
) -> str | None:
    """The whole viewer for an unedited run, with the layers and heads that it kept, if any."""
    loaded = model()
    patterns = run._patterns()
    if loaded is None or any(where.positions for where in patterns.values()):
        return None
    heads = [where.heads for where in patterns.values()]
    options = {
        "layers": sorted({int(name.split(".")[1]) for name in patterns}),
        "heads": sorted(set().union(*heads)) if all(heads) else [],
        # With only its start token, the decoder has nothing to show: let the model write.
        "target": run.ids if run.source_ids and len(run.ids) > 1 else None,
        "truncate": run.dropped > 0,
        "max_mb": max_mb,
    }
    return loaded._core.view(text or run.source_ids or run.ids, options)


class Model:
    """Get one from `clearhead.load`.

    Methods release the GIL, and may be called from several threads. A model pickles as its name,
    revision and options, so another process loads it from its own cache.
    """

    def __init__(
        self, name: str, options: dict[str, Any], progress: Progress | bool = False
    ) -> None:
        self._core = _core.load(name, options | {"on_progress": show_progress(progress)})
        self.origin = self._core.origin()
        self.config = self._core.config()
        self.runtime = self._core.runtime()
        on_hub = f"{self.origin.model}@{self.origin.revision}"
        self._recipe = (on_hub if self.origin.revision else os.path.abspath(name), options)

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
        target: Any = None,
        truncate: bool = False,
        save: Path | None = None,
    ) -> results.Run | list[results.Run]:
        """Runs a text or ids; a list of either gives a list of runs.

        `keep` takes hook points' names, patterns with *, and `clearhead.at(...)`. `edits` is one
        list for all inputs or a list for each. `target` is what an encoder-decoder has written.
        `save` streams the arrays to a safetensors file in place of memory; `load_runs` reads it.
        """
        inputs, many = as_batch(input)
        if save == "":
            raise InputError("save is empty, but must be a file's name or None")
        changes = as_list(edits)
        for_each = any(isinstance(change, Sequence) for change in changes)
        options = {
            "keep": as_list(keep),
            "logits": "none" if logits is None else logits,
            "truncate": truncate,
            "targets": None if target is None else _each(target, len(inputs), "target"),
            "save": None if save is None else os.fspath(save),
        }
        options |= {"edits_each": list(map(as_list, changes))} if for_each else {"edits": changes}
        runs = self._core.run(inputs, options)
        for given, run in zip(inputs, runs, strict=True) if not changes else ():
            text = given if isinstance(given, str) else None
            results._repeatable[run] = functools.partial(_view_again, weakref.ref(self), text)
        return runs if many else runs[0]

    def attend(
        self,
        input: Input,
        *,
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
        """Where each token looks, or the word `token`; with `to`, the heads ranked by that link."""
        return self._core.attend(
            input,
            _keywords(locals(), layers=as_indices(layer, "layer"), heads=as_indices(head, "head")),
        )

    def predict(
        self,
        input: Input,
        *,
        top: int = 10,
        position: Indices = None,
        target: Input | None = None,
        truncate: bool = False,
        edits: Edits = (),
    ) -> results.Predictions:
        """The likeliest next tokens, or those for each mask."""
        options = _keywords(locals(), positions=as_indices(position, "position"))
        return results.Predictions(**self._core.predict(input, options))

    def score(
        self,
        input: Input,
        *,
        window: int | None = None,
        stride: int | None = None,
        target: Input | None = None,
        truncate: bool = False,
        edits: Edits = (),
        progress: Progress | bool = True,
    ) -> results.Score:
        """Each token's log-probability. A long text is scored with a sliding window."""
        return self._core.score(input, _keywords(locals()))

    def generate(self, input: Input, **options: "Unpack[GenerateOptions]") -> results.Generation:
        """Continues a text. Temperature 0 is greedy; `GenerateOptions` lists the rest."""
        return self._core.generate(input, generation_keywords(options))

    def stream(self, input: Input, **options: "Unpack[GenerateOptions]") -> Stream:
        """The same, as an iterator over pieces of text."""
        core = self._core
        return Stream(lambda keywords: core.generate(input, keywords), generation_keywords(options))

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
        result = self._core.embed(inputs, _keywords(locals()))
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
        result = self._core.compare(as_batch(inputs)[0], _keywords(locals()))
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
        result = self._core.search(query, rows, _keywords(locals()))
        warn_if_cut(result)
        return list(result["matches"])

    def classify(
        self,
        input: Input | Sequence[Input],
        *,
        pair: str | Sequence[str] | None = None,
        query: str | None = None,
        truncate: bool = False,
        edits: Edits = (),
        progress: Progress | bool = True,
    ) -> list[Any]:
        """A text's labels, best first, or a list of those. A `query` goes before each text."""
        inputs, many = as_batch(input)
        result = self._core.classify(inputs, _keywords(locals(), pairs=as_list(pair)))
        warn_if_cut(result)
        return list(result["results"] if many else result["results"][0])

    def blend(
        self, text: str, *, similarity: Path | None = None, encoding: str | None = None
    ) -> results.Blend:
        """Similarity attention over this model's embedding table."""
        table = None if similarity is None else os.fspath(similarity)
        return _core.blend_text(
            text, {"model": self._core, "similarity": table, "encoding": encoding}
        )

    def patch(
        self,
        clean: Input | Sequence[Input],
        corrupt: Input | Sequence[Input] | None = None,
        *,
        answer: Answer | Sequence[Answer],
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
        """Puts each clean activation in turn into the corrupt run, or ablates it in the clean.

        The metric is logit(answer) - logit(foil). `site` is "head", "resid", "mlp" or a hook inside
        the block. With a list of prompts, the others may be lists too, or one for all. `estimate`
        is attribution patching: one backward pass stands in for all the runs.
        """
        options = _keywords(locals())
        prompts, many = as_batch(clean)
        columns: dict[str, Any] = {"corrupt": corrupt, "target": target}
        for name, given in (("answer", answer), ("foil", foil)):
            tokens = [as_token(token) for token in as_list(given)]
            columns[name] = tokens if len(tokens) > 1 else next(iter(tokens), None)
        columns = {name: _each(given, len(prompts), name) for name, given in columns.items()}
        cases = [
            {"clean": prompt} | {name: column[i] for name, column in columns.items()}
            for i, prompt in enumerate(prompts)
        ]

        result = self._core.patch(cases, options)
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
        top: int = 5,
        position: Indices = None,
        answer: Answer | None = None,
        foil: Answer | None = None,
        target: Input | None = None,
        truncate: bool = False,
        edits: Edits = (),
        progress: Progress | bool = True,
    ) -> results.Lens:
        """Each layer's guesses. With an answer, also each head's and MLP's direct share of it."""
        return self._core.lens(
            input,
            _keywords(
                locals(),
                positions=as_indices(position, "position"),
                answer=as_token(answer),
                foil=as_token(foil),
            ),
        )

    def gradients(
        self,
        input: Input,
        keep: Keep,
        *,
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

        The metric is the answer's logit or logprob, its lead over a foil, or the text's loss. For
        any other, give its gradient with respect to `run(input).logits`.
        """
        options = _keywords(
            locals(), keep=as_list(keep), answer=as_token(answer), foil=as_token(foil)
        )
        return self._core.gradients(input, options)

    def attribute(
        self,
        input: Input,
        *,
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
        """Which tokens mattered to an answer: integrated gradients, or gradient times input."""
        options = _keywords(
            locals(), answer=as_token(answer), foil=as_token(foil), baseline=as_token(baseline)
        )
        result = self._core.attribute(input, options)
        if result.baseline_metric is not None:
            source = [] if result.source_scores is None else result.source_scores.tolist()
            scores, gap = result.scores.tolist() + source, result.metric - result.baseline_metric
            if abs(sum(scores) - gap) > 0.1 * max(map(abs, [gap, *scores])):
                message = "the scores miss the metric's rise by over a tenth"
                warnings.warn(f"{message}; try more steps, or another baseline", stacklevel=2)
        return result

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
        return self._core.heads(_keywords(locals()))

    def view(
        self,
        input: Input,
        *,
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
        options = _keywords(
            locals(),
            layers=as_indices(layer, "layer"),
            heads=as_indices(head, "head"),
            answer=as_token(answer),
            foil=as_token(foil),
        )
        return Page(self._core.view(input, options))
