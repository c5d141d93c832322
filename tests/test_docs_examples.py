"""Runs the examples of each page in order, with every absolute path moved into a made-up folder.

A block is skipped if it needs a server or root, as `NEEDS_MORE` tells. Its commands are still parsed.
A command must exit with 0, unless its comment says "status 1".
"""

import gzip
import itertools
import os
import re
import shlex
import shutil
import time
from functools import partial

import pytest
import typer

import fsarchive
from fsarchive import times
from tests.containers.packing import tar_of
from tests.references import COMMANDS
from tests.support import CHECKOUT, COMMAND, command_line, make, output_of

# A URL, a listening server, a mounted disk, or a Unix group.
NEEDS_MORE = re.compile(r"(?<!fsarchive)://|fsarchive serve --| /mnt/|by group:")
NOT_RUN = ("pip install", "fsarchive serve", "fsarchive mount", "cd lab.fsa && duckdb")
# These pages start with an empty archive. For the others, /data has been scanned three times.
STARTS_EMPTY = {"README", "scanning", "contents", "import", "encryption"}
# The examples of widgets.md need a notebook, and those of performance.md are benchmarks.
PAGES = [
    page
    for page in (CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md")))
    if page.stem not in ("widgets", "performance") and re.search(r"```(sh|python)\n", page.read_text())
]


def run(line):
    """Runs a line of shell. A plain fsarchive command runs in this process, which is much quicker."""
    if arguments := plain_arguments(line):
        command_line(*arguments, status=int("status 1" in line.lower()))
    else:
        output_of("bash", "-ec", f'fsarchive() {{ {shlex.join(COMMAND)} "$@"; }}\n{line}')


def plain_arguments(line):
    words = shlex.split(line, comments=True)
    is_plain = words[:1] == ["fsarchive"] and not {"|", "||", "&&"} & set(words)
    return [os.path.expanduser(word) for word in words[1:]] if is_plain else None


def parse(line):
    """Fails on an unknown command or option."""
    words = shlex.split(line, comments=True)
    if words[:1] == ["fsarchive"]:
        name, *arguments = words[3:] if words[1] == "-a" else words[1:]
        end = next((n for n, word in enumerate(arguments) if word in ("|", "||", "&&")), None)
        COMMANDS[name].make_parser(typer.Context(COMMANDS[name])).parse_args(arguments[:end])


def make_files(top):
    twins = dict.fromkeys(("originals/photo", "backup/photo"), "picture")
    others = {"results.csv": "a,b\n1,2\n", "thesis/draft.md": "draft", "barley/a.bam": "reads"}
    others["barley/plot.py"] = "run('results.csv --force', password)  # TODO\n"
    make(top / "data", twins | others | {"hr/pay": "pay", "private/diary": "diary"})
    make(top, {"data/raw.tar.gz": gzip.compress(tar_of({"raw/a.csv": b"barley\n"}))})
    make(
        top,
        {
            "backup": {},
            "scratch/new": "",
            "projects.csv": f"path,project,quota\n{top}/data/barley,barley,1T\n",
        },
    )
    make(
        top, {f"{month}.csv": f"path,size\n{top}/data/a,{len(month)}\n" for month in ("january", "february")}
    )
    make(top, {"export.csv": "FullName,Length,LastWriteTime\nC:\\a,1,2026-03-31 14:30\n"})
    shutil.copytree(CHECKOUT / "data-samples", top / "data-samples")


def scan_three_times(top, page):
    """The draft is deleted before the last scan."""
    arc = fsarchive.open(create=True)
    for days in (40, 10):
        with pytest.MonkeyPatch.context() as patch:
            then = time.time_ns() - days * times.DAY * 1000
            patch.setattr(time, "time_ns", partial(next, itertools.count(then, 1000)))
            arc.ingest(top / "data", content="store")
    (top / "data/thesis/draft.md").unlink()
    arc.ingest(top / "data")
    for other in ("media/laptop/default.fsa", "backup/lab.fsa", "shared/lab.fsa"):
        if other in page.read_text():
            shutil.copytree(arc.path, top / other)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_examples(page, root, monkeypatch):
    monkeypatch.chdir(root)
    monkeypatch.setenv("HOME", str(root))
    make_files(root)
    blocks = re.findall(r"(?s)```(sh|python)\n(.*?)```", page.read_text())
    if page.stem not in STARTS_EMPTY and not all(NEEDS_MORE.search(block) for _, block in blocks):
        scan_three_times(root, page)
    variables = {}
    for language, block in blocks:
        moved = re.sub(
            r"""(?:(?<=[ ":=])|(?<=://))/(?=data|scratch|media|backup|shared)""", f"{root}/", block
        )
        if language == "python":
            if not NEEDS_MORE.search(block):
                exec(moved, variables)
            continue
        for line in moved.splitlines():
            parse(line)
            if NEEDS_MORE.search(block) or line.startswith(NOT_RUN):
                continue
            assert not re.search(rf"[ =](?!{re.escape(str(root))})/\w", line), f"{line} leaves the folder"
            if variable := re.fullmatch(r"export (\w+)=(\S+)", line):
                monkeypatch.setenv(variable[1], os.path.expanduser(variable[2]))
            else:
                run(line.replace("--as alice", f"--as {os.getuid()}:{os.getgid()}"))
    if page.stem == "history":
        assert (root / "recovered/draft.md").read_text() == "draft"
