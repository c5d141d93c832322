"""Damaged, cut, split and encrypted containers, and those past a limit."""

import bz2
import copy
import gzip
import io
import lzma
import random
import tarfile
import tracemalloc
import zipfile

import pytest

from fsarchive import containers, content_file
from fsarchive.containers import limits, streams, zips
from tests.containers.packing import hashes, run, sha, tar_of, walked, zip_of

FILES = {name: random.Random(name).randbytes(150) * 4 for name in ("a", "d/" + "b" * 120, "c")}
HASHES = {name: sha(data) for name, data in FILES.items()}
TAR = tar_of(FILES)
TAR_END = 11 * 512
KINDS = ("tar.gz", "tar.bz2", "tar.xz", "tar.zst", "zip")


def packed(kind):
    if kind == "zip":
        return zip_of(FILES)
    return run({"gz": "gzip", "bz2": "bzip2", "xz": "xz", "zst": "zstd"}[kind[4:]], input=TAR)


def test_a_cut_tar_vouches_for_what_tar_unpacks_before_the_cut():
    for length in range(512, TAR_END + 512, 256):
        members, own = walked(TAR[:length])
        assert own.problem == limits.CUT
        given = run("tar", "-xO", input=TAR[:length], check=False)
        assert hashes(members) == {name: HASHES[name] for name in FILES if FILES[name] in given}
    assert walked(TAR[: TAR_END + 512])[1].problem is None


@pytest.mark.parametrize("kind", KINDS)
def test_every_cut_is_noticed(kind):
    whole = packed(kind)
    for length in range(10, len(whole)):
        members, own = walked(whole[:length])
        assert "cut short" in own.problem
        assert hashes(members).items() <= HASHES.items()


@pytest.mark.parametrize("kind", KINDS)
def test_no_flip_gives_a_wrong_hash_or_hides_a_member(kind, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK", 700)  # so that members come before the checksum does
    whole, rng = packed(kind), random.Random(kind)
    for at in range(len(whole)):
        members, own = walked(whole[:at] + bytes([whole[at] ^ 1 << rng.randrange(8)]) + whole[at + 1 :])
        assert hashes(members).items() <= HASHES.items()
        assert not own or own.problem or hashes(members) == HASHES


def test_a_flip_in_a_tar_header_ends_the_list():
    for at in range(TAR_END - 1536, TAR_END - 1024):
        members, own = walked(TAR[:at] + bytes([TAR[at] ^ 0x40]) + TAR[at + 1 :])
        assert len(members) == 2 and "header at byte 4,096 is damaged" in own.problem


def test_nothing_after_a_damaged_zip_member_is_vouched_for():
    whole = zip_of(FILES, zipfile.ZIP_STORED)
    members, own = walked(whole.replace(list(FILES.values())[1], bytes(600)))
    assert [bool(member.problem) for member in members] == [False, True, True]
    assert hashes(members) == {"a": HASHES["a"]} and "CRC" in own.problem


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (TAR + tar_of({"more": b"x"}), "follows the end of the tar"),
        (gzip.compress(TAR) + b"junk", "follows the end of its compressed"),
        (gzip.compress(TAR) + bytes(4) + gzip.compress(b"x"), "follows the end of its compressed"),
        (b"#!/bin/sh\n" + zip_of(FILES), "first 10 bytes"),
        (zip_of({"first": b"x"}) + zip_of(FILES), "belong to no member"),
        (zip_of(FILES) + b"junk", "belongs to no member"),
        (zip_of(FILES | {"unlisted": b"x"}, change=list.pop), "belongs to no member"),
        (zip_of(FILES | {"folder/": b"x"}), "name of a folder"),
        (tar_of(FILES | {"folder/": b"x"}), "name of a folder"),
    ],
    ids=range(9),
)
def test_data_that_the_tools_leave_out_makes_a_container_incomplete(data, words):
    members, own = walked(data)
    assert hashes(members) == HASHES and words in own.problem


def test_damage_inside_is_no_problem_of_the_outer_container():
    members, own = walked(zip_of({"cut.tar": TAR[:2000], "after": b"x"}))
    assert [(m.member, m.problem) for m in members] == [
        ("cut.tar/a", None),
        ("cut.tar", limits.CUT),
        ("after", None),
    ]
    assert members[1].sha256 == sha(TAR[:2000]) and not own.problem


