from typing import Any

import numpy as np
import numpy.typing as npt

Floats = npt.NDArray[np.float32]


def as_floats(value: Any, name: str) -> Floats:
    """Any real numbers, as aligned and contiguous float32."""
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} holds {array.dtype} values, but real numbers are expected")
    floats: Floats = np.require(array, np.float32, ["C", "A", "E"])
    return floats
