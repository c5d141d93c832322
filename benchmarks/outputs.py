"""Writing the rows of a million entries in each format, and searching what was imported."""

from pathlib import Path

import fsarchive
from benchmarks import data
from benchmarks.measure import FSARCHIVE, Run, milliseconds, race, require, row, shell, versus

MILLION = 10**6
SHEET_ROWS = 60_000


def formats(work: Path) -> None:
    require("ncdu", "find")
    tree, archive, out = (
        data.made(work / "million", data.sparse_copies(MILLION)),
        work / "out.fsa",
        work / "out",
    )
    ours = f"{FSARCHIVE} -a {archive}"
    shell(f"rm -rf {archive} {out} && mkdir {out} && {ours} ingest {tree}")
    parquet, csv, json = (
        Run(f"{ours} find '*' -o {out}/all.{ending}") for ending in ("parquet", "csv", "json")
    )
    export = Run(f"{ours} export {out}/ours.ncdu --format ncdu", f"rm -f {out}/ours.ncdu")
    ncdu = Run(f"ncdu -0 -e -o {out}/theirs.ncdu {tree}")
    sheet, same_rows = (
        Run(f"{ours} sql 'from entries limit {SHEET_ROWS}' -o {out}/some.{ending}")
        for ending in ("xlsx", "csv")
    )
    checked, find = Run(f"{ours} find '*.h' -0"), Run(f"find {tree} -name '*.h' -print0")
    race(parquet, csv, json, export, ncdu, sheet, same_rows, checked, find)
    versus("a million rows with every column, to CSV", csv, "Parquet", parquet, 2)
    versus("the same, to JSON", json, "Parquet", parquet)
    figure = f"{export.seconds:.2f} s; ncdu from the disk {ncdu.seconds:.2f} s"
    row("a million entries in ncdu's format", figure, export.seconds, 4, " s")
    figure = f"{sheet.seconds:.2f} s; CSV {same_rows.seconds:.2f} s"
    row(f"{SHEET_ROWS:,} rows with every column, to a workbook", figure, sheet.seconds, 5, " s")
    versus("`find '*.h' -0` in a million entries", checked, "find", find, 2)
    shell(f"rm -rf {archive} {out}")


def search_after_import(work: Path, rows: int = 20 * MILLION) -> None:
    listing, archive = data.made(work / f"csv{rows // MILLION}", data.table(rows)), work / "searched.fsa"
    run = Run(f"{FSARCHIVE} -a {archive} import {listing}/files.csv --host nas", f"rm -rf {archive}")
    race(run, rounds=1)
    row(f"import, {rows // MILLION} million rows", f"{run.seconds:.1f} s, {run.peak_bytes / 1e9:.2f} GB")
    arc = fsarchive.open(archive)
    [(name,)] = arc.sql("select name from files limit 1").rows()
    searched = milliseconds(lambda: list(arc.find(name).select("path").rows()))
    every = milliseconds(lambda: list(arc.sql(f"select path from entries where name = '{name}'").rows()), 3)
    row(
        "one-hit search after it",
        f"{searched:.0f} ms; reading every name {every:.0f} ms",
        searched,
        100,
        " ms",
    )
    shell(f"rm -rf {archive}")


def measure(work: Path) -> None:
    formats(work)
    search_after_import(work)
