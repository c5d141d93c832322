"""Nothing that was scanned shows in any byte or name that is written, while a command runs or after it."""

import base64
import hashlib
import io
import os
import stat
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from random import Random

import pyarrow.parquet as pq
import pytest

import fsarchive
from fsarchive.posix import identity
from fsarchive.storage import local
from tests.encrypted import PASSPHRASE, also_encrypted, new_archive, only_encrypted
from tests.support import column, command_process, make, size_on_disk

NOISE = Random(1).randbytes(1_234_567)  # which no compression hides
TREE = {"walrusfolder/narwhalfile.dugong": "password=manateesecret\n" * 3, "belugafolder/noise": NOISE}
WORDS = ["walrusfolder", "narwhalfile", "dugong", "manateesecret", "orcahost", "porpoiselabel", "ottertag"]

KILLED_AFTER_LISTING = """
import os, sys, fsarchive
from fsarchive.scan import stages
stages.read_contents = lambda *_, **__: os.kill(os.getpid(), 9)
fsarchive.open().ingest(sys.argv[1], content="store")
"""
KILLED_WITH_A_COPY = """
import os, sys, fsarchive
(arc := fsarchive.open()).ingest(sys.argv[1], content="store")
for _, file in arc.find("narwhal*").open():
    file.local_path()
    os.kill(os.getpid(), 9)
"""


def planted(root):
    digests = [hashlib.sha256(data if data is NOISE else data.encode()).digest() for data in TREE.values()]
    digests += (hashlib.sha256(os.fsencode(text)).digest() for text in (root, "orcahost", f"orcahost:{root}"))
    texts = [*WORDS, "sealuser", str(root), PASSPHRASE, str(len(NOISE)), identity.machine_id() or PASSPHRASE]
    return [
        *(text.encode() for text in texts),
        *(
            form
            for digest in digests
            for form in (digest[:8], digest.hex()[:12].encode(), base64.b64encode(digest)[:12])
        ),
        NOISE[5000:5016],
        b"PAR1\x15",
    ]


def unpacked(data):
    with suppress(OSError, ValueError):
        return data + repr(pq.read_table(io.BytesIO(data)).to_pylist()).encode()
    return data


class Observer:
    """Keeps every name and byte that it has ever seen in some folders."""

    def __init__(self, *folders):
        self.folders, self.seen = folders, set()

    def look(self):
        for folder in self.folders:
            for top, folders, files in os.walk(folder):
                self.seen.update(
                    os.fsencode(os.path.relpath(f"{top}/{name}", folder)) for name in folders + files
                )
                for name in files:
                    with suppress(FileNotFoundError):
                        self.seen.add(Path(top, name).read_bytes())

    def finds(self, secrets):
        everything = b"\0".join(map(unpacked, self.seen))
        return [secret for secret in secrets if secret in everything]


def do_everything(arc, root, tmp_path):
    make(root, TREE)
    arc.ingest(root, host="orcahost", content="store")
    arc.ingest(root / "belugafolder", host="orcahost", vis="porpoiselabel")
    make(root, {"walrusfolder/new": "manateesecret"})
    arc.ingest(root, host="orcahost")
    arc.tag("add", f"orcahost:{root}/walrusfolder", project="ottertag")
    arc.users("add", "sealuser", all=True)
    arc.derive("text", lambda file: file.read()[:30].decode(errors="replace"))
    assert arc.find("narwhal*").df().size and arc.grep("manatee").df().size and arc.du().df().size
    arc.restore(f"orcahost:{root}", tmp_path / "restored")
    arc.compact()
    arc.prune(keep_last=1, yes=True)
    arc.forget(f"orcahost:{root}/walrusfolder/new", yes=True)
    assert not arc.check(read_data=True)


def looking_before(monkeypatch, owner, names, look):
    def looking(method):
        def looked(*arguments, **options):
            look()
            return method(*arguments, **options)

        return looked

    for name in names:
        monkeypatch.setattr(owner, name, looking(getattr(owner, name)))


@also_encrypted
def test_in_a_folder(root, tmp_path, monkeypatch, encrypted):
    """The plain archive shows that the search can find things."""
    arc = new_archive(None, encrypted, auths="porpoiselabel")
    observer = Observer(arc.path, tmp_path / "cache", os.environ["XDG_STATE_HOME"])
    looking_before(monkeypatch, local.LocalBackend, ["create", "delete", "sync"], observer.look)
    do_everything(arc, root, tmp_path)
    observer.look()
    found = observer.finds(planted(root))
    assert any(name.startswith(b"leases/") for name in observer.seen)
    assert not found if encrypted else {word.encode() for word in WORDS} | {NOISE[5000:5016]} <= set(found)


@only_encrypted
def test_in_a_bucket_and_its_cache(open_bucket, root, tmp_path, monkeypatch, encrypted):
    from fsarchive.storage.bucket.backend import BucketBackend

    s3, observer = open_bucket("s3"), Observer(tmp_path / "cache")
    s3.keep_versions()
    looking_before(monkeypatch, BucketBackend, ["create", "delete", "sync"], observer.look)
    do_everything(new_archive(s3.url, encrypted, auths="porpoiselabel"), root, tmp_path)
    assert fsarchive.open(s3.url).find("narwhal*").df().size and size_on_disk(tmp_path / "cache")
    observer.look()
    for key, data in s3.versions():
        observer.seen |= {key.encode(), data}
    assert any(name.startswith(b"lab.fsa/locks/") for name in observer.seen)
    assert not observer.finds(planted(root))


@only_encrypted
def test_the_sizes_of_packs_do_not_tell_similar_files_apart(root, tmp_path, encrypted):
    def pack_size(size):
        arc = new_archive(tmp_path / f"{size}.fsa", encrypted)
        arc.ingest(make(root, {"f": NOISE[:size]}), content="store")
        return size_on_disk(arc.path / "public/data/packs")

    assert pack_size(10) == pack_size(900)
    assert pack_size(1_050_000) == pack_size(1_060_000) == pack_size(1_070_001)


@only_encrypted
@pytest.mark.parametrize("script", [KILLED_AFTER_LISTING, KILLED_WITH_A_COPY], ids=["scan", "copy"])
def test_work_files_are_private_and_removed_even_after_a_kill(arc, root, tmp_path, script):
    (temporary := tmp_path / "tmp").mkdir()
    env = os.environ | {"TMPDIR": str(temporary)}
    killed = subprocess.run([sys.executable, "-c", script, make(root, TREE)], env=env)
    [left] = temporary.iterdir()
    assert killed.returncode == -9 and stat.S_IMODE(left.stat().st_mode) == 0o700
    (in_work := Observer(temporary)).look()
    (elsewhere := Observer(arc.path, tmp_path / "cache")).look()
    assert in_work.finds(planted(root)) and not elsewhere.finds(planted(root))
    command_process("ingest", root, "--content", "store", env=env)
    assert not list(temporary.iterdir())


@only_encrypted
def test_work_files_lie_neither_in_the_archive_nor_in_its_record(arc, root, cli):
    assert "cannot lie in the encrypted archive" in cli("ingest", root, "--temp-dir", arc.path, status=2).err
    command_process("ingest", root, env=os.environ | {"TMPDIR": str(root)})
    assert column(arc.sql("from entries")) == [str(root)]
