"""`previous`: the scan before the last, of the place in question."""

import fsspec
import pytest

from fsarchive import NotFoundError
from tests.support import column, command_line, make


def test_the_scans_of_other_sources_do_not_count(arc, root):
    ours, other = make(root / "ours", {"f": "1"}), make(root / "other", {"g": ""})
    arc.ingest(ours, content="store")
    arc.ingest(other)
    with pytest.raises(NotFoundError, match="ours has only one scan"):
        arc.ls(ours, at="previous")
    wanted = arc.ingest(make(ours, {"f": "22", "gone": "x"}))
    (ours / "gone").unlink()
    arc.ingest(make(ours, {"f": "333"}))
    before_last = arc.ingest(other)
    arc.ingest(other)

    assert arc.cat(ours / "f", at="previous") == b"22"
    assert command_line("cat", ours / "gone", "--at", "previous").out == "x"
    assert column(arc.find("f", under=ours, at="previous"), "size") == [2]
    assert column(arc.grep("22", ours, at="previous")) == [f"{ours}/f"]
    assert column(arc.diff(ours, from_="previous"), "change") == ["modified", "removed"]
    assert column(arc.diff(ours, to="previous"), "change") == ["modified", "added"]
    assert "-22" in arc.diff(ours / "f", from_="previous", patch=True)
    assert column(arc.report("lost", ours, from_="previous", all=True)) == [f"{ours}/gone"]
    assert fsspec.filesystem("fsarchive", archive=arc, at="previous").cat_file(f"{ours}/f") == b"22"
    assert arc.browse(ours, at="previous").at == arc.browse(ours, at=wanted.scanned_at).at
    assert column(arc.scans(at="previous"), "id")[-1] == before_last.id


def test_a_rescan_counts_for_the_folders_that_it_went_over(arc, root):
    arc.ingest(make(root, {"a/f": "1", "b/f": "1"}))
    arc.ingest(make(root, {"a/f": "22", "b/f": "22"}))
    arc.ingest(make(root, {"a/f": "333"}) / "a")
    sizes = [column(arc.stat(root / name, at="previous"), "size") for name in ("a/f", "b/f")]
    assert sizes == [[2], [1]]


def test_the_same_path_on_another_host_is_another_place(arc, root):
    for text in ("1", "22"):
        arc.ingest(make(root, {"f": text}))
    for _ in range(2):
        arc.ingest(root, host="other", yes=True)
    assert column(arc.stat(root / "f", at="previous"), "size") == [1]


@pytest.mark.parametrize("is_one_source", [False, True])
def test_one_run_over_several_folders_counts_as_one_scan(arc, root, is_one_source):
    if is_one_source:
        arc.ingest(make(root, {"a/f": "", "b/f": ""}))
    for text in ("1", "22"):
        make(root, {"a/f": text, "b/f": text})
        arc.ingest([root / "a", root / "b"])
    assert column(arc.find("f", under=root, at="previous"), "size") == [1, 1]
    assert column(arc.diff(root, from_="previous")) == [f"{root}/a/f", f"{root}/b/f"]
