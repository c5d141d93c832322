import getpass
import os
import stat

import asyncssh
import pytest
from fsspec.asyn import get_loop, sync

from fsarchive import errors, names
from tests.copies.conftest import backdate, statuses
from tests.sources.conftest import on
from tests.support import Link, column, entry_of, make, only, walk


@on("sftp")
def test_entries_match_lstat_and_links_are_not_followed(arc, source, root):
    make(
        root, {b"n\xe8": "1", b"n\xe9": "22", "d/new\nline": "3", "loop": Link("."), "broken": Link(b"\xff")}
    )
    os.mkfifo(root / "pipe")
    with pytest.raises(errors.AccessError, match="a link leads"):
        source.scan(arc, "loop")
    assert source.scan(arc, content="hash").status == "ok"
    rows = arc.sql("select path, kind, size, mode, uid, epoch(mtime), link_target from entries").rows()
    found = {names.decode(path): (*rest, target and names.decode(target)) for path, *rest, target in rows}
    entries = {path: entry_of(path, status) for path, status in walk(root).items()}
    assert found == {p: (*e[:4], e.mtime_ns // 10**9, e.link_target) for p, e in entries.items()}


@on("sftp")
@pytest.mark.parametrize("mode", [0o000, 0o400])
def test_an_unreadable_folder_is_kept(arc, source, root, mode):
    source.hold({"d/f": b"x"}).scan(arc)
    (root / "d").chmod(mode)
    scan = source.scan(arc)
    (root / "d").chmod(0o700)
    assert (scan.status, scan.removed) == ("partial", 0)


@on("sftp")
def test_a_hash_is_not_trusted_while_an_edit_could_leave_the_same_mtime(arc, source, root):
    make(root, {"f": "one"})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("time.time", lambda: (root / "f").stat().st_mtime)
        source.scan(arc, content="store")
    then = (root / "f").stat().st_mtime_ns
    os.utime(make(root, {"f": "two"}) / "f", ns=(then, then))
    source.scan(arc)
    assert arc.open_file(source.place("f")).read() == b"two"


@on("sftp")
def test_an_unknown_host_key_is_refused_and_a_password_is_not_kept(arc, source, tmp_path):
    (tmp_path / "none").touch()
    url = source.url.replace("//", "//me:hush@")
    with pytest.raises(errors.AccessError, match="host key"):
        arc.ingest(url, storage_options=source.options | {"known_hosts": str(tmp_path / "none")})
    row = only(arc.sql("from scans"))
    assert row["status"] == "failed"
    assert "hush" not in str(row)


@on("sftp")
def test_a_source_remembers_whose_view_of_the_server_it_is(arc, source):
    source.hold({"f": b"x"})
    source.options = source.options | {"username": getpass.getuser()}
    source.scan(arc)
    [mounts] = (found.mounts for found in arc._state().sources)
    assert mounts["/"].endswith(f" as {getpass.getuser()}")


@pytest.fixture
def vague(root):
    """Serves the root with no type bits in listings, and with none in the further replies that are named."""
    servers = []

    def start(*silent):
        def without_type(attrs):
            attrs.permissions, attrs.type = attrs.permissions & 0o7777, asyncssh.FILEXFER_TYPE_UNKNOWN
            return attrs

        class Anyone(asyncssh.SSHServer):
            def begin_auth(self, username):
                return False

        class Files(asyncssh.SFTPServer):
            async def scandir(self, path):
                for name in os.listdir(path):
                    status = os.lstat(os.path.join(path, name))
                    line = name if "long name" in silent else stat.filemode(status.st_mode).encode()
                    yield asyncssh.SFTPName(name, line, without_type(asyncssh.SFTPAttrs.from_local(status)))

            def lstat(self, path):
                attrs = asyncssh.SFTPAttrs.from_local(os.lstat(path))
                return without_type(attrs) if "lstat" in silent else attrs

        async def listen():
            keys = [asyncssh.generate_private_key("ssh-ed25519")]
            return await asyncssh.listen(
                "127.0.0.1", 0, server_factory=Anyone, server_host_keys=keys, sftp_factory=Files
            )

        servers.append(sync(get_loop(), listen))
        options = {"known_hosts": None, "client_keys": None, "agent_path": None, "config": None}
        return f"sftp://me@127.0.0.1:{servers[-1].get_port()}{root}", {"storage_options": options}

    yield start
    for server in servers:
        get_loop().call_soon_threadsafe(server.close)


@pytest.mark.parametrize("silent", ["long name", "lstat"])
def test_a_kind_is_learnt_where_a_listing_has_no_type_bits(arc, root, vague, silent):
    backdate(make(root, {"d/f": "bytes", "link": Link("d")}) / "d/f")
    url, options = vague(silent)
    assert arc.ingest(url, content="store", **options).status == "ok"
    kinds = dict(arc.sql("select name, kind from entries").rows())
    assert kinds == {root.name: "dir", "d": "dir", "f": "file", "link": "symlink"}
    assert arc.cat(f"{url}/d/f") == b"bytes"


def test_what_a_server_gives_no_kind_for_is_never_called_copied(arc, root, vague, tmp_path):
    make(root, {"d/f": "bytes", "empty": ""})
    url, options = vague("long name", "lstat")
    assert arc.ingest(url, content="hash", **options).status == "partial"
    assert set(column(arc.ls(url), "kind")) == {"unknown"}
    assert column(arc.sql(f"from directories where path = '{root}'"), "complete") == [False]
    arc.ingest(make(tmp_path / "other", {"empty": ""}), content="hash")
    assert statuses(arc.compare(url, tmp_path / "other", **options)) == {"d": "unknown", "empty": "unknown"}


@on("sftp")
def test_compare_sees_an_edit_that_keeps_the_size_and_mtime(arc, source, root, tmp_path):
    backdate(make(root, {"f": "one"}) / "f")
    source.scan(arc, content="hash")
    arc.ingest(here := make(tmp_path / "here", {"f": "one"}), content="hash")
    places, options = (source.place(""), here), {"storage_options": source.options}
    assert arc.compare(*places, **options)
    backdate(make(root, {"f": "two"}) / "f")
    assert statuses(arc.compare(*places, **options)) == {"f": "different"}
    assert statuses(arc.compare(*places[::-1], refresh=True, **options)) == {"f": "different"}


@on("sftp")
def test_verify_lets_a_scan_store_an_edit_that_keeps_the_size_and_mtime(arc, source, root):
    backdate(make(root, {"f": "one"}) / "f")
    source.scan(arc, content="store")
    backdate(make(root, {"f": "two"}) / "f")
    assert arc.verify(source.place(""), storage_options=source.options).tally("status") == {"corrupt": 1}
    source.scan(arc)
    assert arc.cat(source.place("f")) == b"two"
