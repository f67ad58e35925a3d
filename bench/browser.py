"""Measures the static site with GPT-2 in headless Chromium, on one thread, beside the program."""

import argparse
import contextlib
import functools
import gzip
import json
import shutil
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from playwright.sync_api import BrowserContext, Page, sync_playwright

MODEL = "openai-community/gpt2"
ROUNDS = 5
PROMPT, DECODE = 512, 64
SLOW_LINK = {"offline": False, "latency": 20, "downloadThroughput": 2.5e6, "uploadThroughput": 1e6}
WORDS = "the old man saw a red bird on the high wall and then went home to his wife".split()

# From the change of state until the frame after the last drawing.
REDRAW = """async (state) => {
  const start = performance.now();
  history.pushState(null, "", `#${new URLSearchParams(state)}`);
  dispatchEvent(new PopStateEvent("popstate"));
  while (document.querySelector("[aria-busy=true]")) await new Promise(requestAnimationFrame);
  await new Promise(requestAnimationFrame);
  const refusal = document.querySelector("[role=alert]");
  if (refusal) throw new Error(refusal.textContent);
  return performance.now() - start;
}"""

# Tokens a second, for the prompt and then for decoding.
SPEED = """async ([name, dtype, prompt, decode, rounds]) => {
  const model = await (await import("../clearhead.js")).load(name, { dtype, draft: "none" });
  const time = async (tokens, max_tokens) => {
    let best = Infinity;
    for (let round = 0; round < rounds; round++) {
      const ids = Array.from({ length: tokens }, (_, i) => 1000 + round + 7 * i);
      const start = performance.now();
      await model.generate(ids, { max_tokens, ignore_eos: true });
      best = Math.min(best, performance.now() - start);
    }
    return best / 1000;
  };
  const speeds = [prompt / (await time(prompt, 1)), decode / (await time(1, decode))];
  model.close();
  return [model.kernels, ...speeds];
}"""


class CountingHandler(SimpleHTTPRequestHandler):
    """A plain file server that counts what it sends."""

    sent = 0

    def copyfile(self, source: Any, outputfile: Any) -> None:
        while chunk := source.read(1 << 16):
            CountingHandler.sent += len(chunk)
            outputfile.write(chunk)

    def log_message(self, *_: Any) -> None:
        pass


def text_of(tokens: int, shift: int = 0) -> str:
    return " ".join(WORDS[(i + shift) % len(WORDS)] for i in range(tokens))


class TabMemory:
    """The peak memory of the tab's process, which also holds its worker."""

    def __init__(self, context: BrowserContext) -> None:
        assert context.browser is not None
        found = context.browser.new_browser_cdp_session().send("SystemInfo.getProcessInfo")
        self.ids = [each["id"] for each in found["processInfo"] if each["type"] == "renderer"]
        self.private = 0.0
        threading.Thread(target=self.sample, daemon=True).start()

    def read_mb(self, field: str) -> float:
        texts = [Path(f"/proc/{each}/status").read_text() for each in self.ids]
        return max(int(text.split(f"{field}:")[1].split()[0]) for text in texts) * 1024 / 1e6

    def sample(self) -> None:
        with contextlib.suppress(OSError, IndexError):  # The tab has closed.
            while True:
                self.private = max(self.private, self.read_mb("RssAnon"))
                time.sleep(0.02)

    def __str__(self) -> str:
        return f"peak {self.private:.0f} MB, {self.read_mb('VmHWM'):.0f} with Chromium's code"


def report_sizes(site: Path) -> None:
    def compressed(*patterns: str) -> float:
        files = [path for pattern in patterns for path in site.glob(pattern)]
        return sum(len(gzip.compress(path.read_bytes())) for path in files) / 1e6

    page = compressed("*.html", "*.css", "*.js", "lib/*", "page/*", "viewer/**/*.js", "example/*")
    print(f"gzipped: engine {compressed('engine/simd128_relaxed.*'):.2f} MB,", end=" ")
    print(f"page and whole example {page:.2f} MB")
    print(
        f"model: {sum(p.stat().st_size for p in (site / 'models' / MODEL).iterdir()) / 1e6:.0f} MB"
    )


