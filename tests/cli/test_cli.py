import csv
import io
import json
import os
import pty
import stat
import subprocess
import sys

import pyarrow.parquet as pq
import pytest

import fsarchive
from fsarchive.repository.manifest import checksum
from tests import system
from tests.support import COMMAND, make, output_of


def test_the_main_job(root, cli):
    make(root, {"a.txt": "hello", "d/b.jar": "jar"})
    done = cli("ingest", root, "--content", "store")
    assert done.err == ""
    for words in ("2 files and 2 folders", "hashed and stored", os.environ["FSARCHIVE"]):
        assert words in done.out
    assert [line.split()[-1] for line in cli("ls", root).out.splitlines()] == ["name", "a.txt", "d"]
    assert cli("du", root, "--bytes").out.splitlines()[1].split()[0] == "8"
    assert "rw" in cli("stat", root / "a.txt").out
    assert cli("find", "*.jar").out == f"{root}/d/b.jar\n"
    assert "--contains" in cli("find", "jar").err
    assert cli("cat", root / "a.txt").out == "hello"
    assert cli("sql", "-", input=b"\xef\xbb\xbfselect sum(size) as n\r\nfrom files;\r\n").out.split() == [
        "n",
        "8",
    ]
    with open("/dev/zero", "rb") as endless:
        assert "at most 64.0 MiB" in cli("sql", "-", stdin=endless, status=2).err
    assert "format version 3" in cli("--version").out


def test_the_archive_is_chosen_by_option_variable_or_data_folder(root, tmp_path, cli):
    cli("-a", tmp_path / "before.fsa", "ingest", root)
    cli("ls", root, "-a", tmp_path / "before.fsa")
    assert not (tmp_path / "test.fsa").exists()
    home = {"FSARCHIVE": "", "HOME": str(tmp_path / "home"), "XDG_DATA_HOME": ""}
    assert str(tmp_path / "home") in cli("ingest", root, env=os.environ | home).out


def test_the_archive_is_private(root, cli):
    cli("ingest", make(root, {"f": "x"}), "--content", "store", umask=0)
    folder = fsarchive.open().path
    assert {stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.rglob("*"))} == {0o600, 0o700}


def test_reading_writes_nothing(arc, root, cli, mount, tmp_path):
    arc.ingest(make(root, {"f": "x"}), content="store")
    frozen = mount(tmp_path / "frozen", "-o", "bind,ro", arc.path)
    assert cli("-a", frozen, "cat", root / "f").out == "x"
    assert "No damage" in cli("-a", frozen, "check").out
    assert "Read-only file system" in cli("-a", frozen, "ingest", root, status=1).err


def test_names_stay_text_in_every_format(arc, root, cli, tmp_path):
    hostile = ["-rf", "=1+1", 'a,"b"', "new\nline", "\x1b[31mred"]
    arc.ingest(make(root, dict.fromkeys(hostile, "")))
    for printed in (cli("ls", root).out, cli("find", "--kind", "file").out):
        assert ("\x1b" in printed, "new\\nline" in printed) == (False, True)
    rows = csv.DictReader(io.StringIO(cli("ls", root, "--format", "csv").out, newline=""))
    assert {row["name"] for row in rows} == {"'-rf", "'=1+1", *hostile[2:]}
    assert {json.loads(line)["name"] for line in cli("ls", root, "--format", "jsonl").out.splitlines()} == {
        *hostile
    }
    cli("ls", root, "-o", tmp_path / "out.parquet")
    assert set(pq.read_table(tmp_path / "out.parquet")["name"].to_pylist()) == {*hostile}
    assert cli("find", "--", "-rf").out == f"{root}/-rf\n"


def test_several_hosts_are_named_and_never_mixed_in_raw_output(demo, cli):
    assert cli("-a", demo.path, "find", "heights.csv").out.split() == [
        "laptop:/home/field/trial/heights.csv",
        "usb-blue:/backup/trial/heights.csv",
    ]
    assert "name one host" in cli("-a", demo.path, "find", "heights.csv", "-0", status=2).err


