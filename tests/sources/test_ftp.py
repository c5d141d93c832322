import ftplib
import itertools
import os
import random

import pytest

from fsarchive import errors
from tests.sources import servers
from tests.support import Link, column, make, model_hashes, recorded_hashes

pytestmark = pytest.mark.not_quick


@pytest.fixture(params=[(), ("MLSD", "MLST")], ids=["MLSD", "LIST"])
def url(request, root, tmp_path):
    with servers.ftp(root, tmp_path / "log", *request.param) as url:
        yield url


def hashes(root):
    return {path.removeprefix(os.fsencode(root)): sha256 for path, sha256 in model_hashes(root).items()}


def test_many_threads_read_the_right_files(arc, root, url):
    odd = ["a.csv", "a.csv?v=2", "a#b", ".hidden", " lead", "x -> y", "é;type=dir; 1 Jan 1 2020 z", "-l/f"]
    make(root, {name: name for name in odd} | {f"{n}/{n % 3}/f": str(n) for n in range(40)} | {"empty": ""})
    assert arc.ingest(url, content="hash").status == "ok"
    assert recorded_hashes(arc) == hashes(root)
    again = arc.ingest(url)
    assert (again.added, again.changed, again.removed) == (0, 0, 0)


def test_a_link_that_is_shown_as_a_file_is_no_copy_of_its_target(arc, root, url):
    make(root, {"a/only": "1", "b/other name": Link("../a/only")})
    arc.ingest([root / "a", f"{url}/b"], content="hash")
    assert not arc.compare(root / "a", f"{url}/b")


def test_the_ends_of_large_files_are_sampled(arc, root, url):
    data = random.Random(1).randbytes(9 << 20)
    make(root, {"a": data, "twin": data, "other": data[:-1] + b"!"})
    assert arc.ingest(url, content="duplicates").status == "ok"
    assert recorded_hashes(arc) == hashes(root) | {b"/other": None}


def test_a_login_that_the_server_hangs_up_on_is_tried_again(arc, root, url, monkeypatch):
    log_in, logins = ftplib.FTP.login, itertools.count()

    def dropping_the_first(*arguments, **options):
        if next(logins) == 0:
            raise EOFError
        return log_in(*arguments, **options)

    monkeypatch.setattr(ftplib.FTP, "login", dropping_the_first)
    make(root, {"f": "1"})
    assert arc.ingest(url, content="hash").status == "ok" and next(logins) > 1


def test_a_refused_folder_deletes_nothing(arc, root, url):
    make(root, {"locked/f": "1", "open/f": "2"})
    arc.ingest(url)
    (root / "locked").chmod(0)
    scan = arc.ingest(url)
    assert (scan.status, scan.removed, column(arc.sql("from scan_errors"))) == ("partial", 0, ["/locked"])
    assert arc.ingest(f"{url}/locked").removed == 0


def test_a_wrong_password_is_tried_once(arc, root, url, tmp_path):
    with pytest.raises(errors.AccessError, match="530"):
        arc.ingest(url.replace("ana:", "ana:not"))
    assert (tmp_path / "log").read_text().count("failed login") == 1


@pytest.mark.parametrize("tls", [False, True])
def test_vsftpd_which_lists_an_unreadable_folder_as_empty(arc, root, tmp_path, tls):
    make(root, {"locked/f": "1", ".hidden": "2", b"n\xe8": "3", "empty": {}, "link": Link("locked")})
    with servers.vsftpd(tmp_path) as url:
        assert arc.ingest(f"{url}{root}", content="hash", storage_options={"tls": tls}).status == "ok"
        assert recorded_hashes(arc) == model_hashes(root)
        assert column(arc.sql("from entries where kind = 'symlink'"), "name") == ["link"]
        (root / "locked").chmod(0o311)
        scan = arc.ingest(f"{url}{root}", storage_options={"tls": tls})
    assert (scan.status, scan.removed) == ("partial", 0)
