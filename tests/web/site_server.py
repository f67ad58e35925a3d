"""A plain file server for a site, under a path of its own, and a tab that visits it."""

import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from viewer_tab import Tab

PREFIX = "/some/path/"


class Handler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def end_headers(self):
        for name, value in self.server.site.headers.items():
            self.send_header(name, value)
        super().end_headers()

    def do_GET(self):
        site = self.server.site
        site.requests.append(f"{self.path} {self.headers}")
        if not self.path.startswith(PREFIX):
            return self.send_error(404)
        self.path = "/" + self.path.removeprefix(PREFIX)
        self.directory = str(site.folder)
        name = urlsplit(self.path).path[1:]
        if name.endswith(".safetensors"):
            site.weights_may_go.wait(60)
        if name not in site.changes:
            return super().do_GET()
        body = site.changes[name]((site.folder / name).read_bytes())
        self.send_response(200)
        self.send_header("Content-Type", self.guess_type(name))
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)


class SiteServer:
    def __init__(self, folder, hub):
        self.folder = folder
        self.requests = []
        self.headers = {"Cache-Control": "no-store"}
        # What to make of a file's bytes, by its name.
        self.changes = {"site.js": lambda js: js.replace(b"http://127.0.0.1/no-hub", hub.encode())}
        self.weights_may_go = threading.Event()
        self.weights_may_go.set()
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.site = self
        self.server.handle_error = lambda *_: None  # Downloads are stopped on purpose.
        self.url = f"http://127.0.0.1:{self.server.server_port}{PREFIX}"
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self.weights_may_go.set()
        self.server.shutdown()
        self.server.server_close()


class SiteTab(Tab):
    def settle(self):
        """The example may be drawn; the model need not be ready."""
        self.page.wait_for_selector("main[aria-busy=false]", state="attached", timeout=120_000)
        self.page.wait_for_selector("[aria-busy=true]:not(.status)", state="detached")

    def wait_for_model(self):
        """What the page says if it did not open."""
        self.page.wait_for_selector(".status[aria-busy=false]", state="attached", timeout=180_000)
        self.settle()
        return "".join(self.texts(".status [role=alert]"))

    def open_from_hub(self, name):
        self.page.click("text=Other…")
        self.page.get_by_label("A model on the Hugging Face Hub").fill(name)
        self.page.click(".other-models .primary")
        return self.wait_for_model()

    def open_folder(self, folder):
        self.page.set_input_files("[type=file]", folder)
        return self.wait_for_model()

    def next_tokens(self, text):
        """Types a text, and gives the likeliest next tokens' probabilities."""
        self.type_text(text)
        return self.values(".outcome [data-tip]")[::2]
