"""Summaries, workbooks, alarms and metrics."""

import re
from datetime import datetime

import openpyxl
import pytest
from prometheus_client.parser import text_string_to_metric_families

import fsarchive
from fsarchive.reports import metrics
from fsarchive.units import format_size
from tests.archives import Machine
from tests.support import make, only


def test_a_summary_tells_the_whole_story(demo):
    page = demo.report("summary", "nas1:/projects").html()
    total = format_size(only(demo.du("nas1:/projects", depth=0))["total_size"])
    for text in (
        total,
        "Size over time",
        "genomics",
        "alumni",
        "over 5 years",
        "What grew",
        "Quota of",
        "<svg",
    ):
        assert text in page
    assert "<script" not in page and "http" not in page.replace("http-equiv", "")
    laptop = demo.report("summary", host="laptop")._repr_html_()
    assert "have identical copies" in laptop and "rather than their space on disk" in laptop
    assert (
        "/projects/alumni" in demo.report("summary", at="2026-10-02").html().partition("could not be seen")[2]
    )


@pytest.mark.parametrize("each", ["tag:project", "owner"])
def test_each_page_holds_nothing_of_the_others(arc, tmp_path, each):
    machine = Machine("nas").edit([("a/<script>", b"1")]).edit([("a/SECRET/big", b"x" * 2**20)], "second")
    machine.scan(arc)
    machine.edit([("a/SECRET/more", b"x" * 2**20)], "second").scan(arc)
    arc.tag("add", "/r", project="first", quota="1G")
    arc.tag("add", "/r/a/SECRET", project="../SECRET")
    arc.report("summary", each=each).save(tmp_path / "pages")
    pages = {path.name: path.read_text() for path in (tmp_path / "pages").iterdir()}
    mine = pages.pop("first.html")
    assert "&lt;script&gt;" in mine and not any(
        word in mine for word in ("<script", "SECRET", "second", ".0 MiB")
    )
    [other] = pages.values()
    assert "2.0 MiB" in other and "keep" not in other


@pytest.mark.parametrize("unknown", [{"group": "nosuch"}, {"owner": "nosuch"}, {"tag": "project=nosuch"}])
def test_a_summary_for_an_unknown_name_is_refused(demo, unknown):
    with pytest.raises(
        fsarchive.NotFoundError, match=r"nothing in the archive has the (group |owner |tag project=)nosuch"
    ):
        demo.report("summary", "nas1:/projects", **unknown)


def test_a_summary_says_that_a_known_owner_has_nothing_here(demo):
    page = demo.report("summary", "laptop:/home", owner="genome1").html()
    assert "No file here has the owner genome1." in page
    assert "<title>Storage of owner genome1 in laptop:/home" in page


def test_each_summary_has_its_own_title_and_styles_only_itself(arc, root):
    arc.ingest(make(root, {"a/x": "1", "<b>/x": "1"}))
    for name, shown in (("a", "a"), ("<b>", "&lt;b&gt;")):
        page = arc.report("summary", root / name).html()
        assert re.search(rf"<title>Storage in \S+/{shown}, \d+ \w+ \d+</title>", page)
    rules = re.findall(
        r"^ *([^@/\n].*) \{", page.partition("<style>")[2].partition("</style>")[0], re.MULTILINE
    )
    selectors = [each.strip() for rule in rules for each in re.sub(r"\(.*?\)", "", rule).split(",")]
    assert selectors and all(re.match(r"#fsarchive-summary( [^+~]*)?$", each) for each in selectors)


def test_a_workbook_has_numbers_dates_and_no_formulas(arc, root, tmp_path, cli):
    arc.ingest(make(root, {"=1+1": "123"}))
    query = "select name, size, mtime, 12345678901234567890::ubigint as inode, timestamp '1800-01-01' as old from files"
    cli("sql", query, "-o", tmp_path / "r.xlsx")
    name, size, mtime, inode, old = openpyxl.load_workbook(tmp_path / "r.xlsx").active[2]
    assert (name.value, name.data_type, size.value, inode.value, old.data_type) == (
        "=1+1",
        "s",
        3,
        "12345678901234567890",
        "s",
    )
    assert abs(mtime.value - datetime.fromtimestamp((root / "=1+1").stat().st_mtime)).total_seconds() < 1


def test_exit_code_and_a_tree(arc, root, cli):
    arc.ingest(make(root, {"a/x/f": "12345", "a/y/f": "1", "b/f": "123"}))
    cli("report", "cold", "--exit-code")
    cli("find", "f", "--exit-code", status=1)
    lines = cli("du", root, "--depth", "2").out.splitlines()
    assert [line.partition("true      ")[2] for line in lines[1:]] == [
        str(root),
        "├── a",
        "│   ├── x",
        "│   └── y",
        "└── b",
    ]
    assert [row["total_size"] for row in arc.du(root, depth=2, sort="size:asc", limit=2)] == [1, 3]
    with pytest.raises(fsarchive.UsageError, match="the columns are"):
        arc.report("usage", sort="colour")


def test_metrics_add_up_and_are_bounded(demo, monkeypatch):
    monkeypatch.setattr(metrics, "MOST_VALUES", 2)
    families = {
        each.name: each.samples for each in text_string_to_metric_families(demo.metrics(tag="project"))
    }
    total = sum(row["total_size"] for row in demo.ls())
    assert all(name.startswith("fsarchive_") for name in families)
    for name in ("source", "owner", "tag"):
        samples = families[f"fsarchive_{name}_size_bytes"]
        assert (len(samples), sum(sample.value for sample in samples)) == (3, total)
    assert [sample.value for sample in families["fsarchive_volume_capacity_bytes"]] == [2750e9]
    assert [sample.labels["status"] for sample in families["fsarchive_last_scan_status"] if sample.value] == [
        "ok"
    ] * 3


def test_metrics_count_the_last_full_scan_and_do_not_age(arc, root):
    arc.ingest(make(root, {"d": {"a": "1", "b": "1", "c": "1"}}))
    (root / "d/a").unlink()
    scan = arc.ingest(make(root, {"d/b": "22", "d/x": "", "d/y": ""}))
    text = arc.metrics()
    values = {
        each.name.removeprefix("fsarchive_last_scan_"): [sample.value for sample in each.samples]
        for each in text_string_to_metric_families(text)
    }
    counts = [values[name] for name in ("entries", "added_entries", "changed_entries", "removed_entries")]
    assert (counts, values["errors"]) == ([[6], [2], [scan.changed], [1]], [0])
    assert values["timestamp_seconds"] == [scan.scanned_at.timestamp()]
    assert arc.metrics() == text
