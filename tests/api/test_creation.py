"""Where a new archive is made, and where not."""

from pathlib import Path

import pytest

import fsarchive
from fsarchive import NotFoundError
from tests.support import make


@pytest.fixture
def commands(arc, root):
    """For a place, each command that would make an archive there."""
    arc.ingest(make(root, {"list.csv": "path,size\n/a/b,1\n"}))
    return lambda place: {
        "ingest": ("-a", place, "ingest", root),
        "import": ("-a", place, "import", root / "list.csv", "--host", "far"),
        "merge": ("-a", place, "merge", arc.path),
        "export": ("export", place),
    }


@pytest.mark.parametrize("name", ["ingest", "import", "merge", "export"])
def test_a_command_makes_no_parents_and_says_what_it_made(commands, cli, tmp_path, name):
    command = commands(tmp_path / "usb/backups/lab.fsa")[name]
    assert "usb/backups does not exist" in cli(*command, status=1).err
    assert not (tmp_path / "usb").exists()
    (tmp_path / "usb/backups").mkdir(parents=True)
    assert "new archive" in cli(*command).out


def test_a_quiet_command_says_so_once(commands, cli, tmp_path):
    command = commands(tmp_path / "lab.fsa")["merge"]
    assert [cli(*command, "-q").err for _ in range(2)] == [f"Made a new archive at {tmp_path}/lab.fsa\n", ""]


def test_python_makes_parents_only_for_the_default(tmp_path, monkeypatch, capsys):
    with pytest.raises(NotFoundError):
        fsarchive.open(tmp_path / "no/lab.fsa", create=True)
    monkeypatch.delenv("FSARCHIVE")
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    paths = [fsarchive.open(create=True).path for _ in range(2)]
    assert capsys.readouterr().err == f"Made a new archive at {paths[0]}\n"


@pytest.mark.parametrize("inside", ["lab.fsa", ""])
def test_a_disk_that_held_an_archive_is_away(commands, arc, cli, disk, tmp_path, inside):
    usb = disk().plug(point := tmp_path / "usb")
    cli(*commands(point / inside)["merge"])
    opened = fsarchive.open(point / inside)
    usb.unplug()
    for command in commands(point / inside).values():
        assert f"no disk is mounted at {point}" in cli(*command, status=1).err
    if inside:
        with pytest.raises(fsarchive.ArchiveError):
            opened.merge(arc)
    assert not list(point.iterdir())
    (point / "mine").mkdir()
    fsarchive.open(point / "mine", create=True)


def test_mount_points_that_were_never_used(mount, tmp_path, monkeypatch):
    media = make(mount(Path("/media")), {"plain/file": "", "usb": {}})
    make(
        tmp_path,
        {"the nas/NOT MOUNTED": "", "fstab": f"# none\n\nnas:/x {tmp_path}/the\\040nas/ nfs noauto\n"},
    )
    monkeypatch.setattr("fsarchive.posix.mounts.FSTAB", tmp_path / "fstab")
    for point in (media / "usb", tmp_path / "the nas"):
        with pytest.raises(NotFoundError, match="no disk is mounted"):
            fsarchive.open(point / "lab.fsa", create=True)
        fsarchive.open(mount(point) / "lab.fsa", create=True)
    fsarchive.open(media / "plain/lab.fsa", create=True)
