"""Making containers, and what `walk` and the ordinary tools find in them."""

import hashlib
import io
import os
import random
import stat
import subprocess
import tarfile
import zipfile
from pathlib import Path

from fsarchive import containers, content_file, digests, names
from tests import support, system

ODD_NAMES = [b"a", b"n\xe8", "é 日".encode(), b"new\nline", b"a\\b", b"-rf", b"r[1] *", b"L" * 99, b"M" * 200]


def run(*command, cwd=None, check=True, **options):
    program = system.gnu("tar") if command[0] == "tar" else system.program(command[0])
    environment = {"LC_ALL": "C.UTF-8", "TZ": "UTC", "PATH": os.environ["PATH"]}
    options |= {"cwd": cwd, "check": check, "capture_output": True, "env": environment}
    return subprocess.run([program, *command[1:]], **options).stdout


def sha(data):
    return hashlib.sha256(data).hexdigest()


def walked(container):
    """The members and the container's own row. Each hash must be that of the bytes at its route."""
    file = content_file.of_bytes(container.read_bytes() if isinstance(container, Path) else container)
    *members, own = list(containers.walk(file)) or [None]
    if own and own.problem == containers.CORRUPT:
        return [member._replace(sha256=None) for member in members], own
    with containers.Cursor(file) as cursor:
        for member in members:
            if member.sha256 or member.sparse_digest:
                with cursor.open(member.route) as data:
                    key = digests.content_key(data, sparse=not member.sha256)
                    assert (data.size, key) == (member.size, member.sha256 or member.sparse_digest)
    return members, own


def hashes(members):
    return {member.member: member.sha256 for member in members if member.sha256}


def listed(container):
    """As `on_disk` would find it once it is unpacked."""
    members, own = walked(container)
    assert own.problem is None
    inner, found = {member.route for member in members if "/" in member.route}, {}
    for m in members:
        if m.kind == "hardlink":
            found[m.member] = found[m.link_target]
        elif m.kind == "file" and m.route not in inner:
            found[m.member] = ("file", m.size, m.sha256, m.mtime // 10**6)
        elif m.kind != "dir" and m.route not in inner:
            found[m.member] = (m.kind, m.link_target)
    return found


def on_disk(folder):
    found = {}
    for path in support.walk(folder):
        s, name = os.lstat(path), names.encode(os.path.relpath(path, os.fsencode(folder)))
        if stat.S_ISREG(s.st_mode):
            found[name] = (
                "file",
                s.st_size,
                sha(Path(os.fsdecode(path)).read_bytes()),
                s.st_mtime_ns // 10**9,
            )
        elif stat.S_ISLNK(s.st_mode):
            found[name] = ("symlink", names.encode(os.readlink(path)))
        elif stat.S_ISFIFO(s.st_mode):
            found[name] = ("fifo", None)
    return found


def unpacked(program, container):
    """Not all of them keep the same names and times, so each is asked."""
    out = container.with_name(f"{container.name}.{program}")
    out.mkdir()
    run(program, *(("-qo", "-^", "-V") if program == "unzip" else ("-xf",)), container, cwd=out)
    return on_disk(out)


def random_tree(top, seed, choices=ODD_NAMES, depth=3):
    rng, files = random.Random(seed), []
    for number in range(25):
        folder = top.joinpath(
            *(os.fsdecode(rng.choice(choices)) for _ in range(number and rng.randrange(depth)))
        )
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / f"{os.fsdecode(rng.choice(choices))}{number}"
        if number % 8 == 6:
            path.symlink_to(os.fsdecode(rng.choice(choices)))
        elif number % 8 == 7:
            os.link(rng.choice([file for file in files if file.parent == top]), top / f"link{number}")
        else:
            size = rng.choice([0, 1, 511, 512, 513, 70_000, 300_000])
            path.write_bytes(rng.randbytes(size // 2).ljust(size, b"x"))
            os.utime(path, (0, rng.randrange(10**9, 2 * 10**9)))
            files.append(path)
    return top


def tar_of(files, **options):
    """`files` has names or headers, and their bytes."""
    with tarfile.open(fileobj=(made := io.BytesIO()), mode="w", **options) as tar:
        for name, data in files.items() if isinstance(files, dict) else files:
            header = tarfile.TarInfo(name) if isinstance(name, str) else name
            header.size = len(data)
            tar.addfile(header, io.BytesIO(data))
    return made.getvalue()


def tar(*members):
    """Each is a name with bytes, or with the name that it is a hard link to."""
    headers = []
    for name, content in members:
        header = tarfile.TarInfo(name)
        header.mtime, header.uid, header.uname = 10**9, 4242, "packer"
        if isinstance(content, str):
            header.type, header.linkname, content = tarfile.LNKTYPE, content, b""
        headers.append((header, content))
    return tar_of(headers)


def zipped(*members):
    return zip_of(members)


def zip_of(files, method=zipfile.ZIP_DEFLATED, change=len):
    """`change` may edit the list of members before it is written."""
    with zipfile.ZipFile(made := io.BytesIO(), "w") as archive:
        for name, data in files.items() if isinstance(files, dict) else files:
            archive.writestr(zipfile.ZipInfo(name), data, method)
        change(archive.filelist)
    return made.getvalue()
