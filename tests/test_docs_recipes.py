"""The recipes of docs/python.md for other tools, against what the files and the archive say."""

import json
import re
import shutil
import sys

import pytest

import fsarchive
from fsarchive import names
from tests.archives import Machine
from tests.support import CHECKOUT, make, output_of, recipe

BY_TYPE = {"csv": 7, "h5": 2}
# Runs a cell, and notes any use of the network.
IN_IPYTHON = """
import json, sys
used = []
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo", "socket.sendto") and used.append(event))
from IPython.core.interactiveshell import InteractiveShell
import fsarchive
done = InteractiveShell.instance(user_ns={"arc": fsarchive.open()}).run_cell(sys.argv[1])
done.raise_error()
print("found", json.dumps([dict(list(done.result)), used, [name for name in sys.modules if "telemetry" in name or "posthog" in name]]))
"""


@pytest.fixture
def scanned(arc, root):
    arc.ingest(make(root, {"a.csv": "123", "d/b.csv": "1234", "c.h5": "12"}))
    return arc


def test_polars_and_altair(scanned):
    exec(recipe("Polars and Altair"), made := {"arc": scanned})
    chart = made["chart"].to_dict()
    [rows] = chart["datasets"].values()
    assert {row["ext"]: row["bytes"] for row in rows} == BY_TYPE
    assert type(rows[0]["bytes"]) is int and chart["encoding"]["x"]["type"] == "quantitative"


def test_ibis(scanned):
    exec(recipe("Ibis"), made := {"arc": scanned})
    assert dict(made["from_ibis"].values) == BY_TYPE and made["from_ibis"]["bytes"].dtype == "int64"


def test_jupysql_answers_and_sends_nothing(scanned, tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    printed = output_of(sys.executable, "-c", IN_IPYTHON, recipe("JupySQL"))
    assert json.loads(re.search(rb"found (.*)", printed)[1]) == [BY_TYPE, [], []]


@pytest.mark.parametrize("golden", ["format-1", "format-2", "format-2-indexed", "format-3"])
def test_reading_the_parts(golden, tmp_path, monkeypatch):
    def read():
        exec(recipe("Reading the parts directly"), made := {})
        rows = made["entries"].select("host", "parent", "name", "size").rows()
        found = sorted((host, names.join(parent, name), size) for host, parent, name, size in rows)
        assert found == sorted(arc.sql("select host, path, size from entries").rows())
        return made

    (folder := tmp_path / "a[1]=b").mkdir()
    monkeypatch.chdir(folder)
    arc = fsarchive.open(shutil.copytree(CHECKOUT / "tests/golden" / golden, folder / "lab.fsa"))
    read()
    Machine("new").scan(arc)
    made = read()
    assert {"new"} < set(made["entries"]["host"])
    assert golden == "format-3" or len({len(part.collect_schema()) for part in made["parts"]}) > 1
