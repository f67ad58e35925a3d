"""A Hugging Face Hub on loopback, with a second server as its CDN, and faults on request."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

LARGE = 20_000  # Files over this size go through the CDN, as LFS files do.


def etag_of(content):
    if len(content) > LARGE:
        return hashlib.sha256(content).hexdigest()
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status, headers):
        self.send_response(status)
        for name, value in ({"Content-Length": 0} | headers).items():
            self.send_header(name, str(value))
        self.end_headers()

    def do_GET(self):
        hub = self.server.hub
        on_cdn = self.server is hub.cdn
        hub.requests.append((self.command, self.path, self.headers, on_cdn))
        if hub.refusals:
            return self.reply(*hub.refusals.pop(0))
        if self.path.startswith("/old-name/"):
            return self.reply(307, {"Location": self.path.replace("/old-name/", "/org/tiny/")})
        repository, _, rest = self.path[1:].partition("/resolve/")
        revision, name = map(unquote, rest.split("/", 1))
        commit = hub.refs.get(revision, revision)
        if repository != "org/tiny":
            return self.reply(401, {"X-Error-Code": "RepoNotFound"})
        if commit not in hub.commits:
            return self.reply(404, {"X-Error-Code": "RevisionNotFound"})
        content = hub.commits[commit].get(name)
        headers = {"X-Repo-Commit": commit}
        if content is None:
            return self.reply(404, headers | {"X-Error-Code": "EntryNotFound"})
        etag = f'"{etag_of(content)}"'
        if len(content) > LARGE and not on_cdn:
            linked = {"X-Linked-Etag": etag, "X-Linked-Size": len(content), "ETag": '"pointer"'}
            return self.reply(302, headers | linked | {"Location": hub.url(hub.cdn) + self.path})
        return self.send_file(content, headers | {"ETag": f"W/{etag}"}, on_cdn)

    do_HEAD = do_GET

    def send_file(self, content, headers, on_cdn):
        hub = self.server.hub
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if hub.ranges else 0
        body = content[start:]
        self.reply(206 if start else 200, headers | {"Content-Length": len(body)})
        if self.command == "HEAD":
            return
        fault = hub.faults.pop(0) if on_cdn and hub.faults else None
        if fault == "corrupt":
            body = body[:-1] + bytes([body[-1] ^ 1])
        self.wfile.write(body[: len(body) // 2])
        if fault == "stall":
            hub.release.wait(60)
        if fault != "drop":
            self.wfile.write(body[len(body) // 2 :])


class FakeHub:
    def __init__(self, files):
        self.commits = {"a" * 40: files}
        self.refs = {"main": "a" * 40}
        self.requests = []
        self.refusals = []  # (status, headers) for the next requests.
        self.faults = []  # "drop", "stall" or "corrupt" for the next large downloads.
        self.ranges = True
        self.release = threading.Event()
        self.hub = self.start()
        self.cdn = self.start()

    def start(self):
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.hub = self
        server.handle_error = lambda *_: None  # Clients are killed on purpose.
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        return server

    def url(self, server):
        return f"http://127.0.0.1:{server.server_port}"

    def downloads(self):
        """The Range header of each request that reached the CDN."""
        return [headers.get("Range") for _, _, headers, on_cdn in self.requests if on_cdn]

    def stop(self):
        self.release.set()
        for server in (self.hub, self.cdn):
            server.shutdown()
            server.server_close()
