"""Describes the Python package, and evaluates the cases' calls."""

import dataclasses
import inspect
import pickle
import re
import typing
import warnings
from pathlib import Path

import numpy as np
from records import digest, names, read_cases, types_only

import clearhead
import clearhead.errors
import clearhead.results

# One checkpoint for each family, and for each block or head that has names of its own.
FAMILIES = """bart bert bert-classifier distilbert distilbert-classifier gpt-neox gpt-neox-serial
    gpt2 llama llama-biased marian mistral mpnet qwen2 qwen3 roberta t5 t5-encoder t5-gated
    xlm-roberta""".split()


def parameters(function):
    found = {}
    for i, p in enumerate(inspect.signature(function).parameters.values()):
        if p.kind is p.VAR_KEYWORD:
            trains = function is clearhead.train
            options = clearhead.TrainOptions if trains else clearhead.GenerateOptions
            found |= {name: {} for name in options.__annotations__}
        elif p.name != "self":
            found[p.name] = {} if p.kind is p.KEYWORD_ONLY else {"position": i}
            if p.default is not p.empty:
                found[p.name]["default"] = repr(p.default)
    return found


def public_objects():
    found = {name: getattr(clearhead, name) for name in clearhead.__all__}
    for name, owner in list(found.items()):
        if inspect.isclass(owner) and not issubclass(owner, dict | Exception):
            members = inspect.getmembers(owner, lambda x: callable(x) or isinstance(x, property))
            found |= {f"{name}.{k}": v for k, v in members if not k.startswith("_")}
    results = inspect.getmembers(clearhead.results, dataclasses.is_dataclass)
    errors = inspect.getmembers(clearhead.errors, inspect.isclass)
    return found | {f"results.{k}": v for k, v in results} | {f"errors.{k}": v for k, v in errors}


def describe(thing):
    if inspect.isfunction(thing):
        return {"parameters": parameters(thing)}
    if typing.is_typeddict(thing):
        return {"optional keys": names(sorted(thing.__optional_keys__))}
    if dataclasses.is_dataclass(thing):
        return {"fields": {field.name: i for i, field in enumerate(dataclasses.fields(thing))}}
    if inspect.isclass(thing) and issubclass(thing, Exception):
        return {"is a": names(base.__name__ for base in thing.__mro__[:-3])}
    return {}


def signatures():
    found = {name: describe(thing) for name, thing in public_objects().items()}
    return found | {"__version__": types_only(clearhead.__version__)}


def plain(value):
    """A result as JSON, with its types named."""
    if isinstance(value, np.ndarray | np.generic):
        return {f"{value.dtype} array": value.tolist()}
    if isinstance(value, Exception):
        return describe(type(value)) | {"kind": getattr(value, "kind", None)}
    if isinstance(value, clearhead.Page):
        return {"is html": "<html" in value.html, "height": value.height}
    if dataclasses.is_dataclass(value):
        fields = {f.name: plain(getattr(value, f.name)) for f in dataclasses.fields(value)}
        return {type(value).__name__: fields}
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [plain(item) for item in value]
        return items if isinstance(value, list) else {"tuple": items}
    return value


def caught(action):
    try:
        return action()
    except Exception as error:
        return error


def heard(action):
    """The arguments of each call to the callback that `action` is given."""
    calls = []
    action(lambda *arguments: calls.append(list(arguments)))
    return calls


def scope():
    """The names that cases/calls.txt uses."""
    models = {name: name for name in ("gpt2", "llama", "bert", "bart", "embedder")}
    models["classifier"] = "bert-classifier"
    off = clearhead.zero("blocks.0.attn.hook_z", head=1)
    sampling = {"max_tokens": 4, "min_tokens": 2, "temperature": 0.8, "top_k": 5, "top_p": 0.9}
    sampling |= {"min_p": 0.01, "seed": 2, "stop": "zz", "repetition_penalty": 1.5}
    sampling |= {"no_repeat_ngram": 2, "ignore_eos": True, "truncate": True, "edits": off}
    return {name: clearhead.load(f"tiny/{model}") for name, model in models.items()} | {
        "ch": clearhead,
        "np": np,
        "Path": Path,
        "Z": "blocks.0.attn.hook_z",
        "OFF": off,
        "CROSS": clearhead.zero("decoder.0.cross_attn.hook_z", head=1),
        "SAMPLING": sampling,
        "BEAMS": {"max_tokens": 4, "beams": 2, "length_penalty": 0.5},
        "quiet": lambda *_: None,
        "caught": caught,
        "heard": heard,
        "drained": lambda stream: ["".join(stream), stream.result],
        "pickled": lambda value: pickle.loads(pickle.dumps(value)),
    }


def evaluate(case, known):
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            value = plain(eval(case.removeprefix("~ "), known))
    except Exception as error:
        return {"failure": repr(error)}
    varies = case.startswith("~")
    return {"value": [types_only(item) for item in value] if varies else digest(value)}


def calls():
    known = scope()
    return {case: evaluate(case, known) for case in read_cases("calls.txt")}


def shapes(arrays):
    """Blocks repeat, so each name stands once, with the shape that it has in each layer."""
    layers = {}
    for name, array in sorted(arrays.items()):
        layer = "".join(re.findall(r"\.(\d+)\.", name))
        by_shape = layers.setdefault(re.sub(r"\.\d+\.", ".N.", name), {})
        shape = "x".join(map(str, array.shape))
        by_shape[shape] = by_shape.get(shape, "") + layer
    return {
        name: ", ".join(f"{shape} in {at}" if at else shape for shape, at in by_shape.items())
        for name, by_shape in layers.items()
    }


def families():
    found = {}
    for family in FAMILIES:
        model = clearhead.load(f"tiny/{family}")
        target = [9] if model.config.encoder_layers else None
        run = model.run([5, 6, 7, 8], keep=model.hook_names, target=target, logits=None)
        found[f"{family} hook points"] = shapes(run.kept)
        found[f"{family} weights"] = shapes({k: model.weight(k) for k in model.weight_names})
    return found
