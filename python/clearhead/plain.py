"""Attention on plain arrays, with no model."""

import os
from typing import Any, Literal, overload

import numpy as np
import numpy.typing as npt

from clearhead import _core
from clearhead._arrays import Floats, as_floats
from clearhead.errors import InputError
from clearhead.results import Blend

Array = npt.ArrayLike


def _as_bias(mask: npt.NDArray[Any], shape: tuple[int, ...]) -> npt.NDArray[Any]:
    bias = np.where(mask, 0, -np.inf) if mask.dtype.kind in "biu" else mask
    try:
        return np.broadcast_to(bias, shape if bias.ndim > 2 else shape[-2:])
    except ValueError:
        raise InputError(
            f"a mask of shape {list(mask.shape)} must broadcast to {list(shape)}"
        ) from None


@overload
def attention(
    q: Array,
    k: Array,
    v: Array,
    *,
    causal: bool = ...,
    scale: float | None = ...,
    mask: Array | None = ...,
    weights: Literal[False] = ...,
) -> Floats: ...


@overload
def attention(
    q: Array,
    k: Array,
    v: Array,
    *,
    causal: bool = ...,
    scale: float | None = ...,
    mask: Array | None = ...,
    weights: Literal[True],
) -> tuple[Floats, Floats]: ...


def attention(
    q: Array,
    k: Array,
    v: Array,
    *,
    causal: bool = False,
    scale: float | None = None,
    mask: Array | None = None,
    weights: bool = False,
) -> Floats | tuple[Floats, Floats]:
    """softmax(QKᵀ/√d)·V on [head, position, d] arrays, or on [position, d] for one head.

    `k` and `v` may have fewer heads than `q`. Under `causal`, fewer queries than keys are the last
    ones. `mask` broadcasts to [head, query, key]: True or 1 where a key may be seen, or floats to
    add to the scores. With `weights`, the result is (output, weights).
    """
    arrays = [as_floats(q, "q"), as_floats(k, "k"), as_floats(v, "v")]
    one_head = all(array.ndim == 2 for array in arrays)
    if mask is not None and arrays[0].ndim > 1 and arrays[1].ndim > 1:
        mask = _as_bias(np.asarray(mask), (*arrays[0].shape[:-1], arrays[1].shape[-2]))
    options = {"causal": causal, "scale": scale, "mask": mask, "weights": weights}
    result = _core.attention([array[None] if one_head else array for array in arrays], options)
    part = 0 if one_head else slice(None)
    return (result["output"][part], result["weights"][part]) if weights else result["output"][part]


def blend(
    input: str | Array,
    similarity: Any = None,
    *,
    vectors: str | os.PathLike[str] | None = None,
    encoding: str | None = None,
    quoting: bool | None = None,
) -> Blend:
    """Similarity attention: each word becomes the mean of the words, weighted by similarity.

    Give [word, width] vectors, and perhaps [word, word] similarities in place of their cosines. Or
    give a text, with files of `vectors` and `similarity` or else the built-in example.
    """
    if not isinstance(input, str):
        if vectors is not None:
            raise TypeError("give an array of vectors, or a text and a file of them, not both")
        return _core.blend_arrays([input] if similarity is None else [input, similarity])
    files = {"vectors": vectors, "similarity": similarity}
    paths = {name: os.fspath(path) for name, path in files.items() if path is not None}
    return _core.blend_text(input, paths | {"encoding": encoding, "quoting": quoting})
