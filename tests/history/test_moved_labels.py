"""A labelled folder that is renamed or moved must not be recorded under the label of where it lands."""

import os
import shutil

import pytest

import fsarchive
from fsarchive.scan import moved_labels, workspace
from tests import system
from tests.archives import Machine, holds
from tests.support import make, output_of

TREE = {"open/f": "plain", "dept/hr/salaries": "classified", "dept/hr/2026/bonuses": "classified too"}


@pytest.fixture
def hr(arc, root):
    arc.ingest(make(root, TREE), content="store")
    arc.ingest(root / "dept/hr", vis="hr")
    return root / "dept/hr"


def leaks(arc, *words):
    return [
        p for word in ("salaries", "bonuses", "classified", *words) for p in holds(arc.path / "public", word)
    ]


def refused(arc, place, **options):
    with pytest.raises(fsarchive.ConfirmationError, match=r"looks like the folder .* is labelled") as caught:
        arc.ingest(place, **options)
    return str(caught.value)


@pytest.mark.parametrize(
    ("old", "new", "landed"),
    [
        ("dept/hr", "dept/people", "dept/people"),
        ("dept/hr", "open/people", "open/people"),
        ("dept", "division", "division/hr"),
        ("dept/hr/2026", "open/people", "open/people"),
    ],
)
def test_a_moved_folder_stops_the_scan_until_it_has_its_label(arc, root, hr, old, new, landed):
    (root / old).rename(root / new)
    message = refused(arc, root)
    assert (message.startswith(f"{root / landed} "), "vis='hr'" in message, "yes=True" in message) == (
        True,
    ) * 3
    assert leaks(arc, "people", "division") == []

    arc.ingest(root / landed, vis="hr")
    assert arc.ingest(root).status == "ok"
    assert leaks(arc, "people") == []
    assert len(fsarchive.open(auths="hr").find("bonuses")) == 1
    assert not arc.check()


def test_yes_accepts_it_for_good(arc, root, hr, cli):
    hr.rename(root / "people")
    arc.config("add", root)
    assert str(root / "people") in cli("ingest", status=1).err
    cli("ingest", root, "--yes")
    (root / "people").rename(root / "staff")
    arc.ingest(root)
    assert arc.cat(root / "staff/salaries") == b"classified"


def test_no_other_way_in(arc, root, hr, monkeypatch):
    monkeypatch.setattr(workspace, "FIRST_CHECKPOINT", 0)
    hr.rename(root / "people")
    hr.mkdir()
    arc.ingest(make(hr, {"new": "1"}))
    refused(arc, root)
    refused(arc, root / "people/2026")
    refused(arc, root / "people/2026", chunk_size=2)
    assert leaks(arc) == []


def test_it_is_known_after_it_was_recorded_as_deleted(arc, root, hr, tmp_path):
    away = hr.rename(tmp_path / "away")
    arc.ingest(root)
    refused(arc, away)
    away.rename(root / "back")
    refused(arc, root)


def test_a_label_on_the_outer_source_is_no_consent(arc, root, hr):
    hr.rename(root / "people")
    assert "'staff'" in refused(arc, root, vis="staff")
    assert arc.ingest(root / "people", vis="audit").visibility == "audit"


def test_a_label_inside_the_moved_folder_is_kept_too(arc, root, hr):
    arc.ingest(hr / "2026", vis="hr&board")
    hr.rename(root / "people")
    assert "vis='hr&board'" in refused(arc, root / "people", vis="hr")


@pytest.mark.parametrize("settings", [{"ignore_inodes": True}, {"only": "files"}])
def test_without_inodes_it_is_known_by_its_files(arc, root, settings):
    arc.ingest(make(root, {"hr/2026/bonuses": "1", "hr/2026/salaries": "22"}), **settings)
    arc.ingest(root / "hr", vis="hr")
    shutil.copytree(root / "hr", root / "people")
    shutil.rmtree(root / "hr")
    assert refused(arc, root).startswith(f"{root / 'people'} ")


def test_a_move_to_another_disk(arc, root, hr, mount):
    output_of("mv", hr, mount(root / "disk"))
    assert refused(arc, root).startswith(f"{root / 'disk/hr'} ")


def test_a_folder_whose_files_were_all_replaced_is_known_by_its_birth(arc, root):
    arc.ingest(make(root, {"hr": {}}))
    arc.ingest(root / "hr", vis="hr")
    system.birth_times(root)
    make(root / "hr", {"salaries": "classified"}).rename(root / "people")
    refused(arc, root)


def test_a_folder_whose_files_were_all_edited_is_known_by_their_inodes(arc):
    machine = Machine("nas")
    machine.scan(arc)
    machine.scan(arc, folder="/a", vis="hr")
    machine.tree.move("/r/a", "/r/c")
    machine.tree._nodes["/r/c"].mtime += 1
    with pytest.raises(fsarchive.ConfirmationError, match="/r/c "):
        machine.scan(arc, [("c/keep", b"edited")])


def test_a_reused_inode_is_another_folder(arc, root, mount, tmp_path):
    output_of(system.program("mkfs.ext4"), "-q", "-I", "256", tmp_path / "disk.img", "8M")
    mount(root, "-o", "loop", tmp_path / "disk.img")
    arc.ingest(make(root, {"hr/README": "1"}))
    arc.ingest(root / "hr", vis="hr")
    inodes = [(root / path).stat().st_ino for path in ("hr", "hr/README")]
    shutil.rmtree(root / "hr")
    make(root, {"new/README": "2"})
    assert [(root / path).stat().st_ino for path in ("new", "new/README")] == inodes
    assert arc.ingest(root).status == "ok"


def test_copies_single_files_and_open_folders_pass(arc, root, hr):
    shutil.copytree(hr / "2026", root / "published")
    os.rename(hr / "salaries", root / "open/salaries")
    arc.ingest(root)
    (root / "open").rename(hr / "open")
    assert arc.ingest(root).status == "ok"


def test_with_no_other_label_nothing_is_read(arc, root, monkeypatch):
    monkeypatch.setattr(moved_labels, "sql", None)
    arc.ingest(make(root, TREE), vis="hr")
    assert arc.ingest(make(root, {"new/f": "1"})).status == "ok"
