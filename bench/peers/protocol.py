"""How the benchmark talks to a peer's process, from both ends.

A request is a line of JSON, such as `["prompt", 512]`: a method's name and its arguments. The
answer is the method's result, as a line of JSON too.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def peak_memory() -> int:
    """The most bytes that this process has had resident. It needs Linux."""
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def wait_until_idle() -> None:
    """Thread pools spin for a while after their work, which would slow the next side down."""
    pause = 0.02
    for _ in range(500):
        before = time.process_time()
        time.sleep(pause)
        if time.process_time() - before < pause / 20:
            return
    sys.exit("a peer's threads never go to sleep")


def serve(server: object) -> None:
    # Libraries print as they please, so the answers get stdout to themselves.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        answer = getattr(server, method)(*arguments)
        wait_until_idle()
        print(json.dumps(answer), file=answers, flush=True)


def environment() -> dict[str, str]:
    """Spares the peers a fresh mapping for each large tensor, the network, and their chatter."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
    return kept | {
        "PYTHONPATH": str(Path(__file__).parents[1]),
        "MALLOC_MMAP_THRESHOLD_": str(2**32),
        "MALLOC_TRIM_THRESHOLD_": str(2**32),
        "HF_HUB_OFFLINE": "1",
        "HF_HUB_DISABLE_PROGRESS_BARS": "1",
        "TRANSFORMERS_VERBOSITY": "error",
        "PYTHONWARNINGS": "ignore",
        "CI": "true",  # OpenVINO's tools then send no usage statistics.
    }


class Peer:
    """A process that runs a module of this package, and sleeps between requests."""

    def __init__(
        self, python: Path, module: str, *arguments: object, variables: dict[str, str] | None = None
    ) -> None:
        self.command = [str(python), "-m", f"peers.{module}", *map(str, arguments)]
        self.process = subprocess.Popen(
            self.command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment() | (variables or {}),
            text=True,
        )

    def ask(self, method: str, *arguments: object) -> Any:
        assert self.process.stdin
        assert self.process.stdout
        print(json.dumps([method, *arguments]), file=self.process.stdin, flush=True)
        line = self.process.stdout.readline()
        if not line:
            sys.exit(f"a peer failed at `{method}`: {shlex.join(self.command)}")
        return json.loads(line)

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()

    def __enter__(self) -> "Peer":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
