"""What was labelled or forgotten does not stay in the open under another name."""

import shutil

import pytest

import fsarchive
from tests import system
from tests.archives import holds
from tests.soak import long
from tests.support import HOST, column, make, without_birth_times


def open_bytes(arc):
    """Every stored file that a reader without auths can get, at any scan."""
    reader = fsarchive.open(arc.path)
    versions = reader.sql("select host, path, valid_from from versions where kind = 'file'").rows()
    return {reader.cat(f"{host}:{path}", at=time) for host, path, time in versions}


def exported(arc, tmp_path, **options):
    return arc.export(tmp_path / "export.fsa", **options)


@pytest.mark.parametrize("inner_label", [None, "pay"])
def test_a_label_covers_the_sources_nested_in_it(arc, root, tmp_path, inner_label):
    arc.ingest(make(root, {"open": "open", "hr/pay/2026/salaries": "SECRET"}), content="store")
    arc.ingest(root / "hr/pay", content="store", exclude=["x"], vis=inner_label)
    arc.ingest(root / "hr", vis="hr")
    assert open_bytes(arc) == {b"open"} and not holds(exported(arc, tmp_path), "salaries")
    assert fsarchive.open(auths="hr,pay").cat(root / "hr/pay/2026/salaries") == b"SECRET"


def test_a_label_covers_the_folders_earlier_names(arc, root, tmp_path):
    arc.ingest(make(root, {"open": "open", "staff/salaries": "SECRET"}), content="store")
    for old, new in (("staff", "people"), ("people", "hr")):
        (root / old).rename(root / new)
        arc.ingest(root)
    arc.ingest(root / "hr", vis="hr")
    assert open_bytes(arc) == {b"open"} and not holds(exported(arc, tmp_path), "salaries")
    assert len(fsarchive.open(auths="hr").find("salaries", all_versions=True)) == 3


@pytest.fixture
def renamed(arc, root):
    """`a` was renamed to `b`."""
    arc.ingest(make(root, {"open": "open", "a/salaries": "SECRET"}), content="store")
    (root / "a").rename(root / "b")
    arc.ingest(root)


def salaries(auths):
    return len(fsarchive.open(auths=auths).find("salaries", all_versions=True))


def test_another_label_on_an_earlier_name_needs_consent(arc, root, renamed):
    arc.ingest(make(root, {"a/rota": "new"}) / "a", vis="staff")
    with pytest.raises(fsarchive.ConfirmationError, match=f"{root}/a, which is labelled 'staff'"):
        arc.ingest(root / "b", vis="hr")
    assert f"{root}/a keeps the label 'staff'" in arc.ingest(root / "b", vis="hr", yes=True).note


def test_a_new_label_goes_to_the_earlier_names(arc, root, renamed):
    for label in ("hr", "board"):
        assert "another folder" not in arc.ingest(root / "b", vis=label).note
    assert [salaries("hr"), salaries("board"), len(arc.check())] == [0, 2, 0]


def test_a_label_tells_of_a_new_folder_at_an_earlier_name_and_never_takes_it_along(arc, root, renamed):
    arc.ingest(make(root, {"a/rota": "new"}))
    assert f"{root}/a is another folder now" in arc.ingest(root / "b", vis="hr").note
    with pytest.raises(fsarchive.ConfirmationError, match="labelled 'hr'"):
        arc.ingest(root / "b", vis="board")


@pytest.mark.parametrize("scans", [["one", "hr"], ["hr", "one"]])
def test_a_folder_that_moves_behind_a_label_takes_its_history_along(arc, root, scans):
    make(root, {"one/open": "open", "one/a/salaries": "SECRET", "hr/keep": ""})
    arc.ingest(root / "one", content="store")
    arc.ingest(root / "hr", vis="hr")
    (root / "one/a").rename(root / "hr/a")
    assert f"{root}/one/a" in arc.ingest([root / folder for folder in scans])[-1].note
    assert open_bytes(arc) == {b"open"} and salaries("hr") == 2


def test_a_plain_scan_never_labels_the_folder_that_took_a_moved_one_s_name(arc, root):
    make(root, {"one/inbox/first": "1", "hr/keep": ""})
    arc.ingest(root / "one")
    arc.ingest(root / "hr", vis="hr")
    (root / "one/inbox").rename(root / "hr/filed")
    make(root, {"one/inbox/second": "22"})
    assert (
        f"stays open in the history of {root}/one/inbox" in arc.ingest([root / "one", root / "hr"])[-1].note
    )
    assert [row["name"] for row in arc.ls(root / "one/inbox")] == ["second"]


