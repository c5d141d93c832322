"""`find -0` and `sql -0`, as lists for rm."""

import os
import random
import subprocess
import time

import pytest

from fsarchive.posix import lister
from fsarchive.query import purge
from tests import system
from tests.archives import Machine
from tests.support import HOST, Link, column, make, output_of, relative

OLD = time.time() - 200 * 86_400


def printed(done, root):
    return sorted(os.path.relpath(os.fsdecode(path), root) for path in done.stdout.split(b"\0")[:-1])


@pytest.fixture
def scratch(arc, root):
    make(
        root,
        dict.fromkeys(("cold", "read", "written", "keep/cold", "d/keep/cold", "d/x.log", "d/y.log"), "1"),
    )
    for path in root.rglob("*"):
        os.utime(
            path,
            (time.time() if path.name == "read" else OLD, time.time() if path.name == "written" else OLD),
        )
    os.chown(root / "cold", 1, 2)
    os.chown(root / "read", 3, 4)
    arc.ingest(root)
    return root


@pytest.mark.parametrize(
    ("clock", "tests"),
    [
        ("mtime", "-mtime +90"),
        ("atime", "-atime +90"),
        ("ctime", "-ctime +90"),
        ("used", "-atime +90 -mtime +90"),
    ],
)
def test_each_time_equals_find(scratch, cli, clock, tests):
    done = cli("find", "--kind", "file", "--time", clock, "--older-than", "90d", "-0")
    expected = output_of(system.gnu("find"), scratch, "-type", "f", *tests.split(), "-print0")
    assert sorted(done.stdout.split(b"\0")) == sorted(expected.split(b"\0"))


@pytest.mark.parametrize(
    ("patterns", "left_out"),
    [
        (["keep"], {"keep/cold", "d/keep/cold"}),
        (["/keep/"], {"keep/cold"}),
        (["{root}/d"], {"d/keep/cold", "d/x.log", "d/y.log"}),
        (["*.log", "!y.log"], {"d/x.log"}),
        (["tmp", "cold/"], set()),
    ],
)
def test_excludes(arc, scratch, patterns, left_out):
    everything = set(relative(arc.find(kind="file"), scratch))
    for under in (scratch, None):
        found = arc.find(kind="file", under=under, exclude=[p.format(root=scratch) for p in patterns])
        assert everything - set(relative(found, scratch)) == left_out


@pytest.mark.parametrize(
    "pattern",
    [
        "{link}/d/café",
        "link/d/café/",
        "{link}/d/caf*",
        "{root}//d/./café",
        "{root}/d/../d/café",
        "../{cwd}/data/d/café",
        "{host}:{root}/d/café",
        "~/data/d/café",
        "café/.",
        "other/../café",
        "short/",
        "cafe\N{COMBINING ACUTE ACCENT}/",
    ],
)
def test_an_exclude_may_be_spelt_as_any_place(prebuilt, monkeypatch, pattern):
    arc, root = prebuilt({"d/café/f": "1", "d/other": "2", "d/short": Link("café")})
    link = root.with_name("link")
    if not link.exists():
        link.symlink_to(root)
    monkeypatch.chdir(root.parent)
    monkeypatch.setenv("HOME", str(root.parent))
    exclude = pattern.format(link=link, root=root, host=HOST, cwd=root.parent.name)
    assert relative(arc.find(kind="file", under=link / "d", exclude=exclude), root) == ["d/other"]


@pytest.mark.parametrize("pattern", [".", "./", "~/", "{root}/run [1]", "run [1]/"])
def test_an_exclude_may_be_the_working_folder_or_have_brackets(arc, root, monkeypatch, pattern):
    arc.ingest(make(root, {"run [1]/f": "1", "other": "2"}))
    monkeypatch.chdir(root / "run [1]")
    monkeypatch.setenv("HOME", str(root / "run [1]"))
    assert relative(arc.find(kind="file", exclude=pattern.format(root=root)), root) == ["other"]


@pytest.mark.parametrize("name", ["keep", "#recycle"])
def test_an_exclude_may_name_a_sources_root(arc, root, name):
    make(root, {f"{name}/f": "1", "work/g": "2"})
    arc.ingest([root / name, root / "work"])
    for under in (root, None):
        assert relative(arc.find(kind="file", under=under, exclude=f"{name}/"), root) == ["work/g"]
    assert len(arc.find(kind="file", under=root / name, exclude=f"{name}/")) == 1


