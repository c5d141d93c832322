"""Archives keep opening. `golden/format-N` was written by the first release of that format, and never changes."""

import json
import os
import random
import shutil

import pytest

import fsarchive
from fsarchive.repository.store import Store
from fsarchive.tables.index import building
from fsarchive.version import FORMAT_VERSION
from fsarchive.writing.writer import writing
from tests import system
from tests.archives import Machine, rows
from tests.crashing import killed_copies
from tests.repository.answers import recorded_answers
from tests.soak import long
from tests.support import CHECKOUT, column, model_entries, only

GOLDEN = CHECKOUT / "tests/golden"


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def golden(request, tmp_path):
    folder = shutil.copytree(GOLDEN / f"format-{request.param}", tmp_path / "golden")
    return fsarchive.open(folder, auths="hr")


def test_it_reads_whole(golden):
    assert not golden.check(read_data=True)
    assert list(golden.sql("select root, visibility, chunk_size from sources order by root").rows()) == [
        ("/r", "", 0),
        ("/r/a", "hr", 2),
    ]
    assert column(golden.scans(), "status") == ["partial", "ok", "ok", "ok"]
    assert [golden.cat("/r/top", at=at) for at in ("2023-11-17T00:00Z", None)] == [b"second", b"third"]
    assert golden.cat(b"/r/a/n\xe8") == b"odd name"
    assert only(golden.du("/r", depth=0))["total_size"] == 20
    assert not only(golden.du("/r", depth=0, at="2023-11-17T00:00Z"))["complete"]
    assert set(golden.sql("select owner, group_name from versions").rows()) == {("first", None)}
    assert (len(golden.find("keep")), len(fsarchive.open(golden.path).find("keep"))) == (2, 1)
    assert column(golden.config(), "value") == ["/r"]


def test_it_takes_new_scans(golden):
    if os.geteuid():
        golden.columns("drop", "people", yes=True)  # its Unix group is root's
    Machine("new").scan(golden)
    assert (golden.hosts, len(golden.check())) == (["nas", "new"], 0)


@pytest.fixture
def rich(tmp_path):
    """Written by 0.2.0, with a label, secured columns, an import, and pruned and forgotten paths."""
    system.linux(root=True)  # its secured group is root's
    return shutil.copytree(GOLDEN / "format-1-rich", tmp_path / "rich")


def assert_as_0_2_answered(folder):
    arc = fsarchive.open(folder, auths="hr")
    # But for `data_table`, in which 0.2.0 repeated the chunks of a content that an imported list has without its MD5.
    assert recorded_answers(arc) == json.loads((GOLDEN / "format-1-rich.json").read_text())
    assert not arc.check(read_data=True)


def upgrade(folder):
    with writing(Store(folder)) as writer:
        writer.commit(lambda _: [])


def test_an_upgrade_changes_no_answer_and_rewrites_no_data(rich):
    before = model_entries(rich)
    assert_as_0_2_answered(rich)
    assert model_entries(rich) == before
    upgrade(rich)
    fsarchive.open(rich).vacuum(grace="0")
    assert Store(rich).head().manifest.format == FORMAT_VERSION
    assert_as_0_2_answered(rich)
    # Format 1's name indexes are derived, and no longer read.
    data = {
        path: entry for path, entry in before.items() if path.endswith(b".parquet") and b"/index/" not in path
    }
    assert data.items() <= model_entries(rich).items()


@long
def test_a_killed_upgrade(rich):
    step = "config", "add", "exclude", "*.tmp"  # which it has already
    formats = set()
    for folder in killed_copies(3, rich, *step, host="nas"):
        formats.add(Store(folder).head().manifest.format)
        assert_as_0_2_answered(folder)
        fsarchive.open(folder).vacuum(grace="0")
        upgrade(folder)
        assert not fsarchive.open(folder).check(read_data=True)
    assert formats == {1, FORMAT_VERSION}


def test_format_1_is_read_on_a_read_only_disk_merged_and_united(rich, arc, mount, tmp_path):
    mount(tmp_path / "read-only", "--bind", "-o", "ro", rich)
    old = fsarchive.open(tmp_path / "read-only", auths="hr")
    arc.merge(old)
    merged = fsarchive.open(arc.path, auths="hr")
    for other in (merged, fsarchive.union([old]), fsarchive.union([old, merged])):
        assert rows(other.sql("from versions")) == rows(old.sql("from versions"))
        assert other.cat("nas:/r/big") == bytes(range(256)) * 12


