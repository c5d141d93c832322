import json
import os
import random
import stat

import pytest

from fsarchive import errors, names
from fsarchive.transfer.export_listing import export_listing
from tests import system
from tests.sources.backends import Zip
from tests.sources.listings.test_ncdu import AWKWARD, ncdu
from tests.strategies import AWKWARD_NAMES
from tests.support import Link, make, model_hashes, output_of


def exported(arc, place, format, at=None):
    return b"".join(export_listing(*arc._at(place, at), format))


def flattened(export):
    def visit(item, above):
        info, *children = item if isinstance(item, list) else [item]
        path = f"{above}/{info.pop('name')}"
        yield path, (isinstance(item, list), info)
        for child in children:
            yield from visit(child, path)

    return dict(visit(json.loads(export.decode(errors="surrogateescape"))[3], ""))


@pytest.mark.parametrize("tool", ["md5sum", "sha256sum"])
def test_the_tool_itself_checks_an_exported_list(arc, root, tmp_path, tool):
    arc.ingest(make(root, AWKWARD | {"-": "dash", "link": Link("-")}), content="hash")
    (tmp_path / "list").write_bytes(exported(arc, root, tool))
    checked = output_of(system.gnu(tool), "--check", "--strict", tmp_path / "list", cwd=root, input=b"")
    assert checked.count(b": OK\n") == len(model_hashes(root))
    assert exported(arc, root / "#1", tool) == output_of(tool, "#1", cwd=root)


def test_ncdu_reads_an_export_as_it_reads_the_folder(arc, root):
    make(root, AWKWARD | {"a/b/c/f": "x" * 9000, "a-b/f": "", "a/z": "", "hollow": {}, "link": Link("a")})
    os.link(root / "a/b/c/f", root / "twin")
    os.mkfifo(root / "pipe")
    arc.ingest(root)
    reread = output_of(
        system.program("ncdu"), "--ignore-config", "-e", "-f-", "-o-", input=exported(arc, root, "ncdu")
    )
    assert flattened(reread) == flattened(ncdu("-e", root))


def plain_ncdu(path):
    """From the disk, a value at a time."""
    status = os.lstat(path)
    info = {"asize": status.st_size, "dsize": status.st_blocks * 512, "uid": status.st_uid}
    info |= {"gid": status.st_gid, "mode": status.st_mode}
    if status.st_mtime >= 0:
        info["mtime"] = status.st_mtime_ns // 10**9
    info["dev"] = status.st_dev
    if stat.S_ISDIR(status.st_mode):
        return info
    if status.st_nlink > 1:
        info |= {"ino": status.st_ino, "nlink": status.st_nlink, "hlnkc": True}
    return info if stat.S_ISREG(status.st_mode) else info | {"notreg": True}


def plain_export(path, name):
    info = {"name": os.fsdecode(name), **plain_ncdu(path)}
    text = os.fsencode(json.dumps(info, ensure_ascii=False, separators=(",", ":")).replace("\x7f", "\\u007f"))
    if not stat.S_ISDIR(info["mode"]):
        return b",\n" + text

    def order(child):
        is_dir = stat.S_ISDIR(os.lstat(path + b"/" + child).st_mode)
        return is_dir, names.encode(child + b"/" if is_dir else child)

    inside = (plain_export(path + b"/" + child, child) for child in sorted(os.listdir(path), key=order))
    return b",\n[" + text + b"".join(inside) + b"]"


@pytest.mark.parametrize("seed", range(2))
def test_an_export_for_ncdu_equals_a_plain_writer_s(arc, root, seed):
    system.linux()
    chance, spelt = random.Random(seed), [*AWKWARD_NAMES, b"\x7f\x1f\x08\xc2\x85"]
    folders, files = [bytes(root)], []
    for _ in range(2500):
        path = chance.choice(folders) + b"/" + chance.choice(spelt)
        if os.path.lexists(path):
            continue
        kind = chance.choice(["dir", "file", "file", "link", "fifo", *(["twin"] if files else [])])
        if kind == "dir":
            os.mkdir(path)
            folders.append(path)
        elif kind == "file":
            os.mknod(path)
            os.truncate(path, chance.randrange(9000))
            os.utime(path, (0, chance.randrange(-(10**8), 10**9)))
            files.append(path)
        elif kind == "link":
            os.symlink("nowhere", path)
        elif kind == "twin":
            os.link(chance.choice(files), path)
        else:
            os.mkfifo(path)
    arc.ingest(root)
    export = exported(arc, root, "ncdu")
    assert export[export.index(b",\n") :] == plain_export(bytes(root), bytes(root)) + b"]\n"


def test_gdu_reads_an_export_with_the_folders_above_a_root(arc, root):
    make(root, {"x/y/f": "12345", "z/g": "123"})
    arc.ingest([root / "x/y", root / "z"])
    export = exported(arc, root, "ncdu")
    assert {path.removeprefix(f"/{root}") for path in flattened(export)} == {
        "",
        "/x",
        "/x/y",
        "/x/y/f",
        "/z",
        "/z/g",
    }
    shown = output_of(system.program("gdu"), "--non-interactive", "--no-progress", "-f-", input=export)
    assert sorted(line.split()[-1] for line in shown.splitlines()) == [b"/x", b"/z"]


def test_a_list_that_would_lack_files_is_refused(arc, root, unprivileged):
    arc.ingest(make(root, {"a": "1", "b": "1", "unique": "22", "d/f": "1"}), content="duplicates")
    with pytest.raises(errors.NotStoredError, match=r"1 file with no current sha256, such as .*/unique"):
        export_listing(*arc._at(root, None), "sha256sum")
    (root / "d").chmod(0)
    arc.ingest(root, content="hash")
    (root / "d").chmod(0o700)
    with pytest.raises(errors.NotStoredError, match="could not list"):
        export_listing(*arc._at(root, None), "md5sum")
    marked = [
        path for path, (_, info) in flattened(exported(arc, root, "ncdu")).items() if "read_error" in info
    ]
    assert marked == [f"/{root}/d"]


def test_a_past_scan_of_a_bucket(arc, root):
    source = Zip(root / "z.zip")
    first = source.hold({"a": b"1", "a/b": b"22"}).scan(arc, content="hash")
    source.hold({"a/c": b"3"}).scan(arc)
    assert exported(arc, source.place("a"), "md5sum", first.id) == b"b6d767d2f8ed5d21a44b0e5886680cb9  b\n"
    assert flattened(exported(arc, source.place(), "ncdu", first.id))["///a/b"][1]["dsize"] == 2
