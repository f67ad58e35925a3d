"""A Hugging Face Hub on loopback, with a second server as its CDN, and faults on request."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

LARGE = 20_000  # Files over this size go through the CDN, as LFS files do.
CORS = {"Access-Control-Allow-Origin": "*", "Access-Control-Expose-Headers": "X-Repo-Commit, ETag"}


def etag_of(content):
    if len(content) > LARGE:
        return hashlib.sha256(content).hexdigest()
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status, headers):
        self.send_response(status)
        for name, value in ({"Content-Length": 0} | CORS | headers).items():
            self.send_header(name, str(value))
        self.end_headers()

    def do_GET(self):
        hub = self.server.hub
        on_cdn = self.server is hub.cdn
        hub.requests.append((self.command, self.path, self.headers, on_cdn))
        if hub.refusals:
            return self.reply(*hub.refusals.pop(0))
        for name, refusal in hub.refused_files.items():
            if self.path.endswith(name):
                return self.reply(*refusal)
        if self.headers.get("Authorization") == "Bearer made-up-invalid":
            message = "Invalid credentials in Authorization header"
            return self.reply(401, {"X-Error-Message": message})
        if self.path.startswith("/old-name/"):
            return self.reply(307, {"Location": self.path.replace("/old-name/", "/org/tiny/")})
        if self.path.startswith(f"/api/models/{hub.name}"):
            return self.send_json(self.path.removeprefix(f"/api/models/{hub.name}"))
        repository, _, rest = self.path[1:].partition("/resolve/")
        if repository != hub.name:
            return self.reply(401, {"X-Error-Code": "RepoNotFound"})
        revision, name = map(unquote, rest.split("/", 1))
        commit = hub.refs.get(revision, revision)
        if commit not in hub.commits:
            return self.reply(404, {"X-Error-Code": "RevisionNotFound"})
        content = hub.commits[commit].get(name)
        headers = {"X-Repo-Commit": commit}
        if content is None and hub.is_mirror:
            return self.reply(404, {})
        if content is None:
            return self.reply(404, headers | {"X-Error-Code": "EntryNotFound"})
        etag = f'"{etag_of(content)}"'
        if len(content) > LARGE and not on_cdn:
            linked = {"X-Linked-Etag": etag, "X-Linked-Size": len(content), "ETag": '"pointer"'}
            return self.reply(302, headers | linked | {"Location": hub.url(hub.cdn) + self.path})
        return self.send_file(content, headers | {"ETag": f"W/{etag}"}, on_cdn)

    do_HEAD = do_GET

    def send_json(self, route: str) -> None:
        hub = self.server.hub
        path, query = urlsplit(route)[2:4]
        kind, _, revision = unquote(path[1:]).partition("/")
        commit = hub.refs.get(revision, revision)
        if kind == "discussions":  # One to a page.
            page = int(parse_qs(query)["p"][0])
            shown = hub.discussions[page : page + 1]
            answer = {"discussions": shown, "start": page, "count": len(hub.discussions)}
        elif kind == "commits":
            answer = [{"id": commit}, {"id": hub.parents[commit]}]
        else:
            files = hub.commits.get(commit, ())
            answer = {"private": hub.private, "siblings": [{"rfilename": name} for name in files]}
        body = json.dumps(answer).encode()
        self.reply(200, {"Content-Length": len(body)})
        self.wfile.write(body)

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
            hub.stalled.set()
            hub.release.wait(60)
        if fault != "drop":
            self.wfile.write(body[len(body) // 2 :])


class FakeHub:
    def __init__(self, files):
        self.name = "org/tiny"
        self.commits = {"a" * 40: files}
        self.refs = {"main": "a" * 40}
        self.requests = []
        self.refusals = []  # (status, headers) for the next requests.
        self.refused_files = {}  # (status, headers) for every request of a file.
        self.is_mirror = False  # A mirror's 404 names no commit.
        self.private = False
        self.discussions = []
        self.parents = {}
        self.faults = []  # "drop", "stall" or "corrupt" for the next large downloads.
        self.ranges = True
        self.stalled = threading.Event()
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

    def convert(self, commit: str, parent: str, files: dict[str, bytes], **changes: object) -> None:
        """Opens a pull request, as the Hub's converter does but for `changes`."""
        number = len(self.discussions) + 1
        self.commits[commit], self.parents[commit] = files, parent
        self.refs[f"refs/pr/{number}"] = commit
        title = "Adding `safetensors` variant of this model"
        usual = {"title": title, "status": "open", "author": {"name": "SFconvertbot"}}
        self.discussions.append(usual | {"num": number, "isPullRequest": True} | changes)

    def downloads(self):
        """The Range header of each request that reached the CDN."""
        return [headers.get("Range") for _, _, headers, on_cdn in self.requests if on_cdn]

    def stop(self):
        self.release.set()
        for server in (self.hub, self.cdn):
            server.shutdown()
            server.server_close()
