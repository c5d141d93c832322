import getpass
import os

import pytest

from fsarchive import errors, names
from tests.sources.conftest import on
from tests.support import Link, entry_of, make, only, walk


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