@pytest.mark.parametrize("format", ["table", "csv", "jsonl"])
def test_output_streams_and_ends_quietly_in_head(arc, format):
    endless = "select * from range(1_000_000_000_000)"
    with subprocess.Popen(
        [*COMMAND, "sql", endless, "--format", format], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        assert process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_a_closed_pipe_does_not_turn_no_into_yes(demo):
    reader, writer = os.pipe()
    os.close(reader)
    assert (
        subprocess.run(
            [*COMMAND, "-a", demo.path, "compare", "/home/field", "/backup"], stdout=writer
        ).returncode
        == 1
    )


def test_a_progress_bar_in_a_terminal(root):
    ours, theirs = pty.openpty()
    output_of("stty", "cols", "80", "rows", "24", stdin=theirs)
    subprocess.run([*COMMAND, "ingest", root], stderr=theirs, stdout=subprocess.DEVNULL, check=True)
    assert b"Listing" in os.read(ours, 4096)


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["ingest", "/no/such"], 1, "/no/such does not exist"),
        (["ingest", sys.executable], 2, "is not a folder"),
        (["ingest", ".", "--content", "all"], 2, "--content"),
        (["ingest", ".", "--chunk-size", "-1"], 2, "not a size"),
        (["ingest", ".", "--chunk-size", "1M", "--content", "hash"], 2, "cannot go with"),
        (["ingest", ".", "--workers", "0"], 2, "between 1 and"),
        (["ingest", ".", "--exclude", "a\\"], 2, "bad exclude pattern"),
        (["ingest"], 2, "config add"),
        (["ls", "/no/such"], 1, "not in the archive"),
        (["ls", "mars:/"], 1, "no host mars"),
        (["ls", ".", "--colour"], 2, "--colour"),
        (["ls", ".", "--at", "03/04/2026"], 2, "two ways"),
        (["ls", ".", "--at", "1999-01-01"], 1, "begins at"),
        (["ls", ".", "--at", "abcdef12"], 1, "no scan"),
        (["ls", ".", "-o", "/no/such/file"], 1, "cannot write"),
        (["ls", ".", "-a", "missing.fsa"], 1, "no archive at"),
        (["ls", ".", "-a", "."], 1, "not an archive"),
        (["ingest", ".", "-a", "."], 1, "not an archive"),
        (["find", "(", "--regex"], 2, "regular expression"),
        (["find", "x", "--older-than", "3m"], 2, "minutes or months"),
        (["sql", "selec 1"], 1, "syntax error"),
        (["sql", "select nope from files"], 1, "nope"),
        (["sql", "select name::integer from files"], 1, "Conversion"),
        (["sql", "drop view files"], 1, "read-only"),
        (["sql", b"select '\xff'"], 2, "UTF-8"),
        (["report", "biggest"], 2, "largest"),
        (["report", "types", "--price", "3"], 2, "no option"),
        (["lss"], 2, "lss"),
    ],
)
def test_bad_input_gets_one_line(prebuilt, monkeypatch, cli, arguments, status, cause):
    arc, root = prebuilt({"f": "x"})
    monkeypatch.setenv("FSARCHIVE", str(arc.path))
    done = cli(*arguments, status=status, cwd=root)
    assert (done.out, done.err.count("\n")) == ("", 1)
    assert cause in done.err
    assert os.listdir(root) == ["f"]
    assert len(arc.sql("from versions")) == 2


def test_a_mistyped_first_ingest_makes_no_archive(cli):
    cli("ingest", "/no/such", status=1)
    assert not os.path.exists(os.environ["FSARCHIVE"])


def test_a_newer_format_is_refused_untouched(arc, root, cli):
    [manifest] = (arc.path / "manifests").iterdir()
    body = {"format": 99, "number": 0}
    manifest.write_text(json.dumps(body | {"checksum": checksum(body)}))
    before = sorted(arc.path.rglob("*"))
    for command in ("ls", "ingest"):
        assert "format version 99" in cli(command, root, status=1).err
    assert sorted(arc.path.rglob("*")) == before


def test_a_failed_query_leaves_the_old_output_file(arc, cli, tmp_path):
    make(tmp_path, {"out.csv": "precious"})
    cli(
        "sql",
        "select case when range > 9000 then error('late') end from range(10000)",
        "-o",
        tmp_path / "out.csv",
        status=1,
    )
    assert (tmp_path / "out.csv").read_text() == "precious"


def test_an_archive_that_may_not_be_read(arc, cli):
    arc.path.chmod(0)
    assert "Permission denied" in cli("ls", status=1, prefix=system.powerless()).err
    arc.path.chmod(0o700)


def test_listing_imports_no_heavy_library(demo):
    loaded = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "-a", demo.path, "ls", "/projects"],
        capture_output=True,
        check=True,
    ).stderr
    assert b"duckdb" in loaded
    assert not [
        name for name in (b"pandas", b"pyarrow", b"numpy", b"ipywidgets") if b" %s\n" % name in loaded
    ]


def test_importing_the_package_changes_nothing_in_the_program():
    script = """if True:
        import gc, os, sys, threading
        def setting(): return gc.isenabled(), gc.get_threshold(), sys.getswitchinterval(), threading.active_count()
        before = setting(), dict(os.environ)
        import fsarchive.cli.app
        from fsarchive import *
        assert (setting(), dict(os.environ)) == before
        assert set(fsarchive.__all__) <= set(dir(fsarchive)) and fsarchive.names.decode
    """
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_command_clears_up_and_flushes_before_its_process_ends(tmp_path):
    script = (
        "import atexit, sys; from fsarchive.cli import app, main; from fsarchive.posix.scratch import scratch\n"
        "app.main = lambda: (scratch(), atexit.register(print, 'last', end=''), sys.exit(3))\n"
        "main()"
    )
    environment = os.environ | {"TMPDIR": str(tmp_path), "PYTHONUNBUFFERED": ""}
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, env=environment)
    assert (done.returncode, done.stdout, done.stderr) == (3, b"last", b"")
    assert not list(tmp_path.glob("fsarchive-*"))
