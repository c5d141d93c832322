"""The SQL views, in Python and in a stock DuckDB."""

import hashlib
import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pyarrow as pa
import pytest

import fsarchive
from fsarchive.repository.store import Store
from fsarchive.sample.memory import MemoryTree
from fsarchive.scan.ingest import ingest
from fsarchive.scan.options import Options
from tests import system
from tests.archives import Machine
from tests.support import column, make, only, output_of

ENTRY_COLUMNS = """host path parent name ext depth kind size allocated mtime atime ctime mode permissions uid gid
owner group_name device inode nlink link_target hidden executable acl has_acl xattrs block_size replication
expires_at url md5 sha256 visibility indexed_at checked_at"""
CELL = "row colf colq vis value host"
CONTRACT = {
    **dict.fromkeys(("entries", "files", "entries_at(now())"), ENTRY_COLUMNS),
    "versions": f"{ENTRY_COLUMNS} valid_from valid_to",
    "directories": "host path dirs files total_dirs total_files total_size total_allocated complete",
    "scans": "id host root started_at finished_at status added changed removed errors",
    "sources": "host root",
    "scan_errors": "host path message",
    "conf": "host key value",
    **dict.fromkeys(("dir_table", "index_table", "data_table"), CELL),
}


@pytest.mark.parametrize("view", CONTRACT)
def test_views_have_their_columns_even_when_empty(arc, demo, view):
    empty, full = arc.sql(f"from {view}"), demo.sql(f"from {view}")
    assert set(CONTRACT[view].split()) <= set(full.df().columns)
    assert (len(empty), empty.types) == (0, full.types)


@pytest.fixture
def reference(arc):
    tree = MemoryTree("v", {"u": (1, "lab")}, {"lab": 1})
    for path in ("file", "user1/file1", "user1/file2", "user2/placeholder"):
        tree.put(f"/local/{path}", path.encode(), "u", 5_000_000)
    tree.remove("/local/user2/placeholder")
    for mtime, data in ((5_000_000, b"old"), (-1500, b"hello"), (-1500, b"hello world")):
        tree.put("/local/file", data, "u", mtime)
        ingest(
            Store(arc.path),
            "/local",
            Options({"content": "store", "chunk_size": 4}, open_tree=lambda _: tree),
        )
    return arc


def test_dir_table_has_the_reference_counts(reference):
    assert dict(
        reference.sql("select row, value from dir_table where colq = 'counts' and colf = 'dir'").rows()
    ) == {
        "000": "1,0,3,3",
        "001/local": "2,1,2,3",
        "002/local/user1": "0,2,0,2",
        "002/local/user2": "0,0,0,0",
    }


def test_dir_table_has_a_family_for_each_mtime(reference):
    cells = list(
        reference.sql(
            "select colf, colq, value from dir_table where row = '002/local/file' order by all"
        ).rows()
    )
    assert cells == [
        (f"{2**63 - 1 - millis:016x}", colq, value)
        for millis, data in ((5000, b"old"), (-2, b"hello world"))
        for colq, value in (
            *(("exec", "false"), ("hidden", "false"), ("lastmod", str(millis))),
            *(("length", str(len(data))), ("md5", hashlib.md5(data).hexdigest())),
        )
    ]


def test_index_table(reference):
    cells = set(reference.sql("select row, colf, colq, value from index_table").rows())
    assert len(cells) == 12
    assert {(row, "i", "003/local/user1/file2", None) for row in ("ffile2", "r2elif")} <= cells


def test_data_table(reference, root):
    reference.ingest(make(root, {"a.TXT": "hello world", "empty": ""}), content="store")

    def cells(data):
        query = "select colf, colq, value from data_table where row = ?"
        return sorted(reference.sql(query, [hashlib.md5(data).hexdigest()]).rows())

    def ref(path, field, value):
        return "refs", f"{hashlib.md5(os.fsencode(path)).hexdigest()}\0{field}", os.fsencode(value)

    refs = [
        ref("/local/file", "name", "/local/file"),
        ref(root / "a.TXT", "name", root / "a.TXT"),
        ref(root / "a.TXT", "filext", "txt"),
    ]
    chunks = [("~chunk", f"00000004{n:08x}", data) for n, data in enumerate((b"hell", b"o wo", b"rld", b""))]
    assert cells(b"hello world") == sorted(refs) + chunks
    assert cells(b"") == [ref(root / "empty", "name", root / "empty"), ("~chunk", "0" * 16, b"")]


def test_derived_columns(arc, root):
    make(root, {"a.TAR.GZ": "", ".bashrc": "", ".config.yml": "", "dot.": "", "v1.0": {}, "run": ""})
    (root / "run").chmod(0o4751)
    arc.ingest(root)
    assert {row["name"]: (row["ext"], row["hidden"]) for row in arc.ls(root)} == {
        "a.TAR.GZ": ("gz", False),
        ".bashrc": (None, True),
        ".config.yml": ("yml", True),
        **dict.fromkeys(("dot.", "v1.0", "run"), (None, False)),
    }
    row = only(arc.stat(root / "run"))
    assert (row["mode"], row["permissions"], row["executable"]) == (0o4751, "rwsr-x--x", True)
    assert (row["depth"], row["parent"]) == (len(root.parts), str(root))


def test_the_root_folder_as_a_source(arc):
    arc.ingest("/", exclude="/*")
    row = only(arc.sql("from entries"))
    assert (row["path"], row["name"], row["depth"]) == ("/", "/", 0)
    assert column(arc.sql("from dir_table where colq = 'counts'"), "row") == column(
        arc.sql("select '000' as row"), "row"
    )


