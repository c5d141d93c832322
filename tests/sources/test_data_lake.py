import json
import socket
from datetime import UTC, datetime

import pytest

from fsarchive import errors
from tests import system
from tests.sources.lake import URL, Item, refusal
from tests.sources.servers import AZURE_KEY
from tests.support import column, only

ACL = "user::rw-,user:4c1d:r--,group::r--,mask::r--,other::---"


def scan(arc, lake, path="", **options):
    return arc.ingest(URL + path, storage_options=lake.options, **options)


@pytest.mark.parametrize(
    ("exchange", "expiry"), [(0, datetime(2022, 9, 1, 22, 58, 39, tzinfo=UTC)), (1, None)]
)
def test_recorded_replies_of_the_real_service(arc, lake, time_zone, exchange, expiry):
    time_zone("NPT-5:45")
    listed, rights = (
        json.loads(system.outside_data(f"adls-{name}.sample.json").read_text())["exchanges"]
        for name in ("list-paths", "get-access-control")
    )
    replies = {
        "list_paths": (200, listed[exchange]["headers"], json.dumps(listed[exchange]["body"]).encode()),
        "access_control": (200, rights[0]["headers"], b""),
    }
    lake.interfere = lambda operation, *_: replies.get(operation)
    scan(arc, lake)
    file, top = only(arc.stat(f"{URL}/file1")), only(arc.stat(URL))
    assert (file["kind"], file["size"], file["owner"], file["group_name"]) == (
        "file",
        0,
        "$superuser",
        "$superuser",
    )
    assert (file["permissions"], file["has_acl"], file["expires_at"]) == ("rw-r-----", False, expiry)
    assert file["mtime"] == datetime(2022, 8, 31, 22, 58, 40 + exchange, tzinfo=UTC)
    assert (top["permissions"], top["mtime"]) == ("rwxr-x---", datetime(2022, 8, 17, 22, 22, 51, tzinfo=UTC))


@pytest.mark.parametrize("content", ["none", "hash"])
def test_attributes_and_acls_only_where_the_bit_is_set(arc, lake, content):
    lake.put("d", Item(permissions="rwxrwxrwt"))
    lake.put("d/plain", Item(b"12", "rw-r----T"))
    lake.put("d/shared é", Item(b"123", "rw-r-----+", ACL, "ana", "lab", accessed=1_750_000_000))
    scan(arc, lake, content=content)
    row = only(arc.stat(f"{URL}/d/shared é"))
    assert (row["owner"], row["group_name"], row["permissions"]) == ("ana", "lab", "rw-r-----")
    assert (row["has_acl"], row["acl"], row["atime"].timestamp()) == (True, ACL, 1_750_000_000)
    assert row["url"] == f"http://127.0.0.1:{lake.server_port}/lab/box/d/shared%20%C3%A9"
    assert {row[name] for name in ("block_size", "replication", "uid", "allocated", "expires_at")} == {None}
    assert [only(arc.stat(f"{URL}/{path}"))["mode"] for path in ("d", "d/plain")] == [0o1777, 0o1640]
    assert [path for path in lake.asked("access_control") if path] == ["d/shared é"]

    lake.items["d/shared é"].acl = ACL.replace("4c1d", "77aa")
    assert scan(arc, lake).changed == 1
    assert only(arc.diff())["change"] == "metadata"


@pytest.mark.parametrize(("files", "page_size"), [(7, 2), (5001, 5000)])
def test_pages_are_followed_even_when_empty(arc, lake, files, page_size):
    lake.page_size, lake.empty_pages = page_size, True
    for number in range(files):
        lake.put(f"d/{number}", Item(b"x", accessed=number + 1))
    scan(arc, lake)
    assert dict(arc.sql("select name, epoch(atime) from files").rows()) == {
        str(n): n + 1 for n in range(files)
    }
    assert not lake.asked("blob")


