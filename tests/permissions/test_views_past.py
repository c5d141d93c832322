"""The past in a view as a user: old bytes go to their owner, and old names need a folder that is still there."""

import shutil

import pytest

import fsarchive
from fsarchive.maintenance import prune
from fsarchive.posix import identity
from tests.access.people import ANN, BOB, EVE, give
from tests.archives import holds
from tests.permissions.test_views import readable, view
from tests.support import column, make, only, relative


def old_names(arc, person, top):
    return sorted(set(relative(view(arc, person).find(all_versions=True, kind="file"), top)))


def prune_all_but_the_ends(arc, monkeypatch):
    monkeypatch.setattr(prune.Rules, "kept", lambda _, scans, *others: {scans[0], scans[-1]})
    arc.prune(keep_last=1, yes=True)


def test_old_bytes_go_only_to_their_owner(arc, top):
    make(top, {"deleted": "deleted", "saved": "draft", "stays": "stays"})
    for path in top.glob("[ds]*"):
        give(path, ANN, 0o644)
    first = arc.ingest(top, content="store")
    (top / "deleted").unlink()
    (make(top, {"new": "final"}) / "new").rename(top / "saved")
    arc.ingest(top)
    assert readable(arc, EVE) == {b"stays", b"final"}
    assert readable(arc, ANN) == {b"stays", b"final", b"deleted", b"draft"}
    assert old_names(arc, EVE, top) == ["deleted", "saved", "stays"]
    with pytest.raises(PermissionError, match="only to its owner"):
        view(arc, EVE).cat(top / "saved", at=first)


@pytest.mark.parametrize("scanned_between", [False, True])
def test_a_new_account_with_an_old_uid_is_not_the_owner(arc, top, monkeypatch, scanned_between):
    monkeypatch.setattr(identity, "user_name", (names := {ANN.uid: "ann"}).get)
    give(make(top, {"home/diary": "secret", "other": ""}) / "home/diary", ANN, 0o600)
    give(top / "home", ANN, 0o700)
    arc.ingest(top, content="store")
    del names[ANN.uid]
    if scanned_between:
        arc.ingest(top)
    shutil.rmtree(top / "home")
    arc.ingest(top)
    names[ANN.uid] = "newcomer"
    assert old_names(arc, ANN, top) == ["other"]
    assert b"secret" in readable(arc, f"ann={ANN}")


@pytest.mark.parametrize("is_pruned", [False, True])
@pytest.mark.parametrize("end", ["deleted", "moved", "excluded", "replaced", "made again", "made anew"])
def test_beneath_a_folder_that_has_ended_a_user_sees_only_their_own(arc, top, monkeypatch, end, is_pruned):
    folder = make(top, {"p/d/theirs": "1", "p/d/sub/mine": "22", "p/other": "333"}) / "p/d"
    give(folder / "sub/mine", ANN, 0o600)
    first = arc.ingest(top, content="store", ignore_inodes=end == "made again")
    folder.chmod(0o700)
    arc.ingest(top)
    if end in ("moved", "replaced"):
        folder.rename(top / "e")
    elif end != "excluded":
        shutil.rmtree(folder)
    if end not in ("replaced", "made anew"):
        arc.ingest(top, exclude=["d/"] * (end == "excluded"))
    if end in ("replaced", "made again", "made anew"):
        folder.mkdir()
    arc.ingest(top)
    if is_pruned:
        prune_all_but_the_ends(arc, monkeypatch)

    assert old_names(arc, EVE, top) == ["p/other"]
    assert old_names(arc, ANN, top) == ["p/d/sub/mine", "p/other"]
    then = only(view(arc, ANN).du(top / "p", depth=0, at=first))
    assert (then["total_size"], then["total_files"], then["complete"]) == (5, 2, False)
    (top / "p").chmod(0o700)
    arc.ingest(top)
    assert old_names(arc, ANN, top) == []


