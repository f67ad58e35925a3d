"""Boils answers down to a record, and finds what a later build has lost of it."""

import json
import math
import re
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
RELEASES = sorted(path.parent for path in HERE.glob("*/commands.jsonl"))
TOLERANCE = 1e-3  # Kernels differ by processor.
# These follow the machine, the clock or a cache, or are prose.
VARYING = {"folder", "url", "kernels", "threads", "best", "median", "created", "cached_tokens"}
VARYING |= {"sample", "vector_source", "similarity_source"}


def read_cases(name):
    text = re.sub(r"\n +", " ", (HERE / "cases" / name).read_text(encoding="utf-8"))
    return [line for line in text.splitlines() if line and not line.startswith("#")]


def names(items):
    """As keys, since a record lets a mapping grow but not a list."""
    return dict.fromkeys(items, True)


def types_only(value):
    if isinstance(value, dict):
        return {k: v if k in ("model", "dtype") else types_only(v) for k, v in value.items()}
    if isinstance(value, list | tuple):
        return [types_only(item) for item in value[:1]]
    return "<number>" if type(value) in (int, float) else f"<{type(value).__name__}>"


def digest(value):
    """JSON with its floats rounded, and with a large array's shape and a sample in its place."""
    if isinstance(value, dict):
        return {k: types_only(v) if k in VARYING else digest(v) for k, v in value.items()}
    if isinstance(value, list | tuple):
        array = np.array(value, object)
        if array.size <= 12 or not all(type(x) in (int, float, type(None)) for x in array.flat):
            return [digest(item) for item in value]
        some = array.flat[np.linspace(0, array.size - 1, 6, dtype=int)].tolist()
        size = np.abs(np.nan_to_num(array.astype(float), posinf=0, neginf=0)).mean()
        return digest({"shape": array.shape, "some": some, "mean size": float(size)})
    if isinstance(value, float):
        return float(f"{value:.5g}") if math.isfinite(value) else str(value)
    return value


def same(then, now):
    if {type(then), type(now)} not in ({float}, {int, float}):
        return type(then) is type(now) and then == now
    if isinstance(then, int) and then == now:
        return False  # 5 became 5.0. But 1 may become 0.99999: JSON prints a whole float bare.
    return math.isclose(then, now, rel_tol=TOLERANCE, abs_tol=TOLERANCE)


def losses(then, now, place):
    """Says what `then` has and `now` lacks. What is new in a mapping is no loss."""
    if isinstance(then, dict) and isinstance(now, dict):
        if "failure" in now and "failure" not in then:
            yield f"{place} now fails: {now['failure']}"
            return
        for key, value in then.items():
            if key not in now:
                yield f"{place} > {key} is gone"
            elif key != "failure":  # Its wording is only for the message above.
                yield from losses(value, now[key], f"{place} > {key}")
    elif isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        for i, pair in enumerate(zip(then, now, strict=True)):
            yield from losses(*pair, f"{place}[{i}]")
    elif not same(then, now):
        yield f"{place} was {then!r:.200}, and is now {now!r:.200}"


def write(path, record):
    lines = (json.dumps(entry, separators=(",", ":")) + "\n" for entry in record.items())
    path.write_text("".join(lines))


def check(path, now):
    then = dict(map(json.loads, path.read_text().splitlines()))
    corrected = tuple(read_cases("corrected.txt"))
    lost = [loss for loss in losses(then, now, path.stem) if not loss.startswith(corrected)]
    if lost:
        raise AssertionError("\n".join([f"lost since {path.parent.name}:", *lost]))
