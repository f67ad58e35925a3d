"""Training a new model on a text file, or fine-tuning one."""

import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from clearhead import _core
from clearhead._inputs import Path, Progress, show_progress
from clearhead.errors import refuse_unknown
from clearhead.page import Page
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
    epochs: float
    label_column: str
    pair_column: str
    messages_column: str
    lora: int
    lora_alpha: float
    merge: bool
    dtype: Literal["auto", "f32", "bf16", "int8", "int4"]
    recompute: bool
    snapshots: int
    lesson: Literal["induction"]
    threads: int
    offline: bool


def train(
    file: Path | None,
    out: Path,
    *,
    on_step: Callable[[TrainStep], object] | None = None,
    on_evaluation: Callable[[Evaluation], object] | None = None,
    progress: Progress | bool = True,
    **options: "Unpack[TrainOptions]",
) -> Evaluation:
    """Writes a Hugging Face folder that `load` opens, and returns the last evaluation.

    `file` is None for a `lesson`.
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
            scores = "" if now.accuracy is None else f", accuracy {now.accuracy:.1%}"
            print(f"\rstep {now.step}: held-out loss {now.val_loss:.4f}{scores}", file=sys.stderr)
        if on_evaluation:
            on_evaluation(now)

    keywords: dict[str, Any] = {
        name: os.fspath(value) if isinstance(value, os.PathLike) else value
        for name, value in options.items()
    }
    keywords |= {"on_step": stepped, "on_evaluation": evaluated, "progress": report}
    return _core.train("" if file is None else os.fspath(file), os.fspath(out), keywords)


def view_training(folder: Path, text: str | None = None, *, dtype: str = "auto") -> Page:
    """A run's loss and, for each of its snapshots, what every head does on `text`."""
    source = _core.view_training(
        os.fspath(folder), [] if text is None else [text], {"dtype": dtype}
    )
    return Page(source, 1100, model_folder=os.fspath(folder))
