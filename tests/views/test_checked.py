"""`checked_at` after many refreshes, against a plain model."""

import random

import duckdb
import pytest

import fsarchive
from fsarchive import names
from fsarchive.views import checked
from tests.support import column, make


@pytest.mark.parametrize("few", [0, checked._FEW])
def test_each_path_has_the_time_of_the_last_scan_that_went_over_it(arc, root, tmp_path, monkeypatch, few):
    monkeypatch.setattr(checked, "_FEW", few)
    monkeypatch.setattr(checked, "_SHORT", 80)
    folders = [str(root / name) for name in ("a", "a/x", "a/x/y", "a-b", "a b", "it's", "c")]
    make(root, {f"{folder}/f": "1" for folder in folders})
    chance, scans = random.Random(3), []
    for folder in (root, folders[0], root, *chance.sample(folders, len(folders))):
        scans.append((str(folder), arc.ingest(folder)))

    def wanted(paths, count):
        return {
            path: max(scan.scanned_at for top, scan in scans[:count] if names.within(path, top))
            for path in paths
        }

    def assert_times(result, count):
        found = dict(result.select("path", "checked_at").rows())
        assert found and found == wanted(found, count)

    for count in (2, 6, len(scans)):
        at = scans[count - 1][1] if count < len(scans) else None
        for result in (arc.sql("from entries", at=at), arc.ls(root, at=at), arc.ls(root / "a", at=at)):
            assert_times(result, count)
        assert_times(arc.stat(root / "a/x/y/f", at=at), count)
    [times] = arc.sql("select fully_scanned_at, scanned_at from sources").rows()
    assert times == (scans[2][1].scanned_at, scans[-1][1].scanned_at)

    monkeypatch.chdir(tmp_path / "test.fsa")
    with duckdb.connect() as stock:
        stock.execute((tmp_path / "test.fsa/views.sql").read_text())
        query = "select path, epoch_us(checked_at) from entries order by path"
        assert stock.execute(query).fetchall() == list(arc.sql(query).rows())

    # A version that ends keeps its time, in this archive and in one that was behind.
    behind = fsarchive.open(tmp_path / "behind.fsa", create=True)
    behind.merge(arc)
    (root / "a/x/f").unlink()
    arc.ingest(root)
    behind.merge(arc)
    for each in (arc, behind):
        assert_times(each.sql("from versions where ended = 'removed'"), len(scans))


def test_a_query_outside_the_refreshed_folders_is_as_it_was(arc, root):
    arc.ingest(make(root, {"a/f": "1", "b/f": "2", "c/f": "3"}))
    before = len(arc.ls(root / "a").query), len(arc.stat(root / "b/f").query)
    arc.ingest(root / "b")
    arc.ingest(root / "c")
    assert (len(arc.ls(root / "a").query), len(arc.stat(root / "b/f").query)) == before


def test_a_lost_log_can_be_repaired(arc, root, tmp_path):
    first = arc.ingest(make(root, {"a/f": "1", "b/f": "2"}))
    arc.ingest(root / "a")
    for path in (tmp_path / "test.fsa").rglob("catalog/scans/*"):
        path.unlink()
    arc = fsarchive.open()
    assert arc.check()
    arc.check(repair=True, yes=True)
    assert set(column(fsarchive.open().sql("from entries"), "checked_at")) == {first.scanned_at}
