import json
import os

import pytest

from fsarchive import errors
from fsarchive.transfer.export_listing import export_listing
from tests import system
from tests.sources.backends import Zip
from tests.sources.listings.test_ncdu import AWKWARD, ncdu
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
