import ssl
import subprocess
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest


class Reached(BaseHTTPRequestHandler):
    def do_HEAD(self) -> None:
        self.send_error(418)

    def log_message(self, *args: object) -> None:
        pass


@pytest.fixture
def certificate(clearhead, tmp_path) -> Iterator[Path]:
    """The self-signed certificate of a hub on loopback, which answers 418."""
    key, pem = tmp_path / "key", tmp_path / "trusted/hub.pem"
    pem.parent.mkdir()
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=hub -addext"
    make = [*request.split(), "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", pem]
    subprocess.run(make, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem, key)
    with HTTPServer(("127.0.0.1", 0), Reached) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        endpoint = f"https://127.0.0.1:{server.server_port}"
        clearhead.env = {"HF_HOME": str(tmp_path), "HF_ENDPOINT": endpoint}
        yield pem
        server.shutdown()


def test_an_unknown_authority_is_refused_with_the_way_to_trust_it(clearhead, certificate):
    assert "SSL_CERT_FILE" in clearhead.error("pull", "org/tiny")


def test_an_authority_in_ssl_cert_file_is_trusted(clearhead, certificate):
    clearhead.env["SSL_CERT_FILE"] = str(certificate)
    assert "HTTP 418" in clearhead.error("pull", "org/tiny")


def test_an_authority_in_ssl_cert_dir_is_trusted(clearhead, certificate):
    subprocess.run(["openssl", "rehash", certificate.parent], check=True)
    clearhead.env["SSL_CERT_DIR"] = str(certificate.parent)
    assert "HTTP 418" in clearhead.error("pull", "org/tiny")
