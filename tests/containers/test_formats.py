"""Members, against what GNU tar, bsdtar and unzip unpack."""

import ensurepip
import gzip
import os
import random
import shutil
import struct
import tarfile
import zipfile
from pathlib import Path

import duckdb
import pytest

from fsarchive import containers, content_file, digests, names
from fsarchive.containers import naming, streams, walking, zips
from fsarchive.sources.local import LocalTree
from tests import system
from tests.containers.packing import (
    hashes,
    listed,
    on_disk,
    random_tree,
    run,
    sha,
    tar_of,
    unpacked,
    walked,
    zip_of,
)
from tests.support import CHECKOUT


def test_a_tarball_lists_its_members_and_those_inside_them():
    inner = zip_of({"x": b"1", "y.csv.gz": gzip.compress(b"2")})
    document = zip_of({"word/document.xml": b"3"})
    members, own = walked(gzip.compress(tar_of({"d/inner.zip": inner, "a.docx": document})))
    assert [(m.member, m.format) for m in (*members, own)] == [
        ("d/inner.zip/x", None),
        ("d/inner.zip/y.csv.gz/y.csv", None),
        ("d/inner.zip/y.csv.gz", "gz"),
        ("d/inner.zip", "zip"),
        ("a.docx", None),
        ("", "tar.gz"),
    ]
    assert [members[n].sha256 for n in (0, 1, 3, 4)] == [sha(b"1"), sha(b"2"), sha(inner), sha(document)]


@pytest.mark.parametrize(
    "data", [b"", b"text", bytes(10240), b"BZh is a word", b"ends in PK\5\6" + bytes(18)]
)
def test_other_files_have_no_rows(data):
    assert walked(data) == ([], None)


@pytest.mark.parametrize(
    "command",
    [
        *(f"tar --format={format}" for format in ("v7", "ustar", "oldgnu", "gnu", "pax")),
        *(f"bsdtar --format={format}" for format in ("v7", "ustar", "gnutar", "pax", "paxr")),
        *("tar --gzip", "tar --bzip2", "tar --xz", "tar --zstd", "bsdtar --gzip", "bsdtar --zstd"),
        *("tar --label=monday", "tar --incremental", "tar --format=pax --pax-option=comment=all"),
    ],
)
def test_tar_files(tmp_path, command):
    short = {"v7": ([b"a", b"n\xe8"], 3), "ustar": ([b"n\xe8" * 22], 3)}.get(command.partition("=")[2], ())
    tree, made = random_tree(tmp_path / "tree", command, *short), tmp_path / "made"
    if "v7" not in command:
        os.mkfifo(tree / "pipe")
    run(*command.split(), "-cf", made, ".", cwd=tree)
    assert listed(made) == on_disk(tree) == unpacked("tar", made)
    assert {m.member for m in walked(made)[0]} == {names.typed(p.relative_to(tree)) for p in tree.rglob("*")}


@pytest.mark.parametrize(
    "command",
    [
        *(f"zip -qry {option} ../made.zip ." for option in ("-0", "-9", "-fz", "-fd", "-Z bzip2")),
        "zip -qry - .",
        "bsdtar --format=zip -cf ../made.zip .",
        "bsdtar --format=zip --options=zip64 -cf - .",
    ],
)
def test_zip_files(tmp_path, command):
    choices = [b"a", "é 日".encode(), b"new\nline", b"M" * 200, *[b"n\xe8"] * command.startswith("zip")]
    tree, made = random_tree(tmp_path / "tree", command, choices), tmp_path / "made.zip"
    if piped := run(*command.split(), cwd=tree):
        made.write_bytes(piped)
    assert listed(made) == on_disk(tree) == unpacked("unzip", made)


@pytest.mark.parametrize(("method", "program"), [(93, "zstd"), (95, "xz"), (14, None)])
def test_newer_zip_methods(method, program):
    data = b"some text " * 50_000
    if program:
        packed = run(program, input=data)
        made = bytearray(zip_of({"f": packed}, zipfile.ZIP_STORED))
        for header in (8, made.rindex(b"PK\1\2") + 10):
            struct.pack_into("<H4xIII", made, header, method, zips.crc32(data), len(packed), len(data))
    else:
        made = zip_of({"f": data}, method)
    assert hashes(walked(bytes(made))[0]) == {"f": sha(data)}


