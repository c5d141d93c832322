"""One pass over all that leans on a library, for `make lowest`. It needs no pytest: `python -m tests.smoke`."""

import gzip
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import fsspec
import pandas

import fsarchive
from fsarchive.filesystem import ArchiveFileSystem
from tests.support import assert_matches, column, command_process, make


def main(folder):
    os.environ.update(
        FSARCHIVE=str(folder / "a.fsa"), FSARCHIVE_CACHE=str(folder / "cache"), MPLBACKEND="agg"
    )
    large = os.urandom(3 << 20)
    root = make(
        folder / "data", {"a": {"large": large, "é.txt": "1"}, "b/copy": large, "c.tmp": "", b"n\xe8": ""}
    )
    command_process("ingest", root, "--content", "store", "--exclude", "*.tmp")
    assert "é.txt" in command_process("ls", root / "a").out
    assert "No such option" in command_process("ls", "--nonsense", status=2).err
    assert "--min-size" in command_process("find", "--help").out

    arc = fsarchive.open()
    assert not arc.find("c.tmp")
    for name in ("c.tmp", "a/é.txt"):
        (root / name).unlink()
    arc.ingest(root)
    assert_matches(arc, root)
    assert "removed" in column(arc.diff(), "change")
    assert sum(column(arc.duplicates(), "redundant")) == 1 and arc.compare(root / "b", root / "a").contained
    arc.restore(root, folder / "restored")
    assert (folder / "restored/a/large").read_bytes() == large
    fsspec.register_implementation("fsarchive", ArchiveFileSystem, clobber=True)
    assert fsspec.filesystem("fsarchive").cat(f"{root}/b/copy") == large

    (folder / "list.csv.gz").write_bytes(gzip.compress(b"path;size;mtime\n/x/f;5;2024-01-02 03:04:05\n"))
    arc.import_(folder / "list.csv.gz", host="csv")
    arc.import_(pandas.DataFrame({"path": ["/y/g"], "size": [7]}), host="frame")
    listed = arc.sql("select size, mtime from files where host in ('csv', 'frame') order by size")
    assert list(listed.df()["size"]) == listed.arrow()["size"].to_pylist() == [5, 7]

    copy = fsarchive.open(folder / "b.fsa", create=True)
    copy.merge(arc)
    copy.prune(keep_last=1, yes=True)
    copy.compact()
    assert not copy.check(read_data=True)

    command_process("report", "usage", "-o", folder / "usage.xlsx")
    assert "fsarchive_" in command_process("metrics").out
    for report in ("age", "growth", "owners", "sizes"):
        arc.report(report).plot().figure.savefig(folder / "plot.png")
    assert column(arc.browse(root).result, "name") == ["a", "b", *column(arc.find("n*"), "name")]
    with arc.serve(port=0) as server:
        address = server.url.replace("/?", "/api/search?search=large&")
        assert json.load(build_opener(ProxyHandler({})).open(address))["count"] == 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary).resolve())
    subprocess.run([sys.executable, "-m", "fsarchive", "--version"], check=True)
