"""A scan of another folder or host changes no answer about this one."""

import pytest

import fsarchive
from tests.support import HOST, column, make


def told(result):
    return list(result), result.note


@pytest.mark.parametrize("host", [HOST, "other"])
def test_a_folder_with_a_source_inside_compares_as_before(arc, root, tmp_path, host):
    arc.ingest(make(root, {"a": "1", "inner/b": "2"}))
    first = arc.ingest(root / "inner", exclude="*.tmp")
    arc.ingest(make(root, {"new": "3"}))

    def answers():
        asked = (arc.diff(root), arc.diff(root, from_=first), arc.report("churn", root, min_files=1))
        return [told(result) for result in asked]

    before = answers()
    arc.ingest(make(tmp_path / "elsewhere", {"f": "1"}), host=host)
    assert answers() == before and column(arc.diff(root)) == [f"{root}/new"]


def test_a_diff_shows_that_a_labelled_folder_has_left_its_earlier_name(arc, root, tmp_path):
    arc.ingest(make(root, {"open": "open", "staff/salaries": "SECRET"}))
    (root / "staff").rename(root / "hr")
    arc.ingest(root)
    arc.ingest(root / "hr", vis="hr")
    arc.ingest(make(tmp_path / "elsewhere", {"f": "1"}), vis="hr")
    left = fsarchive.open(auths="hr").diff(root / "staff")
    assert column(left) == [f"{root}/staff", f"{root}/staff/salaries"]
    assert set(column(left, "change")) == {"removed"}


def test_growth_tells_of_no_other_host_s_pruned_scans(arc, root):
    arc.ingest(make(root, {"f": "1"}))
    for _ in range(2):
        arc.ingest(root, host="other", yes=True)
    arc.prune(keep_last=1, yes=True)
    assert "pruned" in arc.report("growth", f"other:{root}").note
    assert "pruned" not in arc.report("growth", f"{HOST}:{root}").note