def test_views_sql_in_a_stock_duckdb_after_a_move(demo, tmp_path):
    moved = shutil.copytree(demo.path, tmp_path / "moved [1]")
    counts = ", ".join(f"(select count(*) from {view}) as n{n}" for n, view in enumerate(CONTRACT))
    query = f"select {counts}, (select sum(octet_length(value))::bigint from data_table) as bytes"
    offline = ["-cmd", "set autoinstall_known_extensions = false", "-cmd", ".read views.sql"]
    printed = output_of(system.program("duckdb"), "-bail", *offline, "-json", "-c", query, cwd=moved)
    assert json.loads(printed) == list(demo.sql(query)) == list(fsarchive.open(moved).sql(query))


def test_a_result_in_every_form(demo):
    result = demo.sql(
        "select name, size from files where ext = ? order by size desc, name;  -- done", ["bam"]
    )
    assert result.columns == ["name", "size"]
    assert len(result) == len(result.df()) == len(result.arrow()) == len(pa.table(result)) == 72
    assert result.relation.count("*").fetchall() == [(72,)]
    assert result.head(3).df().equals(result.df().head(3))
    assert "GiB" in result._repr_html_() and "20 of 72 rows" in repr(result)
    listing = demo.ls("/projects")
    assert demo.connect().sql(listing.query).to_arrow_table() == listing.arrow()


def test_sql_joins_the_users_tables(demo):
    people = pd.DataFrame({"owner": ["imager"], "room": [12]})
    tables = {"people": people, "hits": demo.find("*.mp4")}
    query = (
        "select room, count(*) from files join people using (owner) semi join hits using (path) group by all"
    )
    assert list(demo.sql(query, tables=tables).rows()) == [(12, 30)]


def test_results_keep_their_state_and_the_archive_sees_new_scans(arc, root):
    arc.ingest(make(root, {"a": ""}))
    results, connection = (arc.ls(root), arc.sql("from files")), arc.connect()
    fsarchive.open().ingest(make(root, {"b": ""}))
    arc.vacuum()
    assert [*map(len, results), len(connection.sql("from files").fetchall())] == [1, 1, 1]
    assert len(arc.ls(root)) == len(arc.sql("from files")) == 2


def test_threads_share_an_archive(demo):
    def ask(number):
        return len(demo.sql("from files where size > ?", [number]).df()), len(demo.ls("/projects").arrow())

    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(ask, range(18))) == {ask(0)}


def test_names_stay_text_in_a_preview(arc, root):
    arc.ingest(make(root, {"<b>&\x1b[2J": ""}))
    assert "&lt;b&gt;&amp;\\x1b[2J" in arc.ls(root)._repr_html_()
    assert "\x1b" not in repr(arc.ls(root))


def test_a_bare_path_picks_this_host_or_the_only_one(arc, root, tmp_path):
    for host in ("nas1", "nas2"):
        arc.ingest(make(root, {host: ""}), host=host, yes=True)
    assert only(arc.stat(root / "nas2"))["host"] == "nas2"
    with pytest.raises(fsarchive.UsageError, match="nas1, nas2"):
        arc.ls(root)
    arc.ingest(root, host="here", yes=True)
    assert set(column(arc.ls(root), "host")) == {"here"}


@pytest.mark.parametrize(
    ("filters", "condition"),
    [
        ({"under": "/projects/imaging"}, "path like '/projects/imaging%'"),
        ({"host": "laptop", "kind": "dir"}, "host = 'laptop' and kind = 'dir'"),
        ({"owner": "imager", "min_size": "1.5G"}, "owner = 'imager' and size >= 1610612736"),
        ({"owner": 1017, "max_size": "20GB"}, "uid = 1017 and size <= 20e9"),
        ({"older_than": "2025-01-01", "newer_than": "2022-01-01"}, "year(mtime) between 2022 and 2024"),
        ({"pattern": "PLOT", "contains": True}, "name like '%plot%'"),
        ({"pattern": r"^sample\d[12]\.bam$", "regex": True}, "name glob 'sample?[12].bam'"),
        ({"pattern": "*/reads/*1.fastq.gz"}, "path like '%/reads/%1.fastq.gz'"),
    ],
)
def test_find_filters(demo, filters, condition):
    expected = sorted(column(demo.sql(f"from entries where {condition}")))
    assert expected
    assert sorted(column(demo.find(**filters))) == expected


@pytest.mark.parametrize(
    ("pattern", "found"),
    [
        ("*.[ch]", ["a.c", "a.h", "b.[ch]"]),
        ("a.[!c]", ["a.C", "a.h"]),
        ("r[0-9]", ["r1"]),
        ("r[1]", ["r1", "r[1]"]),
        ("r[[]1]", ["r[1]"]),
        ("a.[[:upper:]]", ["a.C"]),
        ("r[1", []),
        ("r[9-0]", []),
    ],
)
def test_brackets_match_as_a_class_and_as_themselves(brackets, pattern, found):
    assert sorted(column(brackets.find(pattern), "name")) == found


@pytest.fixture(scope="module")
def brackets(tmp_path_factory):
    arc = fsarchive.open(tmp_path_factory.mktemp("brackets") / "a.fsa", create=True)
    Machine("nas").scan(
        arc, [(name, b"") for name in ("a.c", "a.h", "a.C", "b.[ch]", "r1", "r[1]")], content="none"
    )
    return arc
