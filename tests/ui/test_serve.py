"""The server, over real connections on loopback."""

import csv
import io
import json
import signal
import ssl
import subprocess
from http.client import HTTPConnection, HTTPSConnection
from urllib.parse import urlencode, urlsplit

import pyarrow.parquet as pq
import pytest

import fsarchive
from fsarchive.ui.web.app import Logins, Visitor
from fsarchive.ui.web.listening import Listening
from fsarchive.ui.web.server import Server
from tests import system
from tests.support import COMMAND, HOST, make

DRAFT = "laptop:/home/field/paper/draft.md"

pytestmark = pytest.mark.not_quick


def fetch(url, path, *, method="GET", body=None, headers=None, tls=None, **params):
    """With the URL's token, unless `token` says otherwise."""
    parts = urlsplit(url)
    params = {"token": parts.query.removeprefix("token=")} | params
    connection = HTTPSConnection(parts.netloc, context=tls) if tls else HTTPConnection(parts.netloc)
    connection.request(method, f"{parts.path}{path}?{urlencode(params)}", body, headers or {})
    response = connection.getresponse()
    response.body = response.read()
    connection.close()
    return response


@pytest.fixture(scope="module")
def server(demo):
    with demo.serve(port=0) as running:
        yield running


def test_it_listens_on_loopback_with_a_new_token_each_time(server, demo):
    assert server.url.startswith("http://127.0.0.1:") and not server.is_exposed
    with demo.serve(port=0) as other:
        assert len(other.token) >= 32 and fetch(server.url, "api/start", token=other.token).status == 401
    with pytest.raises(ConnectionRefusedError):
        fetch(other.url, "")


@pytest.mark.parametrize("token", ["", "wrong", "é"])
def test_nothing_is_told_without_the_token(server, token):
    paths = ("api/start", "api/tree", "api/preview", "api/nonsense", "download/file", "download/tree.csv")
    answers = [fetch(server.url, path, token=token, place=DRAFT) for path in paths]
    assert {(answer.status, answer.body) for answer in answers} == {
        (401, b'{"error":"this needs a valid token"}')
    }
    page = fetch(server.url, "", token=token)
    assert page.status == 200 and b"demo" not in page.body
    assert "script-src 'self'" in page.headers["Content-Security-Policy"]


def test_the_token_may_come_in_a_header_or_a_form(server):
    assert (
        fetch(server.url, "api/tree", token="", headers={"Authorization": f"Bearer {server.token}"}).status
        == 200
    )
    posted = {"method": "POST", "token": "", "place": DRAFT}
    assert fetch(server.url, "download/file", body=f"token={server.token}", **posted).status == 200
    assert fetch(server.url, "download/file", body="x" * 5000, **posted).status == 413


def test_a_tab_needs_both_its_key_and_the_cookie(server):
    def sign_in(**headers):
        answer = fetch(server.url, "", headers=headers | {"Accept": "text/html"})
        assert answer.status == 303 and server.token not in str(answer.headers)
        assert "HttpOnly" in answer.headers["Set-Cookie"]
        key, cookie = answer.headers["Location"].removeprefix("?tab="), answer.headers["Set-Cookie"]
        return {"X-Fsarchive-Tab": key, "Cookie": cookie.partition(";")[0]}

    def status(headers, token=""):
        return fetch(server.url, "api/start", token=token, headers=headers).status

    first, elsewhere = sign_in(), sign_in()
    second = sign_in(Cookie=first["Cookie"])
    assert [status(first), status(first | {"Cookie": elsewhere["Cookie"]})] == [200, 401]
    for name, value in first.items():
        assert status({name: value}) == status({}, token=value.rpartition("=")[2]) == 401
    fetch(server.url, "sign-out", method="POST", headers=first)
    assert [status(first), status(second)] == [401, 200]


def test_each_token_is_asked_about_anew_and_gets_its_own_archive(arc, demo):
    readers = {"full": Visitor("", demo.requests), "empty": Visitor("", arc.requests)}
    logins, where = Logins(readers.get, readers.get, None), Listening(port=0)
    with Server(logins, "full", where) as server:
        counts = [json.loads(fetch(server.url, "api/tree", token=token).body)["count"] for token in readers]
        assert counts == [3, 0]
        del readers["full"]
        assert fetch(server.url, "api/tree").status == 401