def test_an_owner_restores_their_files_from_a_deleted_folder_of_others(arc, top, tmp_path):
    give(make(top, {"d/sub/mine": "mine", "d/theirs": "x", "other": ""}) / "d/sub/mine", ANN, 0o644)
    first = arc.ingest(top, content="store")
    shutil.rmtree(top / "d")
    arc.ingest(top)
    restored = view(arc, ANN).restore(top / "d", tmp_path / "out", at=first)
    files = [path for path in (tmp_path / "out").rglob("*") if path.is_file()]
    assert [path.read_text() for path in files] == ["mine"] and restored.problems


@pytest.mark.parametrize("mode", [0o700, 0o711])
def test_ones_own_file_in_a_closed_folder_stays_hidden_when_that_is_deleted(arc, top, tmp_path, mode):
    give(make(top, {"hr/dismissal/x/mail": "x", "other": ""}) / "hr/dismissal/x/mail", ANN, 0o644)
    give(top / "hr/dismissal", BOB, mode)
    arc.ingest(top, content="store")
    arc.ingest(top / "hr/dismissal")
    shutil.rmtree(top / "hr")
    arc.ingest(top)
    assert old_names(arc, ANN, top) == ["other"]
    assert "dismissal" not in view(arc, ANN).views()
    assert not holds(view(arc, ANN).export(tmp_path / "ann.fsa"), "dismissal")


def test_a_time_when_a_folder_was_closed_is_closed_in_an_export_too(arc, top, tmp_path):
    folder, scans = make(top, {"d/f": "x"}) / "d", []
    for mode in (0o700, 0o755, 0o700, 0o755):
        folder.chmod(mode)
        scans.append(arc.ingest(top))
    exported = fsarchive.open(view(arc, EVE).export(tmp_path / "eve.fsa"))
    for reader in (view(arc, EVE), exported):
        assert [len(reader.find("f", at=scan.scanned_at)) for scan in scans] == [0, 1, 0, 1]
        assert "f" not in column(
            reader.diff(top, from_=scans[1].scanned_at).then("select name_of(path) as name from result"),
            "name",
        )
    assert not exported.check()


@pytest.mark.parametrize(
    "sources", [["."], ["p/a", "p/b"], ["p/a", "."]], ids=["refresh", "siblings", "nested"]
)
def test_a_scan_beside_old_entries_does_not_open_them(arc, top, sources):
    (make(top, {"p/a/secret": "secret", "p/b/other": ""}) / "p").chmod(0o700)
    for source in sources:
        arc.ingest(top / source, content="store")
    (top / "p/a/secret").unlink()
    (top / "p").chmod(0o755)
    arc.ingest(top / "p/b")
    assert b"secret" not in readable(arc, EVE) and "p/a/secret" not in old_names(arc, EVE, top)
    for source in sources:
        arc.ingest(top / source, yes=True)
    assert old_names(arc, EVE, top) == ["p/b/other"]


def test_a_folder_stays_closed_without_the_source_that_saw_it_closed(arc, top, tmp_path):
    make(top, {"p/a/secret": "", "p/b/other": ""})
    arc.ingest([top / "p/a", top / "p/b"])
    (top / "p").chmod(0o700)
    arc.ingest(top / "p/b")
    exported = fsarchive.open(arc.export(tmp_path / "a.fsa", under=top / "p/a"))
    arc.forget(top / "p/b", yes=True)
    assert old_names(exported, EVE, top) == old_names(arc, EVE, top) == []


def test_a_source_beneath_a_folder_that_has_ended_shows_only_to_its_owner(arc, top):
    inner = make(top, {"g/inner/f": "", "other": ""}) / "g/inner"
    for path in (inner, inner / "f"):
        give(path, ANN, 0o755)
    arc.ingest(inner)
    arc.ingest(top)
    shutil.rmtree(top / "g")
    arc.ingest(top, yes=True)
    assert "inner" not in view(arc, EVE).views() and not len(view(arc, EVE).find("inner", all_versions=True))
    assert old_names(arc, ANN, top) == ["g/inner/f", "other"]
