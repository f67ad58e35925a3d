"""The speed section on a mixture of experts, beside llama.cpp in 8 bits."""

import dataclasses

from sections import speed
from setting import GRANITE, Setting


def run(setting: Setting) -> None:
    speed.run(dataclasses.replace(setting, dtypes=["int8"], peers=["llamacpp"]), (GRANITE,))
