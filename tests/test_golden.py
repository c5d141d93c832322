"""Archives keep opening. `golden/format-N` was written by the first release of that format, and never changes."""

import os
import shutil

import pytest

import fsarchive
from fsarchive.version import FORMAT_VERSION
from tests.archives import Machine
from tests.support import CHECKOUT, column, only


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def golden(request, tmp_path):
    folder = shutil.copytree(CHECKOUT / f"tests/golden/format-{request.param}", tmp_path / "golden")
    return fsarchive.open(folder, auths="hr")


def test_it_reads_whole(golden):
    assert not golden.check(read_data=True)
    assert list(golden.sql("select root, visibility, chunk_size from sources order by root").rows()) == [
        ("/r", "", 0),
        ("/r/a", "hr", 2),
    ]
    assert column(golden.scans(), "status") == ["partial", "ok", "ok", "ok"]
    assert [golden.cat("/r/top", at=at) for at in ("2023-11-17T00:00Z", None)] == [b"second", b"third"]
    assert golden.cat(b"/r/a/n\xe8") == b"odd name"
    assert only(golden.du("/r", depth=0))["total_size"] == 20
    assert not only(golden.du("/r", depth=0, at="2023-11-17T00:00Z"))["complete"]
    assert set(golden.sql("select owner, group_name from versions").rows()) == {("first", None)}
    assert (len(golden.find("keep")), len(fsarchive.open(golden.path).find("keep"))) == (2, 1)
    assert column(golden.config(), "value") == ["/r"]


def test_it_takes_new_scans(golden):
    if os.geteuid():
        golden.columns("drop", "people", yes=True)  # its Unix group is root's
    Machine("new").scan(golden)
    assert (golden.hosts, len(golden.check())) == (["nas", "new"], 0)
