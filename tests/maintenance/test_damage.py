"""Damage stays where it is, and putting the file back undoes it."""

import os
import re
import shutil
import warnings
from contextlib import suppress
from functools import cache

import duckdb
import pytest

import fsarchive
from tests.archives import Machine, rows
from tests.encrypted import also_encrypted, new_archive
from tests.maintenance.test_check import flip, truncate
from tests.soak import IS_SOAK, long, sample
from tests.support import column, make

pytestmark = [long, pytest.mark.filterwarnings("ignore::fsarchive.DamageWarning")]
BIG = bytes(range(256)) * 9


@pytest.fixture(scope="module")
def build_rich(tmp_path_factory):
    return cache(
        lambda encrypted: filled(
            new_archive(tmp_path_factory.mktemp("rich") / "a.fsa", encrypted, auths="hr")
        )
    )


@pytest.fixture
def rich(build_rich, encrypted):
    return build_rich(encrypted)


def filled(arc):
    """With history, an error, a label, secured columns, and contents of one chunk and of several."""
    nas = Machine("nas")
    arc.columns("secure", f"[owner] secure by group:{os.getegid()}")
    nas.scan(arc, [("top", b"old"), ("big", BIG)], chunk_size=1000)
    nas.tree.unreadable = {"/r/b"}
    nas.scan(arc, [("top", b"new")])
    nas.scan(arc, [("a/pay", b"secret")], folder="/a", vis="hr")
    Machine("usb").scan(arc)
    arc.vacuum(grace="0")
    return arc


@pytest.fixture
def copy(rich, tmp_path):
    return fsarchive.open(shutil.copytree(rich.path, tmp_path / "test.fsa"), auths="hr")


def held(arc):
    """All that the first hosts' scans recorded and stored."""
    arc = fsarchive.open(arc.path, auths="hr")
    versions = arc.sql("from versions where host <> 'later'")
    stored = [
        arc.cat(f"{v['host']}:{v['path']}", at=v["valid_from"]) for v in versions if v["kind"] == "file"
    ]
    return rows(versions), sorted(stored), rows(arc.du("nas:/", depth=9)), rows(arc.scans(host="nas"))


def every_command(folder, scratch):
    def step(run):
        with suppress(fsarchive.ArchiveError):
            repr(run(fsarchive.open(folder, auths="hr")))

    for run in (
        lambda arc: arc.ls(),
        lambda arc: arc.ls("nas:/r"),
        lambda arc: arc.stat("nas:/r/top"),
        lambda arc: arc.du(),
        lambda arc: arc.find("keep"),
        lambda arc: arc.sql("from data_table"),
        lambda arc: arc.scans(),
        lambda arc: arc.history("nas:/r/top"),
        lambda arc: arc.diff(),
        lambda arc: arc.report("owners"),
        lambda arc: arc.duplicates(),
        lambda arc: arc.compare("usb:/r", "nas:/r"),
        lambda arc: arc.cat("nas:/r/big"),
        lambda arc: arc.restore("nas:/r", scratch / "restored"),
        lambda arc: arc.export(scratch / "exported"),
        lambda arc: fsarchive.open(scratch / "merged", create=True).merge(arc),
        lambda arc: Machine("later").scan(arc, [("f", os.urandom(4))], content="store", yes=True),
        lambda arc: arc.forget("later:/r/f", yes=True),
        lambda arc: arc.compact(),
        lambda arc: arc.prune(keep_last=9, yes=True),
        lambda arc: arc.vacuum(grace="0"),
    ):
        step(run)


@pytest.mark.parametrize("share", sample(range(6), 2))
@also_encrypted
def test_each_file_is_damaged_and_put_back(rich, tmp_path, share):
    """`make soak` does all three kinds of damage to every file. Otherwise a third of the kinds of file get one of them."""
    files = sorted(
        path.relative_to(rich.path) for path in rich.path.rglob("*") if path.is_file() and path.stat().st_size
    )
    cases = [(file, damage) for file in files for damage in (flip, truncate, os.unlink)]
    if not IS_SOAK:
        kinds = {
            re.sub(r"[0-9a-f]{32}|[^/]*$", "", str(file)): file
            for file in files
            if re.match("public|manifests", str(file))
        }
        cases = [(file, (flip, truncate, os.unlink)[n % 3]) for n, file in enumerate(kinds.values())]
    expected = held(rich)
    for number, (file, damage) in list(enumerate(cases))[share::6]:
        folder = shutil.copytree(rich.path, tmp_path / str(number) / "a.fsa")
        damage(folder / file)
        found = fsarchive.open(folder).check()
        assert str(file) in column(found, "file") or (damage is os.unlink and "spare/manifests" in str(file))
        assert "run `fsarchive check`" not in repr(found)
        every_command(folder, folder.parent)
        fsarchive.open(folder).check(repair=True)
        every_command(folder, folder.parent / "again")
        if "manifests" not in str(file):
            shutil.copy2(rich.path / file, folder / file)
        arc = fsarchive.open(folder)
        assert not arc.check(repair=True).where("not repaired"), (file, damage)
        assert held(arc) == expected, (file, damage)
        assert not arc.check(read_data=True)
    print(len(cases), "cases of", len(files), "files")