def test_real_wheels(tmp_path):
    folders = (Path(ensurepip.__file__).with_name("_bundled"), Path("/usr/share/python-wheels"))
    wheels = [wheel for folder in folders for wheel in folder.glob("*.whl")] or system.unavailable(
        "needs wheels"
    )
    wheel = Path(shutil.copy(min(wheels, key=os.path.getsize), tmp_path))
    assert listed(wheel) == unpacked("unzip", wheel)


def test_a_source_tarball_as_git_makes_it(tmp_path):
    source, tarball = shutil.copytree(CHECKOUT / "docs", tmp_path / "source"), tmp_path / "source.tar.gz"
    for words in ("init", "add .", "commit -m all", f"archive --prefix=source/ -o ../{tarball.name} HEAD"):
        run("git", "-c", "user.name=test", "-c", "user.email=test@example.org", *words.split(), cwd=source)
    assert listed(tarball) == unpacked("tar", tarball) == unpacked("bsdtar", tarball)


@pytest.mark.parametrize("format", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_attributes_too_large_for_a_plain_header(format):
    header = tarfile.TarInfo("f")
    header.mtime, header.mode, header.uid, header.gid, header.uname, header.gname = (
        -5,
        0o4751,
        2**31,
        7,
        "é",
        "g",
    )
    [member], _ = walked(tar_of([(header, b"x")], format=format))
    assert member[:9] == ("f", "file", 1, -5_000_000, 0o4751, 2**31, 7, "é", "g")


def test_a_global_header_holds_until_a_member_says_otherwise():
    own = tarfile.TarInfo("b")
    own.pax_headers = {"mtime": "-1.25"}
    members, _ = walked(
        tar_of([("a", b""), (own, b""), ("c", b"")], pax_headers={"mtime": "7.5", "uname": "u"})
    )
    assert [(m.mtime, m.owner) for m in members] == [(7_500_000, "u"), (-1_250_000, "u"), (7_500_000, "u")]


@pytest.mark.parametrize(
    "command",
    [
        "tar -S --format=gnu",
        *(f"tar -S --format=pax --sparse-version={version}" for version in ("0.0", "0.1", "1.0")),
        "bsdtar --format=pax",
    ],
)
def test_sparse_members_have_the_digests_of_their_files(root, tmp_path, command):
    layouts = {
        "S" * 150: (range(0, 60 << 14, 1 << 14), 1 << 20),
        "hole": ((), 1 << 20),
        "huge": ((5 << 30,), 1 << 40),
    }
    expected = {}
    for name, (offsets, size) in layouts.items():
        with open(root / name, "wb") as file:
            file.truncate(size)
            for offset in offsets:
                os.pwrite(file.fileno(), b"%d" % offset, offset)
        with LocalTree().folder(str(root)) as folder, folder.open(name) as file:
            expected[name] = digests.hash_file(file, {}, md5=False)
    run(*command.split(), "-czf", tmp_path / "made", *layouts, cwd=root)
    members, own = walked(tmp_path / "made")
    assert {m.member: digests.Digests(m.size, None, m.sha256, m.sparse_digest) for m in members} == expected
    assert expected["huge"].sparse_digest and not own.problem


@pytest.mark.parametrize("program", ["gzip", "bzip2", "xz", "zstd", "zstd --long=31"])
def test_streams_that_follow_each_other_are_one_file(program):
    parts = [random.Random(1).randbytes(size) for size in (65_500, 0, 3, 200_000)]
    streams = [run(*program.split(), input=part) for part in parts]
    between = {"xz": bytes(8), "zstd": b"\x50\x2a\x4d\x18\4\0\0\0skip"}.get(program, b"")
    members, own = walked(between * (program == "zstd") + between.join(streams) + bytes(1024))
    assert hashes(members) == {".": sha(b"".join(parts))} and not own.problem


def test_a_gzip_header_may_lie_across_two_reads(monkeypatch):
    monkeypatch.setattr(streams, "_INPUT", 64)
    header = b"\x1f\x8b\x08\x0c" + bytes(6) + b"\6\0BC\2\0xxname\0"
    parts = [random.Random(size).randbytes(size) for size in range(200)]
    members, _ = walked(b"".join(header + gzip.compress(part)[10:] for part in parts))
    assert hashes(members) == {".": sha(b"".join(parts))}


def test_odd_names_stay_beneath_and_apart():
    odd = ["x", "../x", "d/../x", "/abs", "./d//y", ".", "x"]
    members, _ = walked(tar_of([(name, name.encode()) for name in odd]))
    expected = [b"x", b"\xff../x", b"d/\xff../x", b"abs", b"d/y", b"\xff", b"x"]
    assert [names.decode(member.member) for member in members] == expected
    members, _ = walked(zip_of([(name, name.encode()) for name in odd[:-1]]))
    assert [names.decode(m.member) for m in members] == [b"x", b"\xff../x", b"d/x", b"abs", b"d/y", b"_"]


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_of_two_zip_members_with_one_name_the_last_is_the_one_that_unzip_leaves(tmp_path):
    (made := tmp_path / "z.zip").write_bytes(
        zip_of([("x", b"1"), ("y", b""), ("x", b"2")], change=list.reverse)
    )
    assert listed(made) == unpacked("unzip", made)


def test_large_zip_files_in_a_stream_cost_a_few_passes_in_all(monkeypatch):
    for module, name in (
        (walking, "SMALL"),
        (streams, "BLOCK"),
        (streams, "_INPUT"),
        (zips, "_BATCH"),
        (zips, "_TAIL"),
    ):
        monkeypatch.setattr(module, name, 1024)
    rng = random.Random(1)
    files = {f"f{number}": rng.randbytes(400) for number in range(60)}
    made = gzip.compress(tar_of({f"{number}.zip": zip_of(files) for number in range(30)}), 1)
    file, reads = content_file.of_bytes(made), []
    monkeypatch.setattr(file, "read", lambda length, read=file.read: reads.append(length) or read(length))
    found = hashes(containers.walk(file))
    assert all(found[f"{number}.zip/{name}"] == sha(files[name]) for number in range(30) for name in files)
    assert sum(reads) < 6 * len(made)


def test_a_cursor_goes_back_and_refuses_a_route_that_leads_nowhere():
    files = {f"f{number}": random.Random(number).randbytes(200_000) for number in range(9)}
    file = content_file.of_bytes(gzip.compress(tar_of(files), 1))
    with containers.Cursor(file) as cursor:
        for member in reversed(list(containers.walk(file))[:-1]):
            with cursor.open(member.route) as data:
                assert data.read(199_990, 99) == files[member.member][-10:]
        for route in ("", "t1", "t99999999", "t0/t0", "z0.8.9.9.9", "z0.7.0.0.0", "c99999999999/t5"):
            with pytest.raises(containers.Damage), cursor.open(route) as data:
                data.read(0, data.size)


@pytest.mark.parametrize(
    ("name", "is_named", "is_worth", "inside"),
    [
        ("a.TAR.GZ", True, True, "a.TAR"),
        ("x.tar.gz.old", False, True, "x.tar.gz.old"),
        ("backup", False, True, "backup"),
        ("csv", False, True, "csv"),
        ("a.zip.DOCX", False, False, "a.zip.DOCX"),
        ("...gz", True, True, "...gz"),
    ],
)
def test_sql_and_python_agree_on_names(name, is_named, is_worth, inside):
    columns = f"{naming.IS_NAMED_CONTAINER}, {naming.WORTH_OPENING}, regexp_replace(name, ?, '\\1')"
    row = (
        duckdb.connect()
        .execute(f"select {columns} from (select ? as name)", [naming.COMPRESSED_NAME, name])
        .fetchone()
    )
    assert row == (is_named, is_worth, inside)
    assert (naming.is_worth_opening(name), naming.unpacked_name(name)) == (is_worth, inside)