def test_a_tag_that_no_path_has_is_told_of(scratch, cli):
    assert "No path has a tag 'hlod'" in cli("find", "--tag", "hlod=", "-0").err


def test_any_of_several_owners_or_groups(scratch, cli):
    assert printed(cli("find", "--owner", "1", "--owner", "3", "-0"), scratch) == ["cold", "read"]
    assert printed(cli("find", "--group", "2", "--group", "4", "--owner", "3", "-0"), scratch) == ["read"]


def test_the_filters_must_hold_for_the_live_file(scratch, cli):
    output_of(
        "sh",
        "-c",
        "touch -a cold; rm d/x.log; mkdir d/x.log; mv keep real; ln -s real keep; rm d/keep/cold",
        cwd=scratch,
    )
    done = cli("find", "--under", scratch, "--kind", "file", "--time", "used", "--older-than", "90d", "-0")
    assert (printed(done, scratch), "Passed over 4 paths" in done.err) == (["d/y.log"], True)


@pytest.mark.parametrize(
    ("arguments", "gone"),
    [
        (["--older-than", "90d", "--exclude", "keep"], ["old", "old/sub", "old/sub/f"]),
        (["old", "--kind", "dir", "--older-than", "90d", "--exclude", "keep"], ["old"]),
        (["old"], []),
    ],
)
def test_a_folder_is_printed_only_if_all_in_it_may_go(arc, root, cli, arguments, gone):
    spared = ["excluded/old/keep", "young/old/f", "edited/old/f", "labelled/old/hr/f", "unscanned/old/x.raw"]
    make(root, dict.fromkeys(["old/sub/f", *spared], "1"))
    for path in {root, *root.rglob("*")} - {root / "young/old/f"}:
        os.utime(path, (OLD, OLD))
    arc.ingest(root / "labelled/old/hr", vis="hr")
    arc.ingest(root, exclude="*.raw")
    (root / "edited/old/f").write_text("2")
    done = cli("find", *arguments, "-0")
    assert (printed(done, root), "does not match" in done.err) == (gone, True)
    subprocess.run(["xargs", "-0", "-r", "rm", "-rf", "--"], input=done.stdout, check=True)
    assert all((root / path).exists() for path in spared)


def test_a_mount_without_access_times_gives_no_list_by_use(arc, root, mount):
    os.utime(make(mount(root, "-t", "tmpfs", "-o", "noatime", "tmpfs"), {"f": "1"}) / "f", (OLD, OLD))
    arc.ingest(root)
    assert [len(list(arc.find("f", time=t, older_than="90d").raw_paths())) for t in ("used", "mtime")] == [
        0,
        1,
    ]


def keep_no_atime(path):
    output_of(system.program("chattr"), "+A", path)


@pytest.mark.parametrize("native", [True, False])
@pytest.mark.parametrize("content", ["none", "hash"])
def test_files_in_a_folder_that_keeps_no_access_times_have_none(
    arc, root, disk, monkeypatch, native, content
):
    monkeypatch.setattr(lister, "NATIVE", native and lister.NATIVE)
    (disk().plug(root).folder / "blind").mkdir()
    keep_no_atime(root / "blind")
    for path in make(root, {"blind/f": "1", "cold/f": "2"}).glob("*/f"):
        os.utime(path, (OLD, OLD))
    arc.ingest(root, content=content)
    assert column(arc.find("f", time="used", older_than="90d")) == [str(root / "cold/f")]
    assert column(arc.report("cold", root, older_than="90d")) == [str(root / "cold")]


@pytest.mark.parametrize(("kind", "listed"), [("file", "cold/f"), ("dir", "cold")])
def test_a_single_file_that_keeps_no_access_time_is_withheld(arc, root, disk, kind, listed):
    make(disk().plug(root).folder, {"blind/f": "1", "cold/f": "2"})
    keep_no_atime(root / "blind/f")
    for path in ("blind/f", "cold/f", "blind", "cold"):
        os.utime(root / path, (OLD, OLD))
    arc.ingest(root)
    found = arc.find(kind=kind, time="used", older_than="90d").raw_paths()
    assert list(found) == [bytes(root / listed)]


