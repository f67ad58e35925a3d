"""Training a new model on a text file, or fine-tuning one."""

import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from clearhead import _core
from clearhead._inputs import Path, Progress, show_progress
from clearhead.errors import refuse_unknown
from clearhead.results import Evaluation, TrainStep

if TYPE_CHECKING:
    from typing_extensions import Unpack


class TrainOptions(TypedDict, total=False):
    """As the flags of `clearhead train`. What is left out follows the preset, or the saved run."""

    model: Path
    preset: Literal["tiny", "small", "gpt2"]
    family: Literal["gpt2", "llama", "bert", "marian"]
    tokenizer: Path
    layers: int
    heads: int
    kv_heads: int
    width: int
    mlp_width: int
    norm: Literal["before", "after", "none"]
    positions: Literal["learned", "sinusoidal", "rotary", "relative", "none"]
    mask: bool
    residuals: bool
    bias: bool
    context: int
    steps: int
    batch: int
    accumulate: int
    learning_rate: float
    final_learning_rate: float
    warmup: int
    beta1: float
    beta2: float
    weight_decay: float
    clip: float
    dropout: float
    held_out: float
    seed: int
    column: str
    target_column: str
    encoding: str
    raw: bool
    quoting: bool
    eval_every: int
    save_every: int
    resume: bool
    overwrite: bool
    threads: int
    offline: bool


def train(
    file: Path,
    out: Path,
    *,
    on_step: Callable[[TrainStep], object] | None = None,
    on_evaluation: Callable[[Evaluation], object] | None = None,
    progress: Progress | bool = True,
    **options: "Unpack[TrainOptions]",
) -> Evaluation:
    """Writes a Hugging Face folder that `load` opens, and returns the last evaluation.

    If a callback raises, or Ctrl-C comes, the run is saved first, and `resume=True` goes on.
    """
    refuse_unknown(options, TrainOptions.__annotations__)
    report = show_progress(progress)

    def stepped(step: TrainStep) -> None:
        if report:
            report("training", step.step, step.steps)
        if on_step:
            on_step(step)

    def evaluated(now: Evaluation) -> None:
        if progress is True and sys.stderr is not None and now.val_loss is not None:
            print(f"\rstep {now.step}: held-out loss {now.val_loss:.4f}", file=sys.stderr)
        if on_evaluation:
            on_evaluation(now)

    keywords: dict[str, Any] = {
        name: os.fspath(value) if isinstance(value, os.PathLike) else value
        for name, value in options.items()
    }
    keywords |= {"on_step": stepped, "on_evaluation": evaluated, "progress": report}
    return _core.train(os.fspath(file), os.fspath(out), keywords)
