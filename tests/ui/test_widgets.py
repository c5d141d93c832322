"""The widgets as Python sees them. tests/browser drives them in a real JupyterLab."""

import json
import subprocess
import sys

import numpy
import pandas
import polars
import pyarrow
import pytest

import fsarchive
from fsarchive.ui.widgets import stand_in
from tests.support import HOST, column, make

PROJECTS = "nas1:/projects"
README = f"{PROJECTS}/README.txt"


def test_it_starts_where_the_data_is(arc, root, demo):
    arc.ingest([make(root, {"a/x": "1", "b/y": "2"}) / name for name in "ab"])
    assert arc.browse().path == f"{HOST}:{root}"
    assert demo.browse().path is None
    on_file = demo.browse("/projects/README.txt")
    assert (on_file.path, on_file.selection) == (PROJECTS, README)
    assert demo.browse(path="/projects").path == PROJECTS
    with pytest.raises(fsarchive.UsageError, match="give one"):
        demo.browse(PROJECTS, path=PROJECTS)


def test_the_result_is_what_is_shown(demo):
    browser = demo.browse(PROJECTS, sort="name")
    assert column(browser.result, "name") == [
        "alumni",
        "genomics",
        "imaging",
        "README.txt",
        "scratch",
        "shared",
    ]
    with demo.connect() as connection:
        assert len(connection.sql(browser.result.query).fetchall()) == 6
    browser.search = "*.bam"
    assert sorted(column(browser.result)) == sorted(column(demo.find("*.bam")))
    browser.search, browser.since, browser.pane = "", "2026-10-02", "changes"
    assert sorted(column(browser.result)) == column(demo.diff(PROJECTS, from_="2026-10-02"))


def test_each_part_is_a_widget_with_a_result(demo):
    assert len(demo.widgets.tree(PROJECTS).result) == len(demo.widgets.treemap(PROJECTS).result) == 6
    assert len(demo.widgets.search("draft").result) == 2
    assert sum(column(demo.widgets.counts(PROJECTS, colour="owner").result, "files")) == 1000
    twins = demo.widgets.duplicates().result
    assert sorted(twins.rows(), key=repr) == sorted(demo.duplicates().rows(), key=repr)
    assert twins.note == demo.duplicates().note != ""
    grown = demo.widgets.diff(PROJECTS)
    assert grown.since == column(demo.scans(PROJECTS), "id")[-2]
    assert sum(column(grown.result, "size_delta")) == sum(column(demo.diff(PROJECTS), "size_delta"))


def test_the_selection_stays_inside_the_path(demo):
    tree = demo.widgets.tree(f"{PROJECTS}/shared")
    tree.selection = README
    assert tree.path == PROJECTS
    tree.selection = "laptop:/home"
    assert tree.path is None
    tree.path = PROJECTS
    assert tree.selection is None


def test_times_become_exact(demo):
    first = column(demo.scans(PROJECTS), "id")[0]
    assert demo.browse(at=first[:8]).at == first
    browser = demo.browse(PROJECTS, at="2026-08-02")
    assert browser.at.startswith("2026-08-02 23:59:59.999999")
    assert column(browser.result, "total_size")[0] == max(
        column(demo.ls(PROJECTS, at=browser.at), "total_size")
    )


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"color": "age"}, "did you mean 'colour'"),
        ({"colour": "size"}, "type, age, owner"),
        ({"selection": "nas1:/nothing"}, "not in the archive"),
        ({"at": "1999-01-01"}, "the archive begins"),
        ({"pane": "map"}, "pane is one of"),
    ],
)
def test_bad_options_are_refused(demo, options, complaint):
    with pytest.raises(fsarchive.ArchiveError, match=complaint):
        demo.browse(**options)


def test_a_diff_needs_two_scans(demo):
    with pytest.raises(fsarchive.UsageError, match="no earlier scan"):
        demo.widgets.diff("usb-blue:/backup")


def test_without_a_kernel_a_plain_table_shows_and_the_state_holds_no_listing(arc, root, monkeypatch):
    arc.ingest(make(root, {"<script>secret": "x"}))
    browser, data = arc.browse(), {}
    monkeypatch.setattr(stand_in, "publish_display_data", lambda output, *_: data.update(output))
    browser._ipython_display_()
    assert "&lt;script&gt;secret" in data["text/html"] and "<script" not in data["text/html"]
    assert data["text/plain"] == "Browser()"
    assert "secret" not in json.dumps(browser.get_state())


