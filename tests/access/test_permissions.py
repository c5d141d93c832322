"""Sharing and column groups, as real unprivileged users meet them."""

import grp
import os
import stat
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import fsarchive
from fsarchive.access.columns import parse_hint
from tests import system
from tests.archives import Machine, answers, holds
from tests.crashing import CONTEXT, killed_copies
from tests.soak import long
from tests.support import column, make, only

NOBODY = 65534
STAFF, AUDIT = (group for group in grp.getgrall()[1:3])
HINT = f"[owner, uid, acl] secure by group:{AUDIT.gr_name} perm:640"


@pytest.fixture
def arc():
    """Where other users can reach it."""
    system.linux(root=True)
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield fsarchive.open(Path(folder, "a.fsa"), create=True)


def as_user(groups, step, *arguments):
    """Run a step as a user with no rights but these groups. Returns its value, or its error."""
    with CONTEXT.Pool(1) as pool:
        return pool.apply(_become, ([group.gr_gid for group in groups], step, *arguments))


def _become(gids, step, *arguments):
    # The interpreter may lie where that user cannot read, so all that the step needs is loaded first.
    if step is ask:
        step(*arguments)
    fsarchive.query.custom._shared.cache_clear()
    fsarchive.posix.scratch._folder.cache_clear()  # that one is root's
    os.setgroups(gids)
    os.setgid(NOBODY)
    os.setuid(NOBODY)
    try:
        return step(*arguments)
    except (fsarchive.ArchiveError, PermissionError) as error:
        return error


def ask(path, expression):
    return eval(expression, {"arc": fsarchive.open(path, auths="hr"), "column": column, "only": only})


def readable(folder):
    return [path for path in folder.rglob("*") if os.access(path, os.R_OK) and path.is_file()]


def readable_files_with(arc, groups, text):
    return set(as_user(groups, readable, arc.path)) & set(holds(arc.path, text))


def test_private_until_shared_and_later_files_follow(arc, cli):
    machine = Machine("nas")
    machine.scan(arc)
    Machine("vault").scan(arc, [("secret", b"only labelled")], vis="hr")
    arc.users("add", "someone")
    assert isinstance(as_user([STAFF], ask, arc.path, "arc.hosts"), PermissionError)

    cli("-a", arc.path, "share", "--group", STAFF.gr_name)
    machine.scan(arc, [("later", b"written later")])
    Machine("laptop").scan(arc)
    Machine("safe").scan(arc, [("secret", b"only labelled")], vis="hr|x")
    arc.compact(min_count_to_join=1)

    assert as_user([STAFF], ask, arc.path, "arc.hosts, arc.cat('nas:/r/later')") == (
        ["laptop", "nas"],
        b"written later",
    )
    assert [
        readable_files_with(arc, [STAFF], word) for word in ("secret", "only labelled", "someone", "hr|x")
    ] == [set()] * 4
    assert isinstance(as_user([], ask, arc.path, "arc.hosts"), PermissionError)
    assert isinstance(as_user([STAFF], ask, arc.path, "arc.vacuum()"), PermissionError)
    arc.share(private=True)
    assert isinstance(as_user([STAFF], ask, arc.path, "arc.hosts"), PermissionError)


@pytest.fixture
def secured(arc):
    machine = Machine("nas").edit([("a/old", b"1")], owner="second")
    machine.scan(arc)
    machine.scan(arc, [("a/old", None)])
    arc.share(STAFF.gr_name, yes=True)
    before = answers(arc)
    arc.columns("secure", HINT, name="people")
    assert answers(arc) == before
    machine.scan(arc, [("a/new", b"22")])
    return arc


def test_no_copy_stays_where_others_can_read(secured, tmp_path):
    laptop = fsarchive.open(tmp_path / "laptop.fsa", create=True)
    Machine("laptop").scan(laptop)
    secured.merge(laptop)
    secured.compact(min_count_to_join=1)
    secured.share(STAFF.gr_name, yes=True)
    laptop.merge(secured)
    exported = fsarchive.open(secured.export(tmp_path / "export.fsa"))
    for arc in (secured, laptop, exported):
        files = [
            file.stat() for word in ("'first'", "'second'", "'uid': 1001") for file in holds(arc.path, word)
        ]
        assert {(status.st_gid, stat.S_IMODE(status.st_mode)) for status in files} == {(AUDIT.gr_gid, 0o640)}
        assert set(column(arc.sql("from versions"), "owner")) == {"first", "second"}
        assert not arc.check()
    assert readable_files_with(secured, [STAFF], "'first'") == set()


@long
@pytest.mark.parametrize(
    "expression",
    [
        "arc.sql('select path, size, group_name from files').rows()",
        "arc.sql('select count(*) from versions join directories using (path)').rows()",
        "arc.sql('from dir_table').rows()",
        "arc.du('/r').rows()",
        "arc.report('types').rows()",
        "arc.report('owners', by='group').rows()",
        "arc.duplicates().rows()",
        "arc.compare('/r/a', '/r/b').rows()",
        "arc.diff(summary=True).rows()",
        "arc.cat('/r/a/new')",
    ],
)
def test_queries_that_need_no_secured_column_work_for_all(secured, expression):
    expression = f"sorted({expression})"
    assert as_user([STAFF], ask, secured.path, expression) == ask(secured.path, expression)