def test_another_hosts_paths_need_its_name(arc, cli):
    Machine("nas").scan(arc)
    assert "--host" in cli("find", "keep", "-0", status=2).err
    cli("find", "keep", "--under", "/r/a", "-0", status=2)
    assert cli("find", "keep", "--under", "nas:/r/a", "-0").stdout == b"/r/a/keep\0"
    assert cli("find", "keep", "--host", "nas", "-0").stdout == b"/r/a/keep\0/r/b/keep\0"
    assert cli("find", "--host", "nas", "-0").stdout == b"/r/a/keep\0/r/b/keep\0"  # and no folder


def test_another_disk_at_the_mount_point_is_not_purged(arc, root, disk, cli):
    first = disk().plug(root / "usb")
    arc.ingest(make(root / "usb", {"f": "1"}), host="red")
    first.unplug()
    make(disk().plug(root / "usb").folder, {"f": "1"})
    assert cli("find", "f", "--host", "red", "-0").stdout == b""
    first.plug(root / "moved")
    assert printed(cli("find", "f", "--host", "red", "-0"), root) == ["moved/f"]


@pytest.mark.parametrize("native", [True, False])
def test_no_path_leads_through_a_link_that_took_a_folder_s_place(arc, root, monkeypatch, native):
    monkeypatch.setattr(lister, "NATIVE", native and lister.NATIVE)
    arc.ingest(make(root, {"a/f": "", "a/b/f": "", "c/f": ""}))
    (root / "a").rename(root.parent / "moved")
    (root / "a").symlink_to("../moved")
    assert list(arc.find("f").raw_paths()) == [bytes(root / "c/f")]


class EveryName:
    def __contains__(self, name):
        return True


@pytest.mark.parametrize("seed", range(3))
def test_one_look_up_for_a_folder_equals_one_for_each_path(arc, root, mount, monkeypatch, seed):
    chance = random.Random(seed)
    tree = {f"{a}/{b}/{c}": "1" for a in "abc" for b in "def" for c in "gh"}
    make(root, tree)
    gone, nested, late = (root / a / b for a, b in zip("abc", chance.sample("def", 3), strict=True))
    make(mount(gone), {"g": "1"})
    arc.ingest(nested)
    arc.ingest(root)
    output_of("umount", gone)
    make(mount(late), {"g": "1"})
    covered = nested / "g"
    output_of("mount", "--bind", late / "g", covered)

    def answers():
        said = []
        searches = (arc.find(), arc.find(kind="dir"), arc.find(kind="file"))
        return [list(found.raw_paths(said.append)) for found in searches], said

    try:
        quick = answers()
        monkeypatch.setattr(purge, "_last_names", lambda _: EveryName())
        assert quick == answers()
    finally:
        output_of("umount", covered)
    kept = {root / path for path in tree if (root / path).parent not in (gone, late)} - {covered}
    assert quick[0][2] == sorted(map(bytes, kept))


def test_sql_prints_raw_paths(arc, root, cli):
    arc.ingest(make(root, {b"a\n\xff": "1"}))
    for query in ("from files", "select parent || '/' || name from files"):
        assert cli("sql", query, "-0").stdout == bytes(root) + b"/a\n\xff\0"
    Machine("nas").scan(arc)
    for query in ("from files", "select size from files", "select name, ext from files", "select null::text"):
        assert not cli("sql", query, "-0", status=2).stdout


@pytest.mark.parametrize(
    ("under", "pattern"), [("proj/keep", "keep/"), (".", "./proj"), (".", "{root}/proj")]
)
def test_an_exclude_protects_however_it_is_typed(arc, root, monkeypatch, under, pattern):
    arc.ingest(make(root, {"proj/keep/f": "1"}))
    monkeypatch.chdir(root.parent)
    assert arc.find(under=root / under, kind="file")
    assert not arc.find(under=root / under, kind="file", exclude=pattern.format(root=root.name))


def test_a_bad_range_in_an_exclude_is_named(arc, root, cli):
    arc.ingest(make(root, {"f": "1"}))
    assert "bad character range" in cli("find", "--exclude", "[z-a]", status=2).err
