"""The speed section on a model that the kernels were not tuned on."""

from sections import speed
from setting import LARGER, Setting


def run(setting: Setting) -> None:
    speed.run(setting, (LARGER,))
