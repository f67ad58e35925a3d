"""Measures the static site with GPT-2 in headless Chromium, on one thread, beside the program."""

import argparse
import functools
import gzip
import json
import shutil
import statistics
import subprocess
import tempfile
import threading
import time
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
  const model = await (await import("./clearhead.js")).load(name, { dtype });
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


def tab_peak_mb(context: BrowserContext) -> float:
    """The peak resident memory of the tab's process, which also holds its worker."""
    assert context.browser is not None
    processes = context.browser.new_browser_cdp_session().send("SystemInfo.getProcessInfo")
    peaks = []
    for process in processes["processInfo"]:
        if process["type"] == "renderer":
            status = Path(f"/proc/{process['id']}/status").read_text()
            peaks.append(int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6)
    return max(peaks)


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


def report_first_visit(page: Page, url: str) -> None:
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
    network.send("Network.emulateNetworkConditions", SLOW_LINK | {"downloadThroughput": -1})
    for visit in ("first", "later"):
        start = time.perf_counter()
        page.reload()
        page.wait_for_selector("#text:not([readonly])", timeout=300_000)
        print(f"{visit} visit: live after {time.perf_counter() - start:.1f} s,", end=" ")
        print(f"peak {tab_peak_mb(page.context):.0f} MB")


def report_redraws(page: Page) -> None:
    for view in ("model", "attention"):
        states = [{"view": view, "text": text_of(64, i), "query": -1} for i in range(11)]
        times = [page.evaluate(REDRAW, state) for state in states]
        print(
            f"64 tokens, {view}: median {statistics.median(times):.0f} ms, at most {max(times):.0f}"
        )
    state = {"view": "attention", "text": text_of(1024), "query": -1}
    steps = {
        "attention": {},
        "another head": {"head": 7},
        "another token": {"query": 500},
        "model": {"view": "model"},
        "steps": {"view": "steps"},
        "lens": {"view": "lens"},
    }
    for name, change in steps.items():
        print(
            f"1,024 tokens, {name}: {page.evaluate(REDRAW, state | change) / 1000:.1f} s,", end=" "
        )
        print(f"peak {tab_peak_mb(page.context):.0f} MB")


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
        # With a profile, downloads go to the disk, as they do for a visitor.
        context = playwright.chromium.launch_persistent_context(
            profile,
            executable_path=shutil.which("chromium"),
            viewport={"width": 1366, "height": 900},
        )
        page = context.new_page()
        report_first_visit(page, url)
        report_redraws(page)
        page.goto(f"{url}licenses/")
        page.evaluate("history.replaceState(null, '', '/')")
        for dtype in ("bf16", "int8"):
            report_speed(page, arguments.build / "clearhead", dtype)
        context.close()


if __name__ == "__main__":
    main()
