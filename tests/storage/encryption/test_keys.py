"""Making an encrypted archive, and its key files."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

import fsarchive
from fsarchive import errors
from fsarchive.storage.encryption import keys
from tests.archives import Machine
from tests.crashing import killed_at
from tests.encrypted import PASSPHRASE, new_archive, only_encrypted
from tests.maintenance.test_check import flip, truncate
from tests.soak import long, sample
from tests.support import column, make

pytestmark = only_encrypted
COPIES = ("manifests/key-1", "public/spare/manifests/key-1")


@pytest.fixture(autouse=True)
def quick_keys(monkeypatch, encrypted):
    monkeypatch.setattr(keys, "MEMORY_KIB", 128)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {
        path: path.read_bytes() for path in files if "key-" not in path.name and "locks" not in path.parts
    }


def test_a_passphrase_is_replaced_without_rewriting_data(arc, cli, monkeypatch):
    Machine("nas").scan(arc)
    before = contents(arc.path)
    monkeypatch.setenv("FSARCHIVE_NEW_PASSPHRASE", "second")
    assert "Added key 2" in cli("key", "add").err
    assert list(fsarchive.open(passphrase="second").key().select("id", "in_use").rows()) == [
        (1, False),
        (2, True),
    ]
    assert "whose passphrase you gave" in cli("key", "remove", "1", status=1).err
    fsarchive.open(passphrase="second").key("remove", 1)
    assert "wrong passphrase" in cli("key", "list", status=1).err
    assert fsarchive.open(passphrase="second").cat("nas:/r/a/keep") == b"nas"
    assert contents(arc.path) == before and not list(arc.path.rglob("key-1"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["remove", "1"], "is the last one"),
        (["remove", "7"], "has no key 7"),
        (["remove"], "remove ID"),
        (["add"], "key 1 has that passphrase already"),
        (["create"], "is an encrypted archive already"),
    ],
)
def test_what_is_refused(arc, cli, monkeypatch, arguments, message):
    monkeypatch.setenv("FSARCHIVE_NEW_PASSPHRASE", PASSPHRASE)
    assert message in cli("key", *arguments, status=1 if "7" in arguments else 2).err
    assert column(fsarchive.open().key(), "id") == [1]


def test_a_new_archive_says_where_its_passphrase_came_from(cli, monkeypatch):
    monkeypatch.setenv("FSARCHIVE_NEW_PASSPHRASE", "left over")
    assert "passphrase from FSARCHIVE_NEW_PASSPHRASE." in cli("key", "create").out
    opened = fsarchive.open(passphrase="left over")
    opened.key("add", new_passphrase="second")
    assert column(opened.key("remove", 1, yes=True), "id") == [2]


@pytest.mark.parametrize("its_passphrase", [PASSPHRASE, "other"])
@pytest.mark.parametrize("copy", COPIES)
def test_another_archives_key_is_damage(arc, tmp_path, copy, its_passphrase):
    good, other = (
        (arc.path / copy).read_bytes(),
        fsarchive.open(tmp_path / "o", create=True, passphrase=its_passphrase),
    )
    shutil.copy(other.path / copy, arc.path / copy)
    assert list(fsarchive.open().check(repair=True).select("file", "repaired").rows()) == [(copy, True)]
    assert (arc.path / copy).read_bytes() == good


def test_a_damaged_key_does_not_count_as_another(arc):
    arc.key("add", new_passphrase="second")
    for path in arc.path.rglob("key-2"):
        flip(path)
    with pytest.raises(errors.UsageError, match="last one"):
        arc.key("remove", 1)


def test_two_who_each_remove_the_others_key_leave_one(arc):
    arc.key("add", new_passphrase="second")

    def remove(opened, number):
        with suppress(errors.UsageError):
            opened.key("remove", number)

    with ThreadPoolExecutor() as pool:
        list(pool.map(remove, (arc, fsarchive.open(passphrase="second")), (2, 1)))
    assert len(fsarchive.open(passphrase=f"second\n{PASSPHRASE}").key()) == 1


def test_a_plain_archive_and_a_full_folder_are_left_alone(root, tmp_path, cli):
    Machine("nas").scan(plain := fsarchive.open(create=True))
    assert "merge it into that" in cli("key", "create", status=2).err
    assert "is not encrypted" in cli("key", "add", status=2).err
    with pytest.raises(errors.UsageError, match="not encrypted"):
        fsarchive.open(passphrase=PASSPHRASE)
    assert "is not empty" in cli("-a", make(root, {"f": ""}), "key", "create", status=1).err
    assert fsarchive.open().hosts == plain.hosts and not list(tmp_path.rglob("key-*"))


@pytest.mark.parametrize("damage", [flip, truncate, lambda path: path.unlink()])
@pytest.mark.parametrize("copy", COPIES)
def test_one_copy_of_a_key_is_enough_and_mends_the_other(arc, copy, damage):
    good = (arc.path / copy).read_bytes()
    damage(arc.path / copy)
    assert column(fsarchive.open().check(), "file") == [copy]
    assert column(fsarchive.open().check(repair=True), "repaired") == [True]
    assert (arc.path / copy).read_bytes() == good


@pytest.mark.parametrize("is_new_machine", [False, True])
@pytest.mark.parametrize("lost", [COPIES, ("manifests", "public/spare/manifests")], ids=["keys", "manifests"])
def test_without_its_keys_it_is_never_taken_for_plain(arc, root, tmp_path, cli, lost, is_new_machine):
    Machine("nas").scan(arc)
    for path in (arc.path / name for name in lost):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    if is_new_machine:
        shutil.rmtree(tmp_path / "cache")
    before = contents(arc.path)
    for command in (["ingest", root], ["ls"], ["check", "--repair"], ["vacuum"]):
        done = cli(*command, status=1)
        assert ("key files are gone" if lost == COPIES else "lost its manifests") in done.out + done.err
    assert contents(arc.path) == before


def test_a_plain_archive_in_the_place_of_an_encrypted_one_is_refused(arc, root, tmp_path, cli):
    shutil.rmtree(arc.path)
    assert "was an encrypted archive" in cli("ingest", root, status=1).err
    shutil.copytree(fsarchive.open(tmp_path / "plain.fsa", create=True).path, arc.path)
    assert "was an encrypted archive" in cli("ingest", root, status=1).err
    shutil.rmtree(arc.path)
    cli("key", "create")
    cli("ingest", root)


def test_a_mistyped_bucket_gets_no_plain_copy_while_a_passphrase_is_set(open_bucket, arc, root, cli):
    s3 = open_bucket("s3")
    for command in (["merge", arc.path], ["ingest", root]):
        assert "key create" in cli("-a", s3.url, *command, status=2).err
    assert not s3.names()


def test_files_that_change_places_are_damage(arc, tmp_path):
    for host in ("nas", "usb"):  # with names of one length, so that their files have one size
        Machine(host).scan(arc)
    first, second = arc.path.glob("public/data/packs/*")
    first.rename(tmp_path / "held")
    second.rename(first)
    (tmp_path / "held").rename(second)
    with pytest.raises(errors.DamagedError):
        fsarchive.open().cat("nas:/r/a/keep")
    assert {str(path.relative_to(arc.path)) for path in (first, second)} <= {
        *column(fsarchive.open().check(), "file")
    }


def test_of_two_who_create_at_once_one_wins(tmp_path):
    def created(passphrase):
        with suppress(errors.UsageError, errors.PassphraseError):
            return fsarchive.open(create=True, passphrase=passphrase) and passphrase

    with ThreadPoolExecutor() as pool:
        [winner] = filter(None, pool.map(created, "abcd"))
    assert not fsarchive.open(passphrase=winner).check()


@long
def test_a_kill_while_it_is_made_never_leaves_one_that_is_plain(root, tmp_path):
    for moment in sample(range(1, 50, 2), 8):
        path = tmp_path / f"{moment}.fsa"
        killed_at(moment, None, "open", path, create=True, passphrase=PASSPHRASE)
        arc = new_archive(path, encrypted=True)
        assert arc.ingest(root).status == "ok" and column(arc.key(), "id") == [1]
