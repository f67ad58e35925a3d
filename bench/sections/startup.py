"""From the start of a process to the first token, with the files in the system's cache."""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial

import report
from peers.protocol import environment
from setting import GPT2, Setting

PROMPT = "The Eiffel Tower is one of"
TARGET = 2


def ours(setting: Setting, model: str, dtype: str) -> tuple[float, str]:
    command = setting.clearhead("generate", model, dtype, PROMPT, "-n", "1", "--temperature=0")
    start = time.perf_counter()
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0
    ) as run:
        assert run.stdout
        first = run.stdout.read(1)
        taken = time.perf_counter() - start
        rest, complaint = run.communicate()
    if run.returncode != 0:
        sys.exit(complaint.decode())
    return taken, (first + rest).decode()


def llamacpp(setting: Setting, model: str, dtype: str, *kind: str) -> tuple[float, str]:
    job = [setting.info(model)["folder"], setting.store(model), dtype, str(setting.threads)]
    command = [setting.python("engines"), "-m", "peers.first_token", *job, PROMPT, *kind]
    result = json.loads(subprocess.check_output(command, env=environment()))
    return result["seconds"], result["text"]


def header(title: str) -> None:
    report.header(title, "weights", "clearhead", "llama.cpp", "ratio", "at most", "same token")


def race(setting: Setting, *sides: Callable[[], tuple[float, str]]) -> list[object]:
    """The cells of a row, from clearhead's time on."""
    # One more round than is counted, to bring the files into the cache.
    warm_up, *rounds = [[side() for side in sides] for _ in range(setting.rounds + 1)]
    own, peer = ([taken for taken, _ in side] for side in zip(*rounds, strict=True))
    median = statistics.median
    return [
        *(f"{min(times):.3f} ({median(times):.3f})" for times in (own, peer)),
        f"{min(own) / min(peer):.2f} ({median(own) / median(peer):.2f})",
        TARGET,
        "yes" if len({text.strip() for _, text in warm_up}) == 1 else "no",
    ]


def run(setting: Setting) -> None:
    report.heading("Start to first token")
    if "llamacpp" not in setting.peers:
        return report.paragraph("This needs llama.cpp among the peers.")
    header("seconds")
    for model in setting.models(GPT2):
        for dtype in setting.dtypes:
            sides = (partial(side, setting, model, dtype) for side in (ours, llamacpp))
            report.row(report.short_name(model), dtype, *race(setting, *sides))
    report.paragraph(
        "clearhead is timed as a whole process, on the checkpoint as published. llama.cpp reads a "
        "GGUF file converted beforehand, and is timed for linking its library, loading, tokenizing "
        "and one token, but not for starting the Python around it."
    )