@long
@pytest.mark.parametrize("scanned_between", [True, False])
def test_a_new_folder_at_an_earlier_name_is_not_labelled(arc, root, tmp_path, scanned_between):
    first = arc.ingest(make(root, {"copy/a": "new", "staff/salaries": "SECRET"}), content="store")
    behind, fresh = (fsarchive.open(tmp_path / name, create=True, auths="hr") for name in ("1.fsa", "2.fsa"))
    behind.merge(arc)
    (root / "staff").rename(root / "hr")
    if scanned_between:
        arc.ingest(root)
    arc.ingest(root / "hr", vis="hr")
    arc.ingest(root)
    arc.ingest(make(root, {"staff/rota": "new"}))
    assert arc.cat(root / "staff/rota") == b"new" and open_bytes(arc) == {b"new"}
    assert arc.compare(root / "staff", root / "copy")

    fresh.merge(arc)
    arc.ingest(root / "staff", exclude="*.tmp")  # a source of its own, with the same root
    everything = fsarchive.open(auths="hr")
    assert everything.compare(root / "staff", root / "copy")
    for other in (behind, fresh):
        for _ in range(2):
            other.merge(arc, take_labels=True)
    part = fsarchive.open(everything.export(tmp_path / "part.fsa", under=root / "staff"), auths="hr")
    for each in (everything, behind, fresh, part):
        for at, name, size in ((None, "rota", 3), (first.scanned_at, "salaries", 6)):
            assert column(each.ls(root / "staff", at=at), "name") == [name]
            assert column(each.du(root / "staff", at=at), "total_size") == [size]
        assert not each.check()
    assert column(everything.du(root, depth=0), "total_size") == [12]

    shutil.rmtree(root / "staff")
    (root / "hr").rename(root / "staff")
    with pytest.raises(fsarchive.ConfirmationError, match="labelled 'hr'"):
        arc.ingest(root)


def test_a_label_holds_under_another_name_of_this_machine(arc, root, monkeypatch):
    arc.ingest(make(root, {"open": "open", "hr/salaries": "SECRET"}), content="store")
    arc.ingest(root / "hr", vis="hr")
    monkeypatch.setenv("FSARCHIVE_HOST", "renamed")
    arc.ingest(root, content="store")
    assert open_bytes(arc) == {b"open"}


def test_forget_takes_earlier_names_and_says_where_the_bytes_remain(arc, root, cli):
    arc.ingest(make(root, {"scan1": "SECRET", "a/copy": "SECRET", "private": {}}), content="store")
    for old, new in (("scan1", "a/scan2"), ("a/scan2", "private/passport")):
        (root / old).rename(root / new)
        arc.ingest(root)
    assert str(root / "a/copy") in cli("forget", root / "private", "--yes").out
    assert set(column(arc.find(kind="file", all_versions=True), "name")) == {"copy"}


@pytest.mark.parametrize("pattern", ["hr/fire-bob", "/hr/fire-bob", "hr/**/fire-bob", "h?/fire-bob*"])
def test_excludes_name_no_labelled_or_unexported_path(arc, root, tmp_path, pattern):
    arc.ingest(make(root, {"open/a": "a", "hr/b": "b"}), exclude=[pattern, "*.tmp"])
    assert not holds(arc.export(tmp_path / "part.fsa", under=root / "open"), "fire-bob")
    arc.ingest(root / "hr", vis="hr")
    assert not holds(exported(arc, tmp_path), "fire-bob")
    settings = repr([list(arc.sql(f"from {view}")) for view in ("sources", "conf")] + [list(arc.config())])
    assert "fire-bob" not in settings and "*.tmp" in settings
    make(root, {"hr/fire-bob": "x"})
    arc.ingest(root)
    arc.ingest(root / "hr")
    assert not len(fsarchive.open(auths="hr").find("fire-bob"))


def test_a_label_covers_an_earlier_name_whose_files_were_replaced(arc, root):
    arc.ingest(make(root, {"open": "open", "staff/salaries": "SECRET"}), content="store")
    (root / "staff").rename(root / "hr")
    (make(root, {"hr/new": "new"}) / "hr/salaries").unlink()
    arc.ingest(root)
    arc.ingest(root / "hr", vis="hr")
    assert open_bytes(arc) == {b"open"}


@pytest.mark.parametrize("folder", [".", "hr", "hr/pay"])
def test_recording_a_folder_a_second_time_keeps_its_label(arc, root, folder):
    arc.ingest(make(root, {"open": "open", "hr/pay/salaries": "SECRET"}), content="store")
    arc.ingest(root / "hr", vis="hr")
    arc.ingest(root / folder, host="two", content="store", yes=True)
    assert open_bytes(arc) == {b"open"} and len(fsarchive.open(auths="hr").find("salaries")) == 2


