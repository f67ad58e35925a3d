"""The live viewer's server, from a client that is no browser."""

import json
import socket
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

JSON = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def port(serving, fixtures):
    with serving("-m", fixtures / "gpt2") as url:
        assert urlsplit(url).hostname == "127.0.0.1"
        yield urlsplit(url).port


def ask(port, method, path, body=None, headers=JSON):
    connection = HTTPConnection("127.0.0.1", port, timeout=30)
    connection.request(method, path, body, headers)
    with connection.getresponse() as response:
        return response.status, response.read()


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200),
        ({"Host": "example.org"}, 403),
        ({"Host": "localhost.example.org"}, 403),
        ({"Host": ""}, 403),
        ({"Origin": "http://example.org"}, 403),
        ({"Origin": "http://localhost:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Cookie": "x" * 20_000}, 431),
    ],
)
def test_foreign_requests_are_refused(port, headers, status):
    assert ask(port, "GET", "/", headers=headers)[0] == status
    assert ask(port, "POST", "/page/study", "{}", JSON | headers)[0] == status


def test_oversized_bodies_are_refused_whole_or_in_chunks(port):
    assert ask(port, "POST", "/page/study", b" " * (2**20 + 1))[0] == 413
    assert ask(port, "POST", "/page/study", iter([b" " * 2**16] * 17))[0] == 413
    assert ask(port, "POST", "/page/study", iter([b" " * 2**16] * 15 + [b"{}"]))[0] == 200


def test_only_the_page_and_its_questions_are_served(port):
    assert ask(port, "GET", "/../README.md")[0] == 404
    assert ask(port, "GET", "/page/study")[0] == 405
    assert ask(port, "POST", "/page/study", "{}", {"Content-Type": "text/plain"})[0] == 415


@pytest.mark.parametrize(
    ("name", "body", "cause"),
    [
        ("study", "{", "JSON"),
        ("study", "[" * 100_000, "the question"),
        ("study", '{"text": [999999]}', "vocabulary"),
        ("study", '{"text": 5}', "text"),
        ("pattern", '{"kind": "decoder", "layer": 99, "head": 0}', "layer"),
        ("rows", '{"kind": "cross", "query": 0}', "kind"),
        ("blend", '{"vectors": [[1], [2, 3]], "similarity": [[1]]}', "table"),
        ("other", "{}", "other"),
    ],
    ids=range(8),
)
def test_a_bad_question_gets_its_cause(port, name, body, cause):
    assert cause in json.loads(ask(port, "POST", f"/page/{name}", body)[1])["error"]


def test_a_stalled_client_and_nonsense_hold_nobody_up(port):
    with socket.create_connection(("127.0.0.1", port)) as stalled:
        stalled.sendall(b"POST /page/study HTTP/1.1\r\nHost: loc")
        with socket.create_connection(("127.0.0.1", port)) as noise:
            noise.sendall(b"\x16\x03\x01 not HTTP\r\n\r\n")
            assert noise.recv(12) == b"HTTP/1.1 400"
        assert ask(port, "GET", "/")[0] == 200


def test_a_port_that_is_taken_is_reported(port, clearhead):
    assert "in use" in clearhead.error("view", "--no-model", "--port", port)