def test_the_index_of_upgraded_contents_can_be_rebuilt(rich):
    upgrade(rich)
    arc = fsarchive.open(rich, auths="hr")
    for path in rich.rglob("pieces/*"):
        path.unlink()
    arc.check(repair=True)
    assert (arc.cat("nas:/r/big"), arc.cat("nas:/r/a/pay")) == (bytes(range(256)) * 12, b"secret")


def test_a_lost_manifest_of_format_1_is_reported(rich):
    [manifest] = rich.glob("manifests/*")
    views = rich / "views.sql"
    views.write_bytes(views.read_bytes().replace(b"commit %d," % int(manifest.stem), b"commit 999,"))
    with pytest.warns(fsarchive.DamageWarning, match="commit 999"):
        assert fsarchive.open(rich).ls()
    with pytest.raises(fsarchive.DamagedError, match="commit 999"):
        fsarchive.open(rich).vacuum()


def test_compact_brings_format_1_the_indexes_and_the_newest_times(rich, monkeypatch):
    arc = fsarchive.open(rich, auths="hr")
    cold = rows(arc.report("cold", older_than="2023-11-17"))
    monkeypatch.setattr(building, "LAG", 0)
    arc.compact()
    assert all(source.entries.indexes and source.has_newest for _, source in Store(rich).head().sources())
    assert rows(arc.report("cold", older_than="2023-11-17")) == cold and cold
    assert_as_0_2_answered(rich)


def test_format_2_keeps_its_tags_volumes_and_indexes():
    arc = fsarchive.open(GOLDEN / "format-2-indexed")
    assert list(arc.report("usage", by="tag:project").select("project", "files", "size").rows()) == [
        ("A", 2, 8),
        (None, 1, 4),
    ]
    assert column(arc.sql("from tag_history order by valid_to")) == ["/r/a", "/r/moved"]
    assert column(arc.sql("from volumes"), "capacity") == [10**6] * 2
    assert [column(arc.find(pattern)) for pattern in ("da*", "*.bam", "*ata*")] == [["/r/moved/data.bam"]] * 3
    assert not arc.check()


def test_format_3_keeps_its_moves_tags_refreshes_limits_and_declared_tables():
    arc = fsarchive.open(GOLDEN / "format-3-moves", auths="hr")
    assert list(arc.sql("select old_path, path, certain from moves").rows()) == [("/r/a", "/r/moved", True)]
    assert column(arc.sql("from tag_history order by valid_to")) == ["/r/a", "/r/moved"]
    days = "select path, day(checked_at at time zone 'UTC') from files where host = 'nas' and name = 'keep'"
    assert dict(arc.sql(days).rows()) == {"/r/moved/keep": 16, "/r/b/keep": 17}
    assert dict(arc.sql("select host, complete from directories where path = '/r'").rows()) == {
        "nas": True,
        "laptop": False,
    }
    values = "select host, path, text, shape, error from derived.about where path not like '/r/b/%'"
    assert sorted(arc.sql(values).rows()) == [
        ("laptop", "/r/a/keep", "about keep", [1, 2], None),  # never hashed
        ("nas", "/r/moved/deep/z", None, None, "damaged"),
        ("nas", "/r/moved/keep", "about keep", [1, 2], None),
        ("nas", "/r/pay/list", "about list", [1, 2], None),
    ]
    assert not arc.check(read_data=True)


@pytest.mark.parametrize("passphrase", ["golden one", "golden two"])
def test_an_encrypted_archive_of_format_3_opens_with_each_of_its_passphrases(
    passphrase, tmp_path, monkeypatch
):
    folder = shutil.copytree(GOLDEN / "format-3-encrypted", tmp_path / "golden")
    with pytest.raises(fsarchive.PassphraseError):
        fsarchive.open(folder, passphrase="another")
    monkeypatch.setenv("FSARCHIVE_PASSPHRASE", passphrase)
    arc = fsarchive.open(folder, auths="hr")
    scans = column(arc.sql("from scans where root = '/srv/r' order by scanned_at"), "id")
    assert [arc.cat("nas:/srv/r/top", at=scan) for scan in scans] == [b"first\n", b"second\n"]
    assert arc.cat("nas:/srv/r/moved/big") == random.Random(0).randbytes(70_000)  # more than one segment
    assert arc.cat("nas:/srv/r/pay/list") == b"secret"
    assert list(arc.sql("select old_path, path from moves").rows()) == [("/srv/r/a", "/srv/r/moved")]
    assert column(arc.sql("from tags")) == ["/srv/r/moved"]
    assert column(arc.sql("from derived.members")) == ["/srv/r/moved/box.tar/inside"]
    Machine("new").scan(arc)
    assert not arc.check(read_data=True)
