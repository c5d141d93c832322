"""The queries that tell files apart, held to plain ways of doing the same."""

from random import Random

import pytest

from fsarchive import sql
from fsarchive.copies import evidence
from fsarchive.storage import duck

RULES = (*evidence._RULES, *evidence._REMOTE_RULES)


@pytest.fixture(scope="module")
def db():
    with duck.connect() as connection:
        yield connection


@pytest.mark.parametrize("seed", range(5))
def test_a_file_is_unknown_if_another_could_equal_it(db, seed):
    pick = Random(seed).choice
    rows = [
        {"id": n, "file": pick(range(3)), "size": pick([None, *range(25)]), "digest": pick([None, "d"])}
        | {"sample_digest": pick([None, *"aabbcc"]), "doubt": pick([None, None, None, None, "why"])}
        for n in range(70)
    ]

    def could_equal(a, b):
        samples = {None if row["doubt"] else row["sample_digest"] for row in (a, b)}
        return a["size"] == b["size"] and (None in samples or len(samples) == 1)

    def is_unknown(row):
        if (row["digest"] and not row["doubt"]) or row["size"] == 0:
            return False
        alike = [other for other in rows if other["size"] == row["size"]]
        if any(other["doubt"] or not other["sample_digest"] for other in alike):
            return row["size"] is None or len({other["file"] for other in alike}) > 1
        return row["size"] is None or any(o["file"] != row["file"] and could_equal(row, o) for o in alike)

    columns = dict.fromkeys(("id", "file", "size"), "BIGINT")
    columns |= dict.fromkeys(("digest", "sample_digest", "doubt"), "VARCHAR")
    judged = sql.render("copies/judged", rivals=sql.rows(columns, rows))
    found = db.execute(f"select unknown from ({judged}) order by id").fetchall()
    assert found == [(is_unknown(row),) for row in rows]


@pytest.mark.parametrize("seed", range(6))
def test_rows_that_no_rule_finds_alike_need_no_rule(db, seed):
    pick = Random(seed).choice
    seconds = [None, *range(0, 4_000_000, 800_000)]
    choices = {
        "disk": ("VARCHAR", "abc"),
        "path": ("VARCHAR", [f"/{letter}{n}" for letter in "aA" for n in range(300)]),
        "name": ("VARCHAR", "xy"),
        "inode": ("BIGINT", [None, *range(60)]),
        "size": ("BIGINT", [None, *range(20)]),
        "mtime": ("TIMESTAMPTZ", seconds),
        "ctime": ("TIMESTAMPTZ", seconds),
        "ctime_ns": ("BIGINT", [None, 1]),
        "checked_at": ("TIMESTAMPTZ", seconds),
        "url": ("VARCHAR", [None] * 100 + list(map(str, range(100)))),
        "volume": ("VARCHAR", [None, "ext4", "server:/"]),
        "medium": ("VARCHAR", ["disk", "disk", "share", "listing"]),
        "has_true_inode": ("BOOLEAN", [True, False]),
        "is_remote": ("BOOLEAN", [True, False]),
        "server": ("VARCHAR", [None, "s"]),
        "origin": ("VARCHAR", list(map(str, range(900)))),
        "tail": ("VARCHAR", [None, "t"]),
    }
    values = [{"host": str(n)} | {name: pick(its) for name, (_, its) in choices.items()} for n in range(300)]
    columns = {"host": "VARCHAR"} | {name: kind for name, (kind, _) in choices.items()}
    table = duck.saved(db, f"from {sql.rows(columns, values)}")

    plain = f"(select *, row_number() over (order by host, path) as file from {table})"
    for shared, applies, provided in (*RULES, RULES[0]):
        file = f"if(({applies}) and ({provided}), min(file) over alike, file)"
        plain = f"(select * replace ({file} as file) from {plain} window alike as (partition by {shared}))"
    plain = f"(select *, max(checked_at) over (partition by file) as seen_at from {plain})"
    expected, found = (
        db.execute(f"select host, file, epoch_us(seen_at) from {rows} order by host").fetchall()
        for rows in (plain, evidence._with_files(table, RULES))
    )
    assert found == expected
    assert 100 < len({file for _, file, _ in found}) < 280
