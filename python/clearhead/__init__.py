"""A glass-box transformer engine: run real models fast, and read or change every activation."""

import builtins
import os
from typing import Any, Literal

from clearhead import _core
from clearhead._figures import show_tokens
from clearhead._inputs import Path, Progress, show_progress
from clearhead.errors import AccessError, Error, InputError
from clearhead.generation import Chat, GenerateOptions, Stream
from clearhead.hooks import Edit, Hook, add, apply, at, project_out, replace, scale, zero
from clearhead.metrics import Metric, kl, logit_diff, logprob, prob_diff
from clearhead.model import Model
from clearhead.page import Page
from clearhead.plain import attention, blend
from clearhead.results import CachedModel, Generation, HookInfo, Info, Run
from clearhead.sae import Sae, load_sae, splice
from clearhead.tokenizer import Tokenizer
from clearhead.training import TrainOptions, train, view_training

__version__ = _core.version()
# Without `list`, which would hide the built-in one after `from clearhead import *`.
__all__ = [
    "AccessError",
    "Chat",
    "Edit",
    "Error",
    "GenerateOptions",
    "Generation",
    "Hook",
    "HookInfo",
    "InputError",
    "Metric",
    "Model",
    "Page",
    "Run",
    "Sae",
    "Stream",
    "Tokenizer",
    "TrainOptions",
    "add",
    "apply",
    "at",
    "attention",
    "blend",
    "info",
    "kl",
    "load",
    "load_runs",
    "load_sae",
    "load_tokenizer",
    "logit_diff",
    "logprob",
    "prob_diff",
    "project_out",
    "pull",
    "remove",
    "replace",
    "scale",
    "show_tokens",
    "splice",
    "train",
    "view_training",
    "zero",
]


class _Unchosen(str):
    """A default that can be told from the same text when a caller gives it."""


_USUAL_DTYPE: Any = _Unchosen("f32")
_Dtype = Literal["auto", "f32", "bf16", "int8", "int4"]


def _with(adapter: Path | None) -> dict[str, Any]:
    return {} if adapter is None else {"adapter": os.fspath(adapter)}


def load(
    name: Path,
    *,
    dtype: _Dtype = _USUAL_DTYPE,
    device: Literal["cpu", "cuda"] = "cpu",
    threads: int | None = None,
    offline: bool = False,
    bos: bool = False,
    adapter: Path | None = None,
    draft: Path = "lookup",
    progress: Progress | bool = True,
) -> Model:
    """Loads a folder, or NAME or NAME@REVISION from the Hugging Face Hub.

    A GGUF model is FILE.gguf or NAME:Q4_K_M. Its weights stay as they are stored, unless you give
    a `dtype`. `draft` is "lookup", "none" or a small model, for speculative decoding.
    `adapter` names a PEFT LoRA adapter to apply; if `name` is one, it brings its own base. `bos`
    puts the beginning-of-sequence token before every input. Wherever `progress` is taken, True
    reports slow work on stderr, and a function is called with (task, done, total).
    """
    dtype = "auto" if dtype is _USUAL_DTYPE else dtype
    options = {"dtype": dtype, "device": device, "threads": threads, "offline": offline, "bos": bos}
    return Model(os.fspath(name), options | _with(adapter) | {"draft": os.fspath(draft)}, progress)


def load_tokenizer(
    name: Path, *, offline: bool = False, bos: bool = False, adapter: Path | None = None
) -> Tokenizer:
    """Loads a checkpoint's tokenizer without its weights."""
    options = {"offline": offline, "bos": bos}
    return Tokenizer(_core.load_tokenizer(os.fspath(name), options | _with(adapter)))


def info(
    name: Path, *, offline: bool = False, adapter: Path | None = None, dtype: _Dtype = "auto"
) -> Info:
    """Describes a model from its config.json and its adapter, without the model's weights."""
    return _core.info(os.fspath(name), {"offline": offline, "dtype": dtype} | _with(adapter))


def pull(name: Path, *, adapter: Path | None = None, progress: Progress | bool = True) -> Info:
    """Downloads all that `load` needs."""
    options = {"progress": show_progress(progress), "dtype": "auto"}
    return _core.pull(os.fspath(name), options | _with(adapter))


def list() -> builtins.list[CachedModel]:
    """The models in the Hugging Face cache, in order of name."""
    return _core.list_models()


def remove(name: str) -> CachedModel:
    """Deletes every revision of a model from the cache, without asking."""
    return _core.remove_model(name)


def load_runs(path: Path) -> builtins.list[Run]:
    """Reads a file that `Model.run(..., save=path)` wrote: a Run for each input."""
    return _core.load_runs(os.fspath(path))