@pytest.mark.parametrize(
    ("path", "params", "status"),
    [
        ("api/tree", {"place": "nas1:/nothing"}, 404),
        ("api/tree", {"offset": "many"}, 400),
        ("api/tree", {"method": "DELETE"}, 405),
        ("api/sql", {}, 400),
        ("download/file", {"place": "nas1:/nothing"}, 404),
        ("download/file", {"place": "nas1:/projects"}, 400),
        ("download/file", {"place": "nas1:/projects/README.txt"}, 404),
        ("download/tree.xlsx", {}, 400),
        ("download/preview.csv", {}, 400),
        ("views.sql", {}, 404),
    ],
)
def test_errors_are_one_line_with_a_fitting_status(server, path, params, status):
    answer = fetch(server.url, path, **params)
    assert answer.status == status and "\n" not in json.loads(answer.body)["error"]


def test_a_file_downloads_as_it_was_at_any_scan(server, demo):
    for at in ("", "2026-09-02"):
        assert fetch(server.url, "download/file", place=DRAFT, at=at).body == demo.cat(DRAFT, at=at or None)


def test_a_list_downloads_whole(server):
    table = pq.read_table(io.BytesIO(fetch(server.url, "download/search.parquet", search="*.log").body))
    lines = fetch(server.url, "download/search.jsonl", search="*.log").body.splitlines()
    assert table["path"].to_pylist() == [json.loads(line)["path"] for line in lines] and len(lines) == 400


def test_names_and_contents_stay_text(arc, root):
    name = 'é"; x=\r\nSet-Cookie: a.html'
    arc.ingest(make(root, {name: "<script>alert(1)</script>", "=1+1": ""}), content="store")
    with arc.serve(port=0) as server:
        file = fetch(server.url, "download/file", place=f"{HOST}:{root}/{name}")
        listed = fetch(server.url, "download/tree.csv", place=f"{HOST}:{root}")
    assert file.body == b"<script>alert(1)</script>" and "Set-Cookie" not in file.headers
    assert file.headers["Content-Disposition"].startswith(
        'attachment; filename="___ x__r_nSet-Cookie_ a.html"; '
    )
    assert file.headers["Content-Type"] == "application/octet-stream"
    assert file.headers["X-Content-Type-Options"] == "nosniff"
    rows = csv.DictReader(io.StringIO(listed.body.decode(), newline=""))
    assert [row["name"] for row in rows] == [name, "'=1+1"]


def test_a_proxy_may_keep_or_strip_the_base_path(demo):
    with demo.serve(port=0, base_url="https://lab.example/files") as server:
        assert server.url == f"https://lab.example/files/?token={server.token}"
        for path in ("files/", "files/api/tree", "api/tree"):
            assert fetch(f"http://127.0.0.1:{server.port}/", path, token=server.token).status == 200


def test_tls(demo, tmp_path):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    command = [system.program("openssl"), *request.split(), "-keyout", key, "-out", cert]
    subprocess.run(command, check=True, capture_output=True)
    with demo.serve(port=0, cert=cert, key=key) as server:
        assert server.url.startswith("https://")
        assert fetch(server.url, "api/tree", tls=ssl.create_default_context(cafile=cert)).status == 200


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"port": 70_000}, "0 to 65535"),
        ({"bind": ""}, "bind= is empty"),
        *(({"base_url": path}, "base_url=") for path in ("/a b?", "/50%", "/a/%2e%2E/", "/%2F", "/%7Bx%7D")),
        ({"key": "key.pem"}, "needs cert="),
        ({"cert": "missing.pem"}, "cannot read missing.pem"),
        ({"cert": __file__}, "PEM"),
    ],
)
def test_bad_options_are_refused(demo, options, complaint):
    with pytest.raises(fsarchive.ArchiveError, match=complaint):
        demo.serve(**options)


def test_a_port_that_is_taken(server, demo, cli, monkeypatch):
    assert "already in use" in cli("serve", "-a", demo.path, "--port", str(server.port), status=1).err
    monkeypatch.setattr("fsarchive.ui.web.server.USUAL_PORT", server.port)
    with demo.serve() as other:
        assert other.port != server.port


def test_the_command_prints_its_address_and_stops_on_a_signal(demo):
    command = [*COMMAND, "serve", "-a", demo.path, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().strip()
            assert fetch(url, "api/tree").status == 200
        finally:
            process.send_signal(signal.SIGTERM)
        log = process.stderr.read()
    assert process.returncode == 0 and "Traceback" not in log and urlsplit(url).query not in log
