"""Runs `clearhead serve`, and talks to it through the openai package or a bare socket."""

import http.client
import json
import os
import socket
import subprocess
import tempfile
import time

import openai
from prometheus_client.parser import text_string_to_metric_families


class Server:
    def __init__(self, program, model, *flags, env=None):
        self.log = tempfile.TemporaryFile()
        self.process = subprocess.Popen(
            [program, "serve", "-m", model, "--name", "m", "--port", "0", *map(str, flags)],
            stdout=subprocess.PIPE,
            stderr=self.log,
            env=os.environ | (env or {}),
        )
        self.url = self.process.stdout.readline().decode().strip()
        assert self.url, self.logged()
        self.port = int(self.url.split(":")[-1].removesuffix("/v1"))
        self.client = openai.OpenAI(base_url=self.url, api_key="none", max_retries=0)

    def logged(self):
        return os.pread(self.log.fileno(), 1 << 24, 0).decode()

    def close(self, stop=True):
        self.client.close()
        if stop:
            self.process.terminate()
        status = self.process.wait(120)
        self.process.stdout.close()
        assert status == 0, self.logged()

    def request(self, method, path, body=None, **headers):
        """The response, with its body as `text`."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        try:
            data = json.dumps(body) if isinstance(body, dict) else body
            named = {name.replace("_", "-"): value for name, value in headers.items()}
            connection.request(method, path, data, named)
            response = connection.getresponse()
            response.text = response.read().decode()
            return response
        finally:
            connection.close()

    def post(self, route, **body):
        response = self.request("POST", f"/v1/{route}", body)
        assert response.status == 200, response.text
        return json.loads(response.text)

    def complete(self, prompt, **body):
        return self.post("completions", prompt=prompt, **({"temperature": 0} | body))

    def refusal(self, route, body):
        """The status, and the error's field and message."""
        response = self.request("POST", f"/v1/{route}", body)
        error = json.loads(response.text)["error"]
        assert set(error) == {"message", "type", "param", "code"}
        return response.status, error["param"], error["message"]

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), timeout=120)

    def begin(self, route, version="1.1", **body):
        """Sends a request, and leaves its answer on the socket."""
        data = json.dumps(body)
        client = self.connect()
        client.sendall(
            f"POST /v1/{route} HTTP/{version}\r\nHost: localhost\r\nConnection: close\r\n"
            f"Content-Length: {len(data)}\r\n\r\n{data}".encode()
        )
        return client

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.request("GET", "/metrics").text)
        return sum(
            sample.value
            for family in families
            for sample in family.samples
            if sample.name == f"clearhead_{name}" and labels.items() <= sample.labels.items()
        )


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def read_all(client):
    with client, client.makefile("rb") as stream:
        return stream.read().decode()