def test_the_others_name_the_group_and_listings_leave_the_columns_out(secured):
    for needing in (
        "sql('select owner from files')",
        "sql('from entries')",
        "find(owner='first')",
        "report('owners')",
        "diff(by='owner')",
    ):
        error = as_user([STAFF], ask, secured.path, f"list(arc.{needing})")
        assert (isinstance(error, PermissionError), "people" in str(error), AUDIT.gr_name in str(error)) == (
            True,
        ) * 3
    results = "arc.ls('/r/a'), arc.stat('/r'), arc.find('new'), arc.history('/r/a/old'), arc.diff(), arc.report('largest')"
    shown = f"repr([(list(r), r) for r in ({results})] + [arc.requests.answer(n, dict(place='nas:/r/a')) for n in ('tree', 'tiles', 'attributes')])"
    assert ["first" in as_user(groups, ask, secured.path, shown) for groups in ([STAFF], [STAFF, AUDIT])] == [
        False,
        True,
    ]
    assert "owner" not in as_user([STAFF], ask, secured.path, "arc.ls('/r').columns")


def test_a_denied_ncdu_export_gives_not_a_byte(secured):
    assert as_user([STAFF, AUDIT], ask, secured.path, "next(arc.listing('ncdu'))").startswith(b"[1,2,")
    error = as_user([STAFF], ask, secured.path, "next(arc.listing('ncdu'))")
    assert (isinstance(error, PermissionError), "people" in str(error)) == (True, True)


def test_views_sql_reads_all_but_the_secured_columns(secured):
    def duckdb(query):
        command = [system.program("duckdb"), "-init", "views.sql", "-noheader", "-list", "-c", query]
        return subprocess.run(command, cwd=secured.path, capture_output=True, text=True)

    assert duckdb("select sum(size) from files").stdout.strip() == "9"
    assert "fsarchive views" in duckdb("select owner from files").stderr


def test_secured_sizes_leave_the_totals_too(arc):
    Machine("nas").scan(arc, [("f", bytes(123_457))])
    arc.share(STAFF.gr_name)
    arc.columns("secure", f"[size, permissions] secure by group:{AUDIT.gr_name}")
    assert holds(arc.path, "'total_size': 123464")
    assert readable_files_with(arc, [STAFF], ": 123464,") == set()
    assert as_user([STAFF], ask, arc.path, "only(arc.ls())['total_files']") == 3
    assert as_user([STAFF], ask, arc.path, "[row['total_files'] for row in arc.ls('/r')]") == [1, 1, None]


@pytest.mark.parametrize(
    ("hint", "cause"),
    [
        ("[owner] secure by group:no-such-group", "no Unix group"),
        (f"[owner, name] secure by group:{STAFF.gr_name}", "path column"),
        (f"[colour] secure by group:{STAFF.gr_name}", "no column"),
        (f"[gid, uid] secure by group:{STAFF.gr_name}", "exists already"),
        (f"[gid] secure by group:{STAFF.gr_name} perm:999", "not a mode"),
        ("owner secure", "write it like"),
    ],
)
def test_a_bad_hint_changes_nothing(arc, hint, cause):
    arc.columns("secure", HINT)
    before = sorted(arc.path.glob("manifests/*"))
    with pytest.raises(fsarchive.UsageError, match=cause):
        arc.columns("secure", hint)
    assert sorted(arc.path.glob("manifests/*")) == before


def test_a_group_that_the_user_may_not_assign(arc):
    assert "not in the Unix group" in str(as_user([STAFF], parse_hint, HINT))


def test_a_hint_at_creation(root, cli):
    system.linux(root=True)
    cli("ingest", make(root, {"f": ""}), "--columns", HINT)
    assert {path.parent.name for path in holds(fsarchive.open().path, "'owner': 'root'")} == {"secured"}


def test_drop_deletes_at_once_and_for_good(secured, root, cli):
    drop = ["-a", secured.path, "columns", "drop", "people"]
    assert "--yes" in cli(*drop, status=1).err
    with ThreadPoolExecutor() as pool:
        rivals = [
            pool.submit(fsarchive.open(secured.path).columns, "drop", "people", yes=True) for _ in range(3)
        ]
    assert sorted(str(rival.exception()) for rival in rivals) == [
        "None",
        *["the column group 'people' was dropped already"] * 2,
    ]
    assert "does not exist" in cli(*drop[:-1], "typo", "--yes", status=1).err
    assert holds(secured.path, "'first'") == []

    secured.columns("secure", f"[mtime, allocated, md5] secure by group:{STAFF.gr_name}", name="rest")
    secured.columns("drop", "rest", yes=True)
    secured.ingest(make(root, {"f": "x"}), content="store", xattrs=True, yes=True)
    scan = secured.ingest(root, yes=True)
    assert (scan.changed, scan.bytes_read, secured.cat(root / "f")) == (0, 0, b"x")
    assert set(secured.sql("select owner, uid, acl, mtime, allocated, md5 from versions").rows()) == {
        (None,) * 6
    }
    assert not secured.check(read_data=True)


def test_a_crash_leaves_a_group_wholly_there_or_wholly_gone(secured):
    outcomes = set()
    for folder in killed_copies(4, secured.path, "columns", "drop", "people", yes=True):
        arc = fsarchive.open(folder)
        outcomes.add(frozenset(column(arc.sql("from versions"), "owner")))
        assert not arc.check()
        arc.vacuum()
        assert bool(holds(arc.path, "'first'")) != only(arc.columns())["dropped"]
    assert outcomes == {frozenset({None}), frozenset({"first", "second"})}
