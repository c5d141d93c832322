"""Getting about the page: Back, addresses, and where the keyboard is."""

import pytest
from playwright.sync_api import expect

from tests.support import HOST, make

PROJECTS, PAPER = "nas1:/projects", "laptop:/home/field/paper"


def scroll_to(app, index, name):
    """Through as many pages as that takes."""
    while app.grid.evaluate("grid => grid.scrollHeight") < 24 * (index + 10):
        lines = app.grid.get_attribute("aria-rowcount")
        app.grid.evaluate("grid => grid.scrollTo(0, grid.scrollHeight)")
        expect(app.grid).not_to_have_attribute("aria-rowcount", lines)
    app.grid.evaluate("(grid, index) => grid.scrollTo(0, 24 * (index - 5))", index)
    expect(app.row(name)).to_be_in_viewport()
    return app.grid.evaluate("grid => grid.scrollTop")


def test_back_and_a_reload_return_to_the_same_place_among_the_hits(visit, page):
    app = visit(search="job-", pane="search", sort="name")
    expect(app.summary).to_have_text("100 of 400")
    top = scroll_to(app, 300, "job-0300.log")
    app.row("job-0300.log").dblclick()
    expect(app.grid).to_have_attribute("aria-label", "Folders")
    for go in (page.go_back, page.reload):
        go()
        expect(app.summary).to_have_text("400 of 400")
        expect(app.grid).to_have_js_property("scrollTop", top)
        expect(app.selected).to_have_text("job-0300.log")
    app.press("Name")
    expect(app.names.first).to_have_text("job-0400.log")
    app.press("Name")  # an order that was seen before begins at the top too
    expect(app.names.first).to_have_text("job-0001.log")


def test_back_returns_to_the_same_place_in_a_long_folder(visit, page, arc, root):
    arc.ingest(make(root, {f"{number:03}/a": "1" for number in range(250)}))
    app = visit(arc, sort="name")
    expect(app.names.first).to_have_text("000")
    top = scroll_to(app, 150, "150")
    app.row("150").dblclick()
    expect(app.names).to_have_text(["a"])
    page.go_back()
    expect(app.row("149")).to_be_in_viewport()
    expect(app.grid).to_have_js_property("scrollTop", top)


def test_the_keys_work_after_search_everywhere(visit):
    app = visit(path=PAPER, search="job-", pane="search", sort="name")
    app.element.get_by_role("button", name="Search everywhere").press("Enter")
    expect(app.selected).to_have_text("job-0001.log")
    app.keys("ArrowDown", selects="job-0002.log")


@pytest.mark.parametrize(("label", "failing"), [("Retry", "api/tree?*"), ("Dismiss", "download/*")])
def test_the_keys_work_after_any_button_that_goes_away(visit, page, label, failing):
    page.route(f"**/{failing}", lambda route: route.abort(), times=1)
    app = visit(path=PROJECTS)
    if label == "Dismiss":
        app.press("CSV")
    app.element.get_by_role("button", name=label).press("Enter")
    expect(app.names.first).to_have_text("genomics")
    app.keys("ArrowDown", selects="genomics")


def test_a_files_path_in_the_address_selects_it(visit, page, arc, root):
    arc.ingest(make(root, {"a/kept": "here", "b/c/gone": "was here"}), content="store")
    (root / "b/c/gone").unlink()
    (root / "b/c").rmdir()
    arc.ingest(root)
    app = visit(arc, path=f"{HOST}:{root}/a/kept")
    expect(app.selected).to_have_text("kept")
    expect(app.folder).to_have_text("a")
    address = page.url.partition("#")[0]
    page.goto(f"{address}#path={HOST}:{root}/b/c/gone")  # typed into the open page
    expect(app.card("Preview")).to_contain_text("was here")
    expect(app.folder).to_have_text("b")
    expect(app.element.get_by_role("alert")).to_have_count(0)
    page.go_back()
    expect(app.selected).to_have_text("kept")
    page.goto(f"{address}#path={HOST}:{root}/never")
    expect(app.element.get_by_role("alert").first).to_contain_text("not in the archive")
