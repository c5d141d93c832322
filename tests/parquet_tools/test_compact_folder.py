"""compact on a plain tree of Parquet files."""

import os
import shutil
import stat
from random import Random

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fsarchive
from tests.crashing import killed_at
from tests.support import make


def write(folder, *files, rows=3, **options):
    for name in files:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        noise = [Random(f"{name}{n}").randbytes(100) for n in range(rows)]
        pq.write_table(pa.table({"file": [name] * rows, "noise": noise}), folder / name, **options)
    return folder


def all_rows(folder):
    return duckdb.sql(
        f"select file, noise from read_parquet('{folder}/**/*.parquet', union_by_name = true) order by all"
    ).fetchall()


def prefixes(folder):
    return sorted(
        str(path.relative_to(folder)).rpartition(".")[0].rpartition(".")[0]
        for path in folder.rglob("*.parquet")
    )


@pytest.mark.parametrize("spawn", ["by-directory", "by-prefix"])
def test_files_with_one_prefix_in_one_folder_become_one(root, cli, spawn):
    groups = ["20240101.05", "20240101.05-PT2H", "20240101.06", "sub/20240101.05"]
    write(root, *(f"{group}.{part}.parquet" for group in groups for part in "abc"), compression="gzip")
    write(root, "20240102.00.single.parquet", "other.a.parquet", "other.b.parquet", "20240103.00.a.parquet")
    pq.write_table(pa.table({"file": ["differs"]}), root / "20240103.00.b.parquet")
    make(root, {"20240101.05.notes.txt": "not Parquet"})
    (root / "20240101.06.b.parquet").chmod(0o600)
    before = all_rows(root)

    asked = cli("compact", root, status=1)
    assert ("--yes" in asked.err, asked.out.count("would join 3 files"), "schemas differ" in asked.out) == (
        True,
        4,
        True,
    )
    assert cli("compact", root, "--dry-run").out == asked.out
    assert len(prefixes(root)) == 17
    cli("compact", root, "--yes", "--spawn-thread", spawn)

    assert prefixes(root) == sorted([*groups, "20240102.00", *["other", "20240103.00"] * 2])
    assert all_rows(root) == before
    [joined] = root.glob("20240101.06.*")
    assert (
        pq.read_metadata(joined).row_group(0).column(0).compression,
        stat.S_IMODE(joined.stat().st_mode),
    ) == ("GZIP", 0o600)
    assert (root / "20240101.05.notes.txt").exists() and not list(root.rglob(".*"))


def test_codec_count_and_size(root):
    before = all_rows(write(root, "20240101.00.a.parquet", rows=2000))
    assert fsarchive.compact(root, yes=True, compression="zstd")[0].groups == []
    fsarchive.compact(root, yes=True, compression="none", min_count_to_join=1, maximum_size=50_000)
    *full, _ = sorted(root.iterdir())
    assert len(full) > 1 and all(50_000 <= file.stat().st_size < 110_000 for file in full)
    assert pq.read_metadata(full[0]).row_group(0).column(0).compression == "UNCOMPRESSED"
    assert all_rows(root) == before


def test_a_crash_neither_loses_nor_doubles_a_row(root, tmp_path):
    before = all_rows(write(root, *(f"20240101.00.{part}.parquet" for part in "abc")))
    moments = killed_at(0, None, "compact", shutil.copytree(root, tmp_path / "whole"), yes=True)
    assert moments > 40
    for moment in range(1, moments + 1):
        folder = shutil.copytree(root, tmp_path / str(moment))
        assert killed_at(moment, None, "compact", folder, yes=True) is None
        assert all_rows(folder) == before
        fsarchive.compact(folder, yes=True)
        [left] = folder.iterdir()
        assert (left.is_symlink(), all_rows(folder)) == (False, before)


def test_a_link_that_another_thread_settles_meanwhile_is_passed_over(root, monkeypatch):
    write(root, "20240101.05.a.parquet", "20240101.05.b.parquet")
    (other := root / "other").symlink_to("anywhere")
    before, readlink = all_rows(root), os.readlink

    def too_late(path, **options):
        if path == other:
            other.unlink()
        return readlink(path, **options)

    monkeypatch.setattr(os, "readlink", too_late)
    fsarchive.compact(root, yes=True)
    assert all_rows(root) == before and len(list(root.iterdir())) == 1