def test_too_many_requests_are_made_again(arc, lake):
    def throttle(*request):
        return refusal(429, "TooManyRequests") if lake.requests.count(request) < 3 else None

    lake.put("d/f", Item(b"x", "rw-r-----+", ACL))
    lake.interfere = throttle
    assert scan(arc, lake, content="hash").status == "ok"
    assert len(arc.sql("from files where acl is not null and md5 is not null")) == 1


@pytest.mark.parametrize(
    ("reply", "page"),
    [(refusal(403, "AuthorizationPermissionMismatch"), None), (refusal(429, "TooManyRequests"), "1")],
)
def test_a_refused_folder_is_marked_and_the_crawl_goes_on(arc, lake, caplog, reply, page):
    lake.page_size = 1
    for path in ("hr/a", "hr/b", "open/c"):
        lake.put(path, Item(b"x"))
    scan(arc, lake)
    lake.put("open/d", Item(b"x"))
    lake.interfere = lambda *request: reply if request == ("list_paths", "hr", page) else None
    result = scan(arc, lake)
    assert (result.status, result.added, result.removed) == ("partial", 1, 0)
    assert column(arc.sql("from scan_errors")) == ["/hr"]
    assert "could not read /hr" in caplog.text
    assert dict(arc.du(URL).select("path", "complete").rows()) == {"/": False, "/hr": False, "/open": True}


def test_what_a_narrow_signature_hides_is_null_and_the_signature_is_not_kept(arc, lake):
    lake.put("f", Item(b"x", "rw-r-----+", ACL, accessed=5))
    lake.options = {
        "account_url": f"http://127.0.0.1:{lake.server_port}/lab",
        "sas_token": "sv=2021&sig=hush",
    }
    lake.interfere = lambda operation, *_: (
        None if operation == "list_paths" else refusal(403, "No", "sig hush")
    )
    assert scan(arc, lake).status == "partial"
    row = only(arc.stat(f"{URL}/f"))
    assert (row["has_acl"], row["acl"], row["atime"]) == (True, None, None)
    assert "hush" not in str(
        [list(arc.sql(f"from {view}")) for view in ("entries", "scan_errors", "sources")]
    )


def test_a_key_is_struck_from_a_servers_message(arc, lake):
    lake.interfere = lambda *_: refusal(401, "InvalidAuthenticationInfo", f"The key {AZURE_KEY} is wrong.")
    with pytest.raises(errors.AccessError, match=r"The key \*\*\* is wrong"):
        scan(arc, lake)
    assert AZURE_KEY not in only(arc.sql("from scans"))["message"]


@pytest.mark.parametrize("named", ["dfs", "blob"])
def test_each_api_is_asked_at_its_own_host(arc, lake, monkeypatch, named):
    resolve = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *rest: resolve("127.0.0.1", *rest))
    monkeypatch.setenv("no_proxy", "*")
    lake.put("d/f", Item(b"x", "rw-r-----+", ACL, accessed=5, tier="Cool"))
    lake.options = {
        "account_url": f"http://lab.{named}.localhost:{lake.server_port}/lab",
        "account_key": AZURE_KEY,
    }
    assert scan(arc, lake, content="store").status == "ok"
    row = only(arc.stat(f"{URL}/d/f"))
    assert (row["acl"], row["atime"].timestamp(), row["storage_class"]) == (ACL, 5, "Cool")
    assert arc.cat(f"{URL}/d/f") == b"x"


def test_another_accounts_connection_string_is_refused(arc, lake):
    with pytest.raises(errors.UsageError, match="for the account lab"):
        arc.ingest("abfss://box@other.dfs.core.windows.net", storage_options=lake.options)


def test_folders_below_the_depth_are_not_asked_for(arc, lake):
    lake.put("a/b/c/f", Item(b"x"))
    scan(arc, lake, max_depth=2)
    assert set(lake.asked("list_paths")) == {"", "a"}