@pytest.mark.parametrize(
    "pattern", ["manifests/*", "*/catalog/**/*.*", "*/spare/**/*.*", "*/data/pieces/*", "*/data/recipes/*"]
)
@also_encrypted
def test_the_small_files_survive_their_loss_without_a_copy(rich, copy, pattern):
    lost = list(copy.path.glob(pattern))
    for path in lost:
        path.unlink()
    if "pieces" not in pattern:
        assert held(copy) == held(rich)
    assert lost and set(column(copy.check(repair=True), "repaired")) == {True}
    assert held(copy) == held(rich) and not copy.check(read_data=True)


@pytest.mark.parametrize("repaired_first", [False, True])
@also_encrypted
def test_a_copy_of_the_archive_mends_everything(rich, copy, cli, repaired_first):
    entries = [] if repaired_first else copy.path.glob("*/sources/*/[ch]*/*.parquet")
    for path in (*copy.path.glob("*/data/*/*"), *entries):
        flip(path)
    if repaired_first:
        cli("check", "--repair")
    cli("check", "--repair", "--from", rich.path)
    assert held(copy) == held(rich)
    assert "--set-aside" in cli("check").out
    cli("vacuum", "--set-aside")
    assert not [path for path in copy.path.glob("aside/**/*") if path.is_file()] and not copy.check(
        read_data=True
    )


@also_encrypted
def test_a_pack_that_is_put_back_after_a_repair_is_used_again(rich, copy):
    flip(min(copy.path.glob("public/data/packs/*"), key=lambda path: path.stat().st_size))
    copy.check(repair=True)
    assert not copy.check(repair=True, from_=rich.path).where("not repaired")
    assert held(copy) == held(rich)


def part_of(arc, host):
    [source] = column(arc.sql("from sources where host = ? and root = '/r'", [host]), "id")
    return next(arc.path.glob(f"public/sources/{source}/current/*.parquet"))


@also_encrypted
def test_nothing_is_deleted_on_the_word_of_a_damaged_file(copy):
    flip(part_of(copy, "usb"))
    for step in (lambda: copy.prune(keep_last=1, yes=True), lambda: copy.forget("nas:/r/top", yes=True)):
        with pytest.raises(fsarchive.DamagedError):
            step()


@pytest.mark.parametrize("way_out", ["afresh", "forget"])
@also_encrypted
def test_a_damaged_source_closes_only_itself(copy, way_out):
    truncate(part_of(copy, "usb"))
    assert copy.cat("nas:/r/top") == b"new" and Machine("later").scan(copy).status == "ok"
    usb = Machine("usb")
    usb.day = 5
    with pytest.raises(fsarchive.DamagedError, match="ingest --restart --yes"):
        usb.scan(copy, yes=True)
    if way_out == "forget":
        copy.forget("usb:/r", yes=True)
    usb.scan(copy, yes=True, restart=True)
    assert copy.cat("usb:/r/a/keep") == b"usb" and not copy.check(read_data=True)
    assert len(copy.scans(host="usb").where("status = 'ok'")) == 1


@also_encrypted
def test_forget_deletes_what_was_set_aside_if_it_may_hold_the_path(arc, root):
    arc.ingest(make(root, {"secret": "the formula", "other": "plain"}), content="store")
    flip(next(arc.path.glob("public/data/packs/*")))
    arc.check(repair=True)
    assert list(arc.path.glob("aside/public/data/packs/*"))
    arc.forget(root / "secret", yes=True)
    assert not [path for path in arc.path.glob("aside/**/*") if path.is_file()]


@also_encrypted
def test_a_lost_label_closes_only_itself(copy):
    [label] = (path.parent for path in copy.path.glob("*/catalog") if path.parent.name != "public")
    shutil.rmtree(label)
    assert fsarchive.open(copy.path).cat("nas:/r/top") == b"new"
    with pytest.warns(fsarchive.DamageWarning, match="label"):
        assert not fsarchive.open(copy.path, auths="hr").compare("usb:/r/b", "nas:/r")
    assert "`fsarchive check --repair --yes`" in copy.check(repair=True).note
    assert not copy.check(repair=True, yes=True).where("not repaired")
    assert Machine("later").scan(copy).status == "ok"


def test_a_lost_latest_manifest_is_reported_and_nothing_goes_back(arc, root, cli):
    arc.ingest(make(root, {"f": "precious"}), content="store")
    max(arc.path.glob("manifests/*")).unlink()
    done = cli("cat", root / "f")
    assert (done.out, "is missing" in done.err) == ("precious", True)
    cli("ingest", root)
    cli("check", status=1)


