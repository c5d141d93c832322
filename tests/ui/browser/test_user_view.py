"""The page as a user with a token of their own sees it."""

from playwright.sync_api import expect

from tests.access.people import ANN, BOB, give
from tests.support import HOST, aged, make

# They differ at the start, in the middle and at the end.
FOLDERS = [f"sequencing-of-barley-{a}-under-drought-and-salt/results-{b}" for a, b in ("11", "21", "32")]


def owned(folder, owner):
    for path in (folder, *folder.rglob("*")):
        give(path, owner, 0o755)


def test_my_folders_can_be_told_apart_in_a_narrow_window(visit, page, arc, top):
    owned(make(top, {f"lab/{folder}/a": "1" for folder in FOLDERS}) / "lab", ANN)
    arc.ingest(top)
    page.set_viewport_size({"width": 390, "height": 800})
    app = visit(arc, user=ANN)
    expect(app.card("Where").locator(".fsa-link")).to_have_text(FOLDERS)
    cut = "elements => elements.filter(e => e.scrollWidth > e.clientWidth + 1).map(e => e.textContent)"
    assert page.locator("html, .fsa-mine, .fsa-mine *").evaluate_all(cut) == []


def test_an_age_row_lists_my_files_of_that_age_wherever_they_are(visit, arc, top):
    make(top, {"a/old": "333", "b/older": "22", "bobs/old-too": "1"})
    make(aged(top, days=500), {"a/new": "4444"})
    for folder, owner in {"a": ANN, "b": ANN, "bobs": BOB}.items():
        owned(top / folder, owner)
    arc.ingest(top)
    app = visit(arc, user=ANN, path=f"{HOST}:{top}/bobs", search="other", filters='{"type":"images"}')
    row = app.card("Last used").get_by_role("button", name="1 to 2 years")
    expect(row).to_contain_text("2 files")
    row.click()
    expect(app.names).to_have_text(["old", "older"])
    expect(app.selected).to_have_text("old")
    app.keys("ArrowDown", selects="older")
    app.press("Remove the filter owner me")
    expect(app.names).to_have_text(["old", "older", "old-too"])
    app.card("Where").get_by_role("button", name=f"{top}/a,").click()
    expect(app.names).to_have_text(["new", "old"])
    expect(app.search).to_have_value("")


def test_every_panel_says_that_a_folder_is_closed(visit, arc, top):
    give(make(top, {"shut/a": "1", "b": "2"}) / "shut", BOB, 0o700)
    arc.ingest(top)
    app = visit(arc, user=ANN, path=f"{HOST}:{top}")
    app.row("shut").dblclick()
    notice = app.element.locator(".fsa-notice")
    for part in (notice, app.treemap, app.card("Attributes")):
        expect(part).to_contain_text("closed to you")
    expect(app.summary).to_have_text("")
    app.press("Insights")
    for title in ("Size over time", "By owner"):
        expect(app.card(title)).to_contain_text("closed to you")
    app.search.fill("a")
    expect(app.element.get_by_role("tab", selected=True)).to_have_text("Results")
    expect(app.element.locator("[aria-busy=true]")).to_have_count(0)
    expect(notice).to_contain_text("closed to you")
    expect(app.element.get_by_role("alert")).to_have_count(0)


def test_a_folder_that_could_not_be_read_is_not_called_empty(visit, arc, root, unprivileged):
    (make(root, {"shut/a": "1"}) / "shut").chmod(0)
    arc.ingest(root)
    expect(visit(arc, path=f"{HOST}:{root}/shut").treemap).to_have_text(
        "Nothing in what was seen here takes space."
    )


def test_duplicates_promise_a_user_no_space(visit, page, arc, top):
    arc.ingest(make(top, {"a": "same", "b": "same"}), content="hash")
    app = visit(arc, user=ANN, path=f"{HOST}:{top}", pane="duplicates")
    expect(app.names).to_have_text(["a", "b"])
    expect(app.element.locator(".fsa-note")).to_contain_text("no copy is marked redundant")
    assert "reclaim" not in app.element.inner_text().lower()
    with page.expect_download() as file:
        app.press("JSON lines")
    assert file.value.path().read_text().replace(" ", "").count('"reclaimable":0,') == 2