def report_example(page: Page, url: str) -> None:
    network = page.context.new_cdp_session(page)
    network.send("Network.enable")
    network.send("Network.emulateNetworkConditions", SLOW_LINK)
    # The engine and the model come from a worker, which that limit does not reach.
    page.context.route("**/engine/*.wasm", lambda route: held.append(route))
    held: list[Any] = []
    start = time.perf_counter()
    page.goto(url, wait_until="commit")
    page.wait_for_selector("main[aria-busy=false] figure")
    seconds = time.perf_counter() - start
    print(f"example: shown after {CountingHandler.sent / 1e6:.2f} MB, {seconds:.1f} s at 20 Mbit/s")
    page.context.unroute_all(behavior="ignoreErrors")


def report_visit(page: Page, url: str, visit: str) -> TabMemory:
    start = time.perf_counter()
    page.goto(url)
    memory = TabMemory(page.context)
    page.wait_for_selector("#text:not([readonly])", timeout=300_000)
    print(f"{visit} visit: live after {time.perf_counter() - start:.1f} s, {memory}")
    return memory


def report_redraws(page: Page, memory: TabMemory) -> None:
    for view in ("model", "attention"):
        states = [{"view": view, "text": text_of(64, i), "query": -1} for i in range(11)]
        times = [page.evaluate(REDRAW, state) for state in states]
        median = statistics.median(times)
        print(f"64 tokens, {view}: median {median:.0f} ms, at most {max(times):.0f}, {memory}")
    state = {"view": "attention", "text": text_of(1024), "query": -1}
    steps: dict[str, dict[str, object]] = {
        "attention": {},
        "another head": {"head": 7},
        "another token": {"query": 500},
        "model": {"view": "model"},
        "steps": {"view": "steps"},
        "lens": {"view": "lens"},
    }
    for name, change in steps.items():
        seconds = page.evaluate(REDRAW, state | change) / 1000
        print(f"1,024 tokens, {name}: {seconds:.1f} s, {memory}")


def report_speed(page: Page, program: Path, dtype: str) -> None:
    flags = f"--threads 1 --prompt {PROMPT} -n {DECODE} --runs {ROUNDS} --dtype {dtype} --json"
    native = json.loads(subprocess.check_output([program, "bench", *flags.split()]))
    kernels, *speeds = page.evaluate(SPEED, [MODEL, dtype, PROMPT, DECODE, ROUNDS])
    for result, speed in zip(native["results"], speeds, strict=True):
        task, best = result["work"], result["best"]
        print(
            f"{dtype} {task}: {kernels} {speed:.0f} tokens/s, native {best:.0f}, {speed / best:.2f}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--site", type=Path, required=True)
    arguments = parser.parse_args()
    report_sizes(arguments.site)
    handler = functools.partial(CountingHandler, directory=arguments.site)
    server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/"
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as profile:

        @contextlib.contextmanager
        def new_browser() -> Iterator[Page]:
            # With a profile, downloads go to the disk, as they do for a visitor.
            with playwright.chromium.launch_persistent_context(
                profile,
                executable_path=shutil.which("chromium"),
                viewport={"width": 1366, "height": 900},
            ) as context:
                yield context.pages[0]

        with new_browser() as page:
            report_example(page, url)
        with new_browser() as page:
            report_visit(page, url, "first")
        with new_browser() as page:
            report_redraws(page, report_visit(page, url, "later"))
            page.goto(f"{url}licenses/")
            for dtype in ("bf16", "int8"):
                report_speed(page, arguments.build / "clearhead", dtype)


if __name__ == "__main__":
    main()
