"""How long the live viewer takes to change head on a long text, and how large a saved page is."""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

# From the menu's change until the new head has been painted.
CHANGE_HEAD = """async (head) => {
  const menu = document.querySelector("[data-key=Head]");
  const start = performance.now();
  menu.value = head;
  menu.dispatchEvent(new Event("change"));
  while (document.querySelector("[aria-busy=true]")) await new Promise((go) => setTimeout(go));
  await new Promise((go) => requestAnimationFrame(() => setTimeout(go)));
  return performance.now() - start;
}"""


def view(program: str, tokens: int, *flags: str) -> list[str]:
    return [program, "view", "--ids", ",".join(map(str, range(1000, 1000 + tokens))), *flags]


def time_head_changes(url: str) -> list[float]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1366, "height": 900})
        page.goto(f"{url}#head=0")
        page.wait_for_selector("#grid")
        page.wait_for_selector("[aria-busy=true]", state="detached")
        # Each head is new to the page, so none comes from its cache.
        return [page.evaluate(CHANGE_HEAD, head) for head in range(1, 12)]


def main(program: str) -> None:
    command = view(program, 1024, "--port", "0", "--json")
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout
            times = time_head_changes(json.loads(server.stdout.readline())["url"])
        finally:
            server.terminate()
    print(
        f"changing head, 1,024 tokens: {statistics.median(times):.0f} ms, {max(times):.0f} at most"
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "page.html")
        subprocess.run(view(program, 64, "--html", str(path)), check=True)
        print(f"a saved page, 64 tokens: {path.stat().st_size / 1e6:.2f} MB")


if __name__ == "__main__":
    main(sys.argv[1])
