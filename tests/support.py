"""Trees as data, and a plain `os.scandir` model of what an archive should say about one."""

import hashlib
import os
import re
import stat
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from fsarchive import names

HOST = "here"
COMMAND = [sys.executable, "-m", "fsarchive"]
CHECKOUT = Path(__file__).parent.parent
_KINDS = {"-": "file", "d": "dir", "l": "symlink", "p": "fifo", "s": "socket"}


class Link(NamedTuple):
    target: str | bytes


def make(root, tree):
    """A dict is a folder, text or bytes a file, a Link a symbolic link. Names may hold slashes."""
    for name, content in tree.items():
        path = root / os.fsdecode(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, dict):
            path.mkdir(exist_ok=True)
            make(path, content)
        elif isinstance(content, Link):
            os.symlink(content.target, path)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def command_line(*arguments, status=0, **options):
    """Runs a command in this process, unless an option such as `env` or `prefix` needs another."""
    if options.keys() - {"input", "cwd"}:
        return command_process(*arguments, status=status, **options)
    from tests import in_process  # not for the tests' children, which import this module too

    return _checked(in_process.run(arguments, **options), status)


def command_process(*arguments, status=0, prefix=(), **options):
    """For what only a new process shows."""
    command = [*prefix, *COMMAND, *map(os.fsencode, arguments)]
    return _checked(subprocess.run(command, capture_output=True, **options), status)


def _checked(done, status):
    done.out, done.err = done.stdout.decode(errors="replace"), done.stderr.decode()
    assert done.returncode == status, done.err
    assert "Traceback" not in done.err
    return done


def aged(root, days=1000):
    """The folder and all in it were last used that long ago."""
    then = time.time() - days * 86_400
    for path in (*root.rglob("*"), root):
        os.utime(path, (then, then))
    return root


def output_of(*command, **options):
    return subprocess.run(command, capture_output=True, check=True, **options).stdout


def recipe(heading):
    """The code under a heading of docs/python.md."""
    page = (CHECKOUT / "docs/python.md").read_text()
    return re.search(rf"(?s)### {heading}\n.*?```\w+\n(.*?)```", page)[1]


def column(result, name="path"):
    return [value for (value,) in result.select(name).rows()]


def only(result):
    [row] = result
    return row


def relative(result, root, name="path"):
    return sorted(os.path.relpath(path, root) for path in column(result, name))


def size_on_disk(folder):
    return sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file())


class Entry(NamedTuple):
    kind: str
    size: int
    mode: int
    uid: int
    inode: int
    mtime_ns: int
    ctime_ns: int
    link_target: bytes | None


class Totals(NamedTuple):
    dirs: int
    files: int
    total_dirs: int
    total_files: int
    total_size: int
    total_allocated: int


def walk(path):
    """The lstat of a path and of all that can be listed beneath it, by raw path."""
    path = os.fsencode(path)
    found = {path: os.lstat(path)}
    if stat.S_ISDIR(found[path].st_mode):
        try:
            children = [child.path for child in os.scandir(path)]
        except PermissionError:
            children = []
        for child in children:
            found |= walk(child)
    return found


def entry_of(path, s):
    kind = _KINDS.get(stat.filemode(s.st_mode)[0], "device")
    target = os.readlink(path) if kind == "symlink" else None
    return Entry(
        kind, s.st_size, s.st_mode & 0o7777, s.st_uid, s.st_ino, s.st_mtime_ns, s.st_ctime_ns, target
    )


def model_entries(root):
    return {path: entry_of(path, status) for path, status in walk(root).items()}


def model_totals(statuses):
    totals = {}
    for folder in (path for path, s in statuses.items() if stat.S_ISDIR(s.st_mode)):
        below = {path: s for path, s in statuses.items() if path.startswith(folder + b"/")}
        dirs = [path for path, s in below.items() if stat.S_ISDIR(s.st_mode)]
        files = [path for path in below if path not in dirs]
        direct = (sum(os.path.dirname(path) == folder for path in paths) for paths in (dirs, files))
        blocks = {(s.st_dev, s.st_ino): s.st_blocks for s in (statuses[folder], *below.values())}
        size = sum(below[path].st_size for path in files)
        totals[folder] = Totals(*direct, len(dirs), len(files), size, 512 * sum(blocks.values()))
    return totals


def model_hashes(root):
    files = (path for path, s in walk(root).items() if stat.S_ISREG(s.st_mode))
    return {path: hashlib.sha256(Path(os.fsdecode(path)).read_bytes()).hexdigest() for path in files}


def _by_path(rows):
    found = {names.decode(path): rest for path, *rest in rows}
    assert len(found) == len(rows), "a path is recorded twice"
    return found


def recorded_entries(arc, at=None):
    nanos = "epoch_us({0})::hugeint * 1000 + {0}_ns"
    columns = f"kind, size, mode, uid, inode, {nanos.format('mtime')}, {nanos.format('ctime')}, link_target"
    rows = _by_path(list(arc.sql(f"select path, {columns} from entries", at=at).rows()))
    return {path: Entry(*rest, target and names.decode(target)) for path, (*rest, target) in rows.items()}


def recorded_totals(arc, root, at=None):
    rows = list(arc.du(root, depth=1000, at=at).select("path", *Totals._fields).rows())
    return {path: Totals(*rest) for path, rest in _by_path(rows).items()}


def recorded_hashes(arc, at=None):
    return {
        path: sha256
        for path, [sha256] in _by_path(list(arc.sql("select path, sha256 from files", at=at).rows())).items()
    }


def assert_matches(arc, root):
    assert recorded_entries(arc) == model_entries(root)
    assert recorded_totals(arc, root) == model_totals(walk(root))


def without_birth_times(monkeypatch):
    """Scans see the disk as if its file system had none."""
    monkeypatch.setattr("fsarchive.posix.lister.NATIVE", False)
    monkeypatch.setattr("fsarchive.posix.lister.born_at", lambda *_: 0)