def test_a_new_label_goes_to_the_nested_sources_that_had_the_old_one(arc, root):
    arc.ingest(make(root, {"hr/pay/salaries": "SECRET"}) / "hr/pay")
    for label in ("hr", "board"):
        arc.ingest(root / "hr", vis=label)
    assert [len(fsarchive.open(auths=auths).find("salaries")) for auths in ("hr", "board")] == [0, 1]


def test_forget_takes_a_file_that_was_moved_and_edited_but_no_other_on_its_inode(arc, top):
    arc.ingest(make(top, {"draft": "SECRET", "other": "other", "private": {}}), content="store")
    system.birth_times(top)
    inode = (top / "other").stat().st_ino
    (top / "other").unlink()
    assert (make(top, {"private/new": "SECRET too"}) / "private/new").stat().st_ino == inode
    for old, new in (("draft", "second"), ("second", "private/final")):
        (top / old).rename(top / new).write_text(f"SECRET, {new}")
        arc.ingest(top)
    arc.forget(top / "private", yes=True)
    assert open_bytes(arc) == {b"other"} and not holds(arc.path, "SECRET")


def test_without_birth_times_forget_tells_of_a_file_that_was_moved_and_edited(arc, root, monkeypatch):
    without_birth_times(monkeypatch)
    arc.ingest(make(root, {"draft": "SECRET", "private": {}}), content="store")
    (root / "draft").rename(root / "private/final").write_text("SECRET, and more")
    arc.ingest(root)
    (root / "private/final").unlink()
    assert arc.forget(root / "private", yes=True).possible_names == [f"{HOST}:{root}/draft"]


@pytest.mark.parametrize("forgotten", ["private", "private/case"])
def test_forget_takes_a_renamed_folders_history_but_no_other_folders(arc, root, forgotten):
    arc.ingest(make(root, {"open": "open", "hr/case/first": "before"}), content="store")
    shutil.rmtree(root / "hr")
    arc.ingest(root)
    arc.ingest(make(root, {"hr/case/witness/stays": "SECRET", "hr/case/deleted": "SECRET too"}))
    (root / "hr/case/deleted").unlink()
    arc.ingest(root)
    for old, new in (("hr", "staff"), ("staff", "private")):
        (root / old).rename(root / new)
        arc.ingest(root)
    arc.ingest(make(root, {"hr/case/last": "after"}))
    arc.forget(root / forgotten, yes=True)
    assert open_bytes(arc) == {b"open", b"before", b"after"} and not arc.check()
    assert not any(holds(arc.path, text) for text in ("SECRET", "witness", "deleted"))


def test_forget_tells_of_what_an_earlier_name_held_before_it_was_replaced(arc, root):
    arc.ingest(make(root, {"pay": "first", "private": {}}), content="store")
    (make(root, {"saved": "second"}) / "saved").rename(root / "pay")
    arc.ingest(root)
    (root / "pay").rename(root / "private/pay")
    arc.ingest(root)
    assert arc.forget(root / "private", yes=True).possible_names == [f"{HOST}:{root}/pay"]


def test_a_labelled_folder_is_not_passed_over_in_silence(arc, root, tmp_path, cli):
    arc.ingest(make(root, {"open": "open", "hr/salaries": "SECRET"}), content="store")
    arc.ingest(root / "hr", vis="hr")
    assert "1 labelled source" in cli("restore", root, tmp_path / "out", status=3).err
    assert "1 labelled source" in arc.verify(root).note
    assert "1 labelled source" in cli("forget", root, "--yes").out


def test_forget_takes_a_renamed_folder_in_which_everything_changed(arc, top):
    arc.ingest(make(top, {"open": "open", "old/a": "SECRET"}), content="store")
    system.birth_times(top)
    (top / "old").rename(top / "private")
    (make(top, {"private/b": "new"}) / "private/a").unlink()
    arc.ingest(top)
    arc.forget(top / "private", yes=True)
    assert open_bytes(arc) == {b"open"}


@pytest.mark.parametrize("home", ["thesis", "book"])
def test_what_only_passed_through_a_forgotten_folder_keeps_its_history(arc, root, home):
    first = arc.ingest(make(root, {"thesis/one": "old", "private/f": "SECRET"}), content="store")
    second = arc.ingest(make(root, {"thesis/one": "newer"}))
    for old, new in (("thesis", "private/thesis"), ("private/thesis", home)):
        (root / old).rename(root / new)
        arc.ingest(root)
    arc.forget(root / "private", yes=True)
    assert [arc.cat(root / "thesis/one", at=scan.id) for scan in (first, second)] == [b"old", b"newer"]
    assert open_bytes(arc) == {b"old", b"newer"}
