"""Large uploads go through a relay, and must still check certificates and use the user's proxy."""

import socket
import ssl
from base64 import b64encode
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address
from threading import Thread
from urllib.parse import urlsplit

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from fsarchive import errors
from fsarchive.storage.bucket import timeouts
from fsarchive.storage.bucket.objects import Objects
from fsarchive.storage.bucket.relay import Relay
from fsarchive.storage.location import BucketUrl

DATA = bytes(range(256)) * 4096


@pytest.fixture
def tls(s3, tmp_path, monkeypatch):
    """The bucket is reached by TLS. Gives the file with its certificate."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=store")
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False)
        .sign(key, hashes.SHA256())
    )
    pem, public, private = serialization.Encoding.PEM, tmp_path / "cert.pem", tmp_path / "key.pem"
    public.write_bytes(certificate.public_bytes(pem))
    private.write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(public, private)
    accept = s3.proxy.get_request

    def get_request():
        connection, address = accept()
        return context.wrap_socket(connection, server_side=True, do_handshake_on_connect=False), address

    monkeypatch.setattr(s3.proxy, "get_request", get_request)
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"https://127.0.0.1:{s3.proxy.port}")
    return public


class Forwarder(BaseHTTPRequestHandler):
    """A firm's proxy, which notes who asked for what."""

    rbufsize = 0

    def do_CONNECT(self):
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        self.forward(b"")

    def do_PUT(self):
        lines = [f"PUT {urlsplit(self.path).path} HTTP/1.1", *map(": ".join, self.headers.items()), "", ""]
        self.forward("\r\n".join(lines).encode())

    def forward(self, head):
        def copy(source, target):
            with suppress(OSError):
                while data := source.recv(1 << 16):
                    target.sendall(data)
                target.shutdown(socket.SHUT_WR)

        self.server.seen.append((self.command, self.headers.get_all("Proxy-Authorization")))
        with socket.create_connection(("127.0.0.1", self.server.target)) as store:
            store.sendall(head)
            Thread(target=copy, args=(store, self.connection), daemon=True).start()
            copy(self.connection, store)


@pytest.fixture
def forwarder(s3, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Forwarder) as server:
        server.seen, server.target = [], s3.proxy.port
        Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        for name in ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"):
            monkeypatch.setenv(name, f"http://ann:p%40ss@127.0.0.1:{server.server_port}")
        yield server
        server.shutdown()


def test_a_certificate_is_checked(s3, tls, monkeypatch):
    monkeypatch.setitem(timeouts.RETRIES, "max_retries", 0)
    with pytest.raises(errors.SystemFailure):
        Objects(BucketUrl(s3.url)).put("large", DATA)
    assert not s3.names()
    monkeypatch.setenv("SSL_CERT_FILE", str(tls))
    Objects(BucketUrl(s3.url)).put("large", DATA)
    assert s3.get("lab.fsa/large") == DATA


@pytest.mark.parametrize("method", ["PUT", "CONNECT"])
@pytest.mark.parametrize("exempt", ["example.invalid", "127.0.0.1", "127.0.0.0/8"])
def test_the_users_proxy_is_used_unless_the_store_is_exempt(
    s3, forwarder, request, monkeypatch, method, exempt
):
    if method == "CONNECT":
        monkeypatch.setenv("SSL_CERT_FILE", str(request.getfixturevalue("tls")))
    with monkeypatch.context() as patch:
        for name in ("no_proxy", "NO_PROXY"):
            patch.setenv(name, exempt)
        Objects(BucketUrl(s3.url)).put("large", DATA)
    login = f"Basic {b64encode(b'ann:p@ss').decode()}"
    assert forwarder.seen == ([(method, [login])] if exempt == "example.invalid" else [])
    assert s3.get("lab.fsa/large") == DATA


def test_an_endpoint_for_s3_alone_is_kept(s3, monkeypatch):
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", s3.environment["AWS_ENDPOINT_URL"])
    Objects(BucketUrl(f"{s3.top}/a b%é")).put("large", DATA)
    assert s3.get("a b%é/large") == DATA


def test_the_relay_serves_nobody_without_its_password(s3):
    relay = Relay()
    with socket.create_connection(("127.0.0.1", urlsplit(relay.url).port)) as connection:
        connection.sendall(f"CONNECT 127.0.0.1:{s3.proxy.port} HTTP/1.1\r\nHost: store\r\n\r\n".encode())
        assert connection.recv(100) == b""
    relay.close()