def test_encrypted_and_split_files(root):
    (root / "f").write_bytes(random.Random(1).randbytes(100_000))
    (root / "plain").write_bytes(b"x")
    run("zip", "-P", "secret", "locked.zip", "f", cwd=root)
    run("zip", "locked.zip", "plain", cwd=root)
    members, own = walked(root / "locked.zip")
    assert hashes(members) == {"plain": sha(b"x")}
    assert "encrypted" in members[0].problem and "encrypted" in own.problem
    run("zip", "-s", "64k", "split.zip", "f", cwd=root)
    run("tar", "-cM", "-L", "60", "-f", "1.tar", "-f", "2.tar", "f", cwd=root)
    run("tar", "-cM", "-L", "60", "--format=pax", "-f", "1.pax", "-f", "2.pax", "f", cwd=root)
    for name in ("split.z01", "split.zip", "1.tar", "2.tar", "1.pax", "2.pax"):
        members, own = walked(root / name)
        assert not hashes(members) and "split" in own.problem


def test_a_failure_to_read_the_file_is_not_taken_for_damage():
    class Failing(io.BytesIO):
        size = 200_000

        def read(self, length):
            if self.tell():
                raise OSError("the disk failed")
            return super().read(length)

    with pytest.raises(OSError, match="the disk failed"):
        list(containers.walk(Failing(bz2.compress(random.Random(1).randbytes(200_000)))))


def nested(data, times, pack):
    for _ in range(times):
        data = pack(data)
    return data


def header(name="f", **fields):
    made = tarfile.TarInfo(name)
    for field, value in fields.items():
        setattr(made, field, value)
    return made.tobuf(tarfile.GNU_FORMAT)


def holes(size):
    made = tarfile.TarInfo("f")
    made.pax_headers = {"GNU.sparse.size": str(size), "GNU.sparse.map": f"{size},0"}
    return made.tobuf()


BOMBS = {
    "nested more than": lambda: nested(b"x", 17, gzip.compress),
    "zip bomb does": lambda: nested(
        bytes(1 << 20), 5, lambda data: zip_of(dict.fromkeys("abcdefghijklmnop", data))
    ),
    "times the outermost": lambda: gzip.compress(gzip.compress(b"") * 50_000),
    "1000 times": lambda: gzip.compress(holes(4 << 30)),
    "overlap": lambda: zip_of({"f": bytes(9999)}, change=lambda all: all.append(copy.copy(all[0]))),
    "TiB of data": lambda: header(size=1 << 60),
    "headers take": lambda: header(type=b"x", size=1 << 30),
    "a name of": lambda: header("n" * 20_000),
    "folders deep": lambda: zip_of({"d/" * 1001 + "f": b""}),
    "very deep folders": lambda: tar_of({f"{n}/" + "deep/" * 900 + "f": b"" for n in range(40)}),
    "needs a window": lambda: gzip.compress(run("zstd", "--long=28", input=b"x")),
    "members": lambda: lzma.compress(header() * 5000),
}


@pytest.mark.parametrize("words", BOMBS)
def test_a_container_past_a_limit_is_refused(words, monkeypatch):
    monkeypatch.setattr(limits, "FREE_BYTES", 1 << 20)
    monkeypatch.setattr(limits, "FREE_MEMBERS", 100)
    *members, own = containers.walk(content_file.of_bytes(BOMBS[words]()))
    if words == "needs a window":  # which zstd does not tell from damage, so the outer file stays complete
        own = members[-1]
    assert words in own.problem


def test_one_layer_of_compression_may_expand_without_limit(monkeypatch):
    monkeypatch.setattr(limits, "FREE_BYTES", 0)
    image = bytes(20 << 20)
    members, own = walked(run("zstd", input=tar_of({"disk.img": image})))
    assert hashes(members) == {"disk.img": sha(image)} and not own.problem


@pytest.mark.parametrize("pack", [tar_of, zip_of])
def test_memory_does_not_grow_with_the_members(pack, monkeypatch):
    monkeypatch.setattr(zips, "_BATCH", 4096)
    file = content_file.of_bytes(pack({f"f{number}": b"" for number in range(4000)}))
    tracemalloc.start()
    try:
        assert sum(1 for _ in containers.walk(file)) == 4001
        assert tracemalloc.get_traced_memory()[1] < 300_000
    finally:
        tracemalloc.stop()