@pytest.mark.parametrize(
    "early", ["public", "public/sources", "public/catalog public/spare", "public/data", "manifests"]
)
@also_encrypted
def test_a_copy_made_during_a_commit_opens_at_its_last_whole_state(arc, root, tmp_path, early):
    arc.ingest(make(root, {"f": "old"}), content="store")
    before = shutil.copytree(arc.path, tmp_path / "before")
    arc.ingest(make(root, {"f": "new"}))
    torn = shutil.copytree(arc.path, tmp_path / "torn")
    for part in early.split():
        shutil.rmtree(torn / part)
        shutil.copytree(before / part, torn / part)
    with warnings.catch_warnings(record=True, action="always") as said:
        copy = fsarchive.open(torn)
        assert copy.cat(root / "f") == (b"new" if early == "manifests" else b"old")
    assert said
    assert not copy.check(repair=True, yes=early == "public/data").where("not repaired")
    copy.ingest(root)
    assert copy.cat(root / "f") == b"new" and not copy.check(read_data=True)


def lose_document(arc, *texts):
    """Both copies of each document that has all these texts in it."""
    paths = [
        path for path in arc.path.rglob("catalog/*.json") if all(text in path.read_text() for text in texts)
    ]
    assert len(paths) == 2
    for path in paths:
        path.unlink()


def test_a_source_whose_document_is_lost_closes_only_itself(rich, copy):
    lose_document(copy, '"host":"usb"', '"tables"')
    arc = fsarchive.open(copy.path, auths="hr")
    with pytest.warns(fsarchive.DamageWarning, match="a source is left out"):
        assert arc.cat("nas:/r/top") == b"new"
    assert Machine("later").scan(arc).status == "ok"
    for step in (
        lambda: Machine("usb").scan(arc),
        lambda: arc.vacuum(grace="0"),
        lambda: arc.prune(keep_last=1, yes=True),
    ):
        with pytest.raises(fsarchive.DamagedError):
            step()
    other = fsarchive.open(shutil.copytree(arc.path, arc.path.with_name("other")), auths="hr")
    assert not arc.check(repair=True, from_=rich.path).where("not repaired") and held(arc) == held(rich)
    assert "Given up: the record of usb:/r" in other.check(repair=True, yes=True).note
    assert other.hosts == ["later", "nas"] and other.cat("nas:/r/big") == BIG and not other.check()


def test_a_label_that_is_given_up_still_closes_its_folder(copy):
    lose_document(copy, '"label":"hr"')
    assert "under the label lost" in copy.check(repair=True, yes=True).note
    nas = Machine("nas")
    nas.day = 9
    nas.scan(copy, [("a/pay", b"secret")], yes=True)
    assert not fsarchive.open(copy.path).find("pay") and fsarchive.open(copy.path, auths="lost").find("pay")


@also_encrypted
def test_a_repair_goes_back_past_a_scans_entries_only_when_told(arc, root, tmp_path):
    arc.ingest(make(root, {"f": "old"}), content="store")
    before = set(arc.path.rglob("*.parquet"))
    arc.ingest(make(root, {"g": "precious"}))
    written = {path.relative_to(arc.path) for path in set(arc.path.rglob("*.parquet")) - before}
    for kinds in ({"index", "totals"}, {"pieces", "packs"}):
        other = fsarchive.open(shutil.copytree(arc.path, tmp_path / min(kinds)))
        lost = {path for path in written if path.parent.name in kinds}
        for path in lost:
            (other.path / path).unlink()
        found = other.check(repair=True)
        assert set(map(str, lost)) <= set(column(found, "file"))
        if "packs" in kinds:
            assert not found.where("repaired")
            other.check(repair=True, from_=arc.path)
        assert other.cat(root / "g") == b"precious" and not other.check()


def test_forget_does_not_count_a_damaged_source_as_empty(copy):
    flip(part_of(copy, "usb"))
    assert "their amount is unknown" in repr(copy.forget("usb:/r", dry_run=True))


@also_encrypted
def test_dropped_columns_do_not_stay_among_what_was_set_aside(arc, root):
    for text in "12":
        arc.ingest(make(root, {"f": text}), content="store")
    flip(next(arc.path.glob("public/data/packs/*")))
    arc.check(repair=True)
    assert list(arc.path.glob("aside/*/sources/*/*/*"))
    arc.columns("secure", f"[owner] secure by group:{os.getegid()}")
    arc.columns("drop", "owner", yes=True)
    assert not list(arc.path.glob("aside/*/sources/*/*/*")) and list(arc.path.glob("aside/*/data/packs/*"))


@pytest.mark.parametrize("damage", [flip, os.unlink])
def test_the_views_for_a_stock_duckdb_are_right_or_fail(rich, tmp_path, monkeypatch, damage):
    def answer(folder):
        monkeypatch.chdir(folder)
        with suppress(duckdb.Error, UnicodeError):
            return (
                duckdb.connect()
                .execute((folder / "views.sql").read_text())
                .sql("select host, path from entries order by all")
                .fetchall()
            )
        return None

    expected = answer(rich.path)
    assert expected
    for number, path in enumerate([*rich.path.glob("manifests/*"), *rich.path.glob("public/catalog/*.json")]):
        folder, path = shutil.copytree(rich.path, tmp_path / str(number)), path.relative_to(rich.path)
        damage(folder / path)
        assert answer(folder) == (None if damage is flip and path.parts[0] == "manifests" else expected)
        if path.parts[0] == "public":
            (folder / "public/spare" / path.relative_to("public")).unlink()
            assert answer(folder) is None
