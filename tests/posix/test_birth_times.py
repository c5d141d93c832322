"""The column `btime`."""

from dataclasses import replace

import pytest

from fsarchive.posix import lister
from fsarchive.repository import groups
from tests import system
from tests.support import column, make, output_of, without_birth_times


@pytest.mark.parametrize("content", ["none", "hash"])
@pytest.mark.parametrize("native", [True, False])
def test_birth_times_are_those_of_stat(arc, root, monkeypatch, native, content):
    system.birth_times(make(root, {"d/f": "1", "large": "x" * 300_000}))
    monkeypatch.setattr(lister, "NATIVE", native and lister.NATIVE)
    (root / "link").symlink_to("d")
    arc.ingest(root, content=content)
    for path, born in arc.sql("select path, epoch_ms(btime) from entries").rows():
        assert born == int(output_of("stat", "-c", "%.3W", path).replace(b".", b""))


def test_gaining_birth_times_makes_no_new_version(arc, root, monkeypatch):
    system.birth_times(make(root, {"d/f": "1"}))
    with monkeypatch.context() as without:
        without_birth_times(without)
        arc.ingest(root)
    assert column(arc.sql("from versions"), "btime") == [None] * 3
    assert arc.ingest(root).changed == 0
    assert [bool(born) for born in column(arc.sql("from versions"), "btime")] == [True] * 3


def test_a_group_that_secured_ctime_before_there_were_birth_times_drops_them():
    older = groups.Group(("ctime", "ctime_ns"))
    assert "btime" in groups.dropped_columns({"times": older})
    assert "btime" not in groups.dropped_columns({"times": replace(older, columns=(*older.columns, "btime"))})