def test_a_stand_in_names_its_view_and_lists_only_what_the_widget_lists(demo):
    def saved(widget):
        return widget._stand_in(is_seen=True)

    first = column(demo.scans(PROJECTS), "id")[0]
    past = saved(demo.browse(PROJECTS, at=first, search="<b>", filters={"type": "data"}))
    assert f"&lt;b&gt;&#x27; in {PROJECTS}, only type data, as of " in past and f"(scan {first})" in past
    assert "genomics" in saved(demo.widgets.tree(PROJECTS))
    for widget in (demo.widgets.details(PROJECTS), demo.widgets.search("", PROJECTS)):
        assert PROJECTS in saved(widget) and "<table" not in saved(widget)


def test_the_stand_in_of_details_names_the_file(demo):
    assert f"{README}, as of " in demo.widgets.details(README)._stand_in(is_seen=True)


def test_a_forgotten_place_leaves_the_traits_and_the_saved_text_but_a_deleted_one_stays(arc, root):
    make(root, {"private/x": "1", "deleted": "2", "kept": "3"})
    (root / "link").symlink_to("kept")
    arc.ingest(root)
    everything = [root / name for name in ("private/x", "link", "deleted", "kept")]
    tree = arc.widgets.tree(root, checked=everything, selection=root / "private")
    inside = [make_one(root / "private") for make_one in (arc.widgets.tree, arc.widgets.treemap, arc.browse)]
    details = arc.widgets.details(root / "private/x")
    (root / "deleted").unlink()
    arc.ingest(root)
    for name in ("private", "link"):
        arc.forget(root / name, yes=True)
    tree._announce()
    assert (tree.selection, tree.checked) == (None, [f"{HOST}:{root}/deleted", f"{HOST}:{root}/kept"])
    for widget in (tree, details, *inside):
        for is_seen in (True, False):
            assert f"{root}/private" not in widget._stand_in(is_seen=is_seen) + repr(widget)


def test_an_output_widget_gets_the_widget_and_no_stand_in(demo):
    code = f"""
import fsarchive, ipywidgets
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
InteractiveShell.instance()
tree = fsarchive.open({str(demo.path)!r}).widgets.tree({PROJECTS!r})
for shown in (tree, ipywidgets.VBox([tree])):
    output = ipywidgets.Output()
    with capture_output() as captured:
        output.append_display_data(shown)
        output.msg_id = "as `with output:` sets it in a kernel"
        display(shown)
        output.msg_id = ""
    [appended], [displayed] = output.outputs, captured.outputs
    assert appended["data"] == displayed.data and shown.model_id in str(displayed.data)
    assert "projects" not in str(displayed.data)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_container_gets_a_stand_in_only_if_it_holds_a_widget_of_ours(demo):
    code = f"""
import fsarchive, ipywidgets
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
InteractiveShell.instance()
tree = fsarchive.open({str(demo.path)!r}).widgets.tree({PROJECTS!r})
for inner in (tree, ipywidgets.Label()):
    with capture_output() as captured:
        display(ipywidgets.Accordion([ipywidgets.AppLayout(center=inner)]))
    print([output.data.get("text/html", "").count("Run this cell again") for output in captured.outputs])
"""
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True, text=True).stdout
    assert printed.splitlines() == ["[0, 1]", "[0]"]


@pytest.mark.parametrize(
    "sequence",
    [
        *(tuple, iter, numpy.array, pandas.Series, pandas.Index, polars.Series, pyarrow.array),
        lambda places: pyarrow.chunked_array([places]),
    ],
)
def test_checked_takes_any_sequence(demo, sequence):
    places = [README, f"{PROJECTS}/shared"]
    tree = demo.widgets.tree(checked=sequence(places))
    assert tree.checked == places
    tree.checked = sequence(places[::-1])
    assert tree.get_state()["checked"] == places[::-1]


def test_checked_takes_one_place_and_nothing_but_places(demo):
    assert demo.widgets.tree(checked=README).checked == [README]
    for wrong, complaint in (([README, None], "None is not one"), (pandas.DataFrame(), "one column")):
        with pytest.raises(fsarchive.UsageError, match=complaint):
            demo.widgets.tree(checked=wrong)


def test_an_archive_sums_itself_up(arc, demo):
    assert "arc.ingest" in arc._repr_html_() and "arc.ingest" in repr(arc)
    assert "1.9 TiB in 1,029 files on 3 hosts" in demo._repr_html_()
    assert "incomplete" in demo.ls(at="2026-10-02").note


def test_starting_loads_no_heavy_library():
    code = "import sys, fsarchive.cli.app; print(*{'ipywidgets', 'pandas', 'pyarrow', 'starlette'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout == b"\n"
