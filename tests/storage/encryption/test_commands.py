"""An encrypted archive does what a plain one does."""

import json
from concurrent.futures import ThreadPoolExecutor

import fsspec
import pyarrow.parquet as pq
import pytest

import fsarchive
from fsarchive import errors
from fsarchive.storage import duck
from tests.archives import Machine, answers, rows
from tests.encrypted import PASSPHRASE, only_encrypted
from tests.storage.bucket.test_commands import LARGE
from tests.ui.test_serve import fetch

pytestmark = only_encrypted


@pytest.fixture
def filled(arc):
    nas = Machine("nas")
    nas.scan(arc, [("big", LARGE), ("f", b"old")])
    nas.scan(arc, [("f", b"new")])
    return arc


def test_in_by_merge_and_out_by_export(arc, tmp_path, cli, monkeypatch):
    nas, plain = Machine("nas"), fsarchive.open(tmp_path / "plain.fsa", create=True)
    nas.scan(plain, [("big", LARGE), ("f", b"old")])
    nas.scan(plain, [("f", b"new")])
    cli("merge", plain.path)
    assert "not encrypted" in cli("export", tmp_path / "back.fsa").out
    assert answers(arc) == answers(plain)
    monkeypatch.delenv("FSARCHIVE_PASSPHRASE")
    assert answers(fsarchive.open(tmp_path / "back.fsa")) == answers(plain)
    assert all(pq.read_metadata(path) for path in (tmp_path / "back.fsa").rglob("*.parquet"))


def test_one_run_opens_two_archives_with_different_passphrases(filled, tmp_path, cli, monkeypatch):
    others = [
        fsarchive.open(tmp_path / name, create=True, passphrase="other") for name in ("merged", "exported")
    ]
    assert (
        f"wrong passphrase for the encrypted archive {others[0].path}"
        in cli("-a", others[0].path, "merge", filled.path, status=1).err
    )
    monkeypatch.delenv("FSARCHIVE_PASSPHRASE")
    (tmp_path / "both").write_text(f"{PASSPHRASE}\nother\n")
    monkeypatch.setenv("FSARCHIVE_PASSPHRASE_FILE", str(tmp_path / "both"))
    cli("-a", others[0].path, "merge", filled.path)
    assert "Filled the encrypted archive" in cli("export", others[1].path).out
    for other in others:
        assert rows(other.sql("from versions")) == rows(filled.sql("from versions"))
        assert other.cat("nas:/r/big") == LARGE and not other.check(read_data=True)
    Machine("usb").scan(others[0])
    assert fsarchive.union([filled.path, others[0].path]).cat("usb:/r/a/keep") == b"usb"


def test_fsspec_and_a_connection_read_it(filled, monkeypatch, cli):
    assert "only fsarchive can read it" in cli("views", status=2).err
    monkeypatch.delenv("FSARCHIVE_PASSPHRASE")
    assert filled.connect().sql("select sum(size) from files where name = 'big'").fetchall() == [
        (len(LARGE),)
    ]
    files = fsspec.filesystem("fsarchive", passphrase=PASSPHRASE, skip_instance_cache=True)
    assert files.cat_file("nas:/r/big", 70_000, 200_000) == LARGE[70_000:200_000]
    with pytest.raises(errors.PassphraseError):
        fsspec.filesystem("fsarchive", skip_instance_cache=True).ls("nas:/r")


def test_duckdbs_threads_share_a_file_but_not_a_position(filled):
    store = filled._store
    pack = max(store.contents(store.head().catalog()).packs, key=lambda pack: pack.bytes)
    plain, shared = (
        store.backend.read(pack.path),
        duck.FILE_SYSTEMS["fsarchive-file"].open(store.locate(pack)),
    )
    shared.seek(100)
    with ThreadPoolExecutor(1) as other:
        assert (
            other.submit(lambda: shared.seek(200_000) and shared.read(50)).result() == plain[200_000:200_050]
        )
    assert shared.read(50) == plain[100:150]


@pytest.mark.not_quick
def test_the_page_is_served_to_a_user_with_the_passphrase_given_once(filled, monkeypatch):
    monkeypatch.delenv("FSARCHIVE_PASSPHRASE")
    token = filled.users("add", "ana", all=True)
    with filled.serve(port=0) as server:
        for given in ({}, {"token": token}):
            assert "big" in json.dumps(
                json.loads(fetch(server.url, "api/tree", place="nas:/r", **given).body)
            )
            assert fetch(server.url, "download/file", place="nas:/r/big", **given).body == LARGE
