"""Starts the cases' servers on loopback, and sends them their requests."""

import base64
import contextlib
import http.client
import json
import re
import shlex
import subprocess
from urllib.parse import urlsplit

import numpy as np
from prometheus_client.parser import text_string_to_metric_families
from records import digest, names, read_cases, types_only

HEADERS = ["Allow", "WWW-Authenticate", "Access-Control-Allow-Origin", "X-Accel-Buffering"]


def join_chunks(whole, part, key=None):
    """Adds a stream up as a client would, since where it is cut is no promise."""
    if whole is None or part is None:
        return part if whole is None else whole
    if isinstance(whole, dict):
        return {k: join_chunks(whole.get(k), part.get(k), k) for k in whole | part}
    if key == "choices":
        return [join_chunks(whole[0], part[0])] if part else whole
    return whole + part if isinstance(whole, list) or key in ("text", "content") else part


def read_events(text):
    *chunks, last = re.findall(r"^data: (.*)\n\n", text, re.MULTILINE)
    whole = None
    for chunk in chunks:
        whole = join_chunks(whole, json.loads(chunk))
    return whole | {"last event": last}


def read_metrics(text):
    return {
        sample.name: {"type": family.type, "labels": names(sample.labels)}
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


def steady(body):
    """Without what is random or prose, and with packed floats unpacked for the tolerance."""
    if "id" in body:
        body["id"] = re.sub(r"-[0-9a-f]{16,}$", "-", body["id"])
    if "error" in body:
        body["error"]["message"] = types_only(body["error"]["message"])
    for item in body.get("data", ()):
        if isinstance(item.get("embedding"), str):
            floats = np.frombuffer(base64.b64decode(item["embedding"]), "<f4")
            item["embedding"] = {"base64": floats.tolist()}
    return body


def ask(port, case):
    method, path, *rest = shlex.split(case)
    body = rest.pop(0) if method == "POST" else None
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)) as client:
        client.request(method, path, body, dict(header.split(": ") for header in rest))
        response = client.getresponse()
        text = response.read().decode()
    kind = response.headers.get_content_type()
    result = {"status": response.status, "type": kind}
    result |= {name: response.headers[name] for name in HEADERS if name in response.headers}
    if response.status >= 400:
        result["failure"] = text
    if path == "/metrics":
        result["metrics"] = read_metrics(text)
    elif kind == "text/event-stream":
        result["body"] = steady(read_events(text))
    elif kind == "application/json" and text:
        result["body"] = steady(json.loads(text))
    return digest(result)


def visit(program, command, cases):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen([program, *shlex.split(command)], **pipes) as server:
        try:
            if not (line := server.stdout.readline()):
                return {command: {"failure": server.stderr.read().strip()}}
            printed = json.loads(line)
            url = urlsplit(printed["url"])
            answers = {f"{command}: {case}": ask(url.port, case) for case in cases}
        finally:
            server.terminate()
        itself = {"json": digest(printed), "host": url.hostname, "path": url.path}
        return {command: itself | {"status": server.wait(120)}} | answers


def requests(program):
    servers = {}
    for case in read_cases("requests.txt"):
        if case[0].islower():
            cases = servers[case] = []
        else:
            cases.append(case)
    return {k: v for server in servers.items() for k, v in visit(program, *server).items()}
