import socket
import subprocess
from contextlib import ExitStack
from threading import Thread

import pytest
from werkzeug import Request
from werkzeug.serving import make_server

from tests import system


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch, tmp_path):
    """These tests name real hosts, to see where a client would go. None may be looked up."""
    resolve, others = socket.getaddrinfo, []

    def guarded(host, *rest, **options):
        if host != "127.0.0.1":
            others.append(host)
            raise socket.gaierror(host)
        return resolve(host, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    monkeypatch.setenv("no_proxy", "*")
    # google-auth reads NO_GCE_CHECK once, and may have been imported before it was set.
    monkeypatch.setattr("google.auth.compute_engine._metadata._NO_GCE_CHECK", True)
    monkeypatch.setenv("CLOUDSDK_CONFIG", str(tmp_path / "gcloud"))
    for name in ("REQUESTS_CA_BUNDLE", "STORAGE_EMULATOR_HOST"):
        monkeypatch.delenv(name, raising=False)
    yield
    assert not others


@pytest.fixture
def setenv(monkeypatch):
    def setenv(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))

    return setenv


@pytest.fixture
def serve():
    """Starts a server that answers each request with `answer(request)`. Gives its URL and its list of requests."""

    def serve(answer, tls=None):
        requests = []

        @Request.application
        def application(request):
            request.get_data()
            requests.append(request)
            return answer(request)

        server = make_server("127.0.0.1", 0, application, threaded=True, ssl_context=tls)
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        stack.callback(server.shutdown)
        return f"{'https' if tls else 'http'}://127.0.0.1:{server.port}", requests

    with ExitStack() as stack:
        yield serve


@pytest.fixture
def tls(tmp_path):
    """A certificate and a key for `serve`, from an authority whose own certificate is `ca.pem`."""

    def certify(name, *options):
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", f"{name}.key"]
        command = ["req", "-x509", *key, "-subj", f"/CN={name}", "-out", f"{name}.pem", *options]
        subprocess.run([system.program("openssl"), *command], cwd=tmp_path, check=True, capture_output=True)

    certify("ca")
    extensions = ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"]
    certify("store", "-CA", "ca.pem", "-CAkey", "ca.key", *extensions)
    return tmp_path / "store.pem", tmp_path / "store.key"
