"""Starts `clearhead serve`, and talks to it with little work, as it shares the server's cores."""

import contextlib
import json
import os
import socket
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

GPT2 = "openai-community/gpt2"


@dataclass
class Reply:
    status: int
    body: bytes
    first_event: float  # Seconds after the request was sent.

    def objects(self) -> list[dict[str, Any]]:
        """A stream's events, or else the one answer."""
        lines = [line.removeprefix(b"data: ") for line in self.body.splitlines()]
        return [json.loads(line) for line in lines if line.startswith(b"{")]


@dataclass
class Server:
    pid: int
    url: str

    def connect(self) -> socket.socket:
        port = int(self.url.split(":")[-1].removesuffix("/v1"))
        return socket.create_connection(("127.0.0.1", port), timeout=300)

    def ask(self, path: str, body: dict[str, Any] | bytes | None = None) -> Reply:
        with self.connect() as client:
            client.sendall(encode(path, body))
            return receive(client)

    def is_healthy(self) -> bool:
        with contextlib.suppress(ConnectionError):
            return self.ask("/health").status == 200
        return False


def encode(path: str, body: dict[str, Any] | bytes | None) -> bytes:
    """In HTTP/1.0, whose answers have no chunks to undo."""
    data = json.dumps(body).encode() if isinstance(body, dict) else body or b""
    head = f"{'GET' if body is None else 'POST'} {path} HTTP/1.0\r\nHost: localhost\r\n"
    return f"{head}Content-Length: {len(data)}\r\n\r\n".encode() + data


def receive(client: socket.socket, pause: float = 0) -> Reply:
    start, first_event, received = time.perf_counter(), 0.0, bytearray()
    while piece := client.recv(1024 if pause else 1 << 16):
        received += piece
        if not first_event and b"data: " in piece:
            first_event = time.perf_counter() - start
        if pause:
            time.sleep(pause)
    head, _, body = bytes(received).partition(b"\r\n\r\n")
    return Reply(int(head.split()[1]) if head else 0, body, first_event)


@contextlib.contextmanager
def serving_llama_cpp(program: str, gguf: str, slots: int, context: int) -> Iterator[Server]:
    """llama.cpp's llama-server, with `context` tokens for each slot."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [program, "-m", gguf, "--port", str(port), "--parallel", str(slots)]
    command += ["--ctx-size", str(slots * context), "--flash-attn", "on", "--cache-ram", "0"]
    command += ["--threads", str(len(os.sched_getaffinity(0))), "--threads-http", str(slots + 2)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            server = Server(process.pid, f"http://127.0.0.1:{port}/v1")
            while process.poll() is None and not server.is_healthy():
                time.sleep(0.1)
            yield server
        finally:
            process.terminate()


@contextlib.contextmanager
def serving(program: str, *flags: str) -> Iterator[Server]:
    command = [program, "serve", "--port", "0", "--quiet", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout is not None
        try:
            yield Server(process.pid, process.stdout.readline().strip())
        finally:
            process.terminate()
    if process.returncode != 0:
        raise SystemExit(f"the server ended with status {process.returncode}")
