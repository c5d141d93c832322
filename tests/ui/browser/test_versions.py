"""A file's versions on the page: Download, the address, the diff, and files that gave way to something else."""

import re

import pytest
from playwright.sync_api import expect

from tests.access.people import ANN, BOB, give
from tests.support import HOST, Link, column, make

DRAFT = "laptop:/home/field/paper/draft.md"


def downloaded(app):
    with app.element.page.expect_download() as file:
        app.press("Download")
    return file.value.path().read_bytes()


def versions(app):
    return app.card("Versions").locator("[aria-pressed]")


def test_download_gives_the_chosen_version_before_it_has_loaded(visit, page, demo):
    app = visit(selection=DRAFT)
    expect(app.card("Preview")).to_contain_text("## Results")
    page.route("**/api/attributes?*", lambda route: None)  # it never comes
    app.card("Versions").get_by_text("2026-09-01 02:00").click()
    assert downloaded(app) == demo.cat(DRAFT, at="2026-09-02") != demo.cat(DRAFT)


def test_a_chosen_version_is_in_the_address(visit, page, demo):
    app = visit(selection=DRAFT)
    app.card("Versions").get_by_text("2026-09-01 02:00").click()
    expect(page).to_have_url(re.compile("version="))
    page.reload()
    expect(app.element).to_contain_text("Version of 2026-09-01 02:00")
    expect(app.card("Versions").get_by_role("button", pressed=True)).to_have_text("2026-09-01 02:00")
    assert downloaded(app) == demo.cat(DRAFT, at="2026-09-02")
    version = re.search(r"version=(\d+)", page.url)[1]
    asked = {"place": DRAFT, "version": version, "token": app.server.token}  # as a script would
    file = page.request.get(app.address.partition("?")[0] + "download/file", params=asked)
    assert file.body() == demo.cat(DRAFT, at="2026-09-02")

    page.goto(re.sub(r"version=\d+", "version=5", page.url))
    expect(app.card("Attributes")).to_contain_text("has no such version")
    expect(app.element.get_by_role("button", name="Download", exact=True)).to_have_count(0)
    app.row("paper").click()
    expect(page).not_to_have_url(re.compile("version="))


def test_what_gave_way_to_another_kind_is_among_the_deleted(visit, arc, root):
    make(root, {"x-folder": "was a file", "x-link": "also a file", "x-file/in": "1", "x-edited": "1"})
    arc.ingest(root, content="store")
    for path in ("x-folder", "x-link", "x-file/in"):
        (root / path).unlink()
    (root / "x-file").rmdir()
    arc.ingest(make(root, {"x-folder/in": "2", "x-link": Link("x-edited"), "x-file": "3", "x-edited": "44"}))
    app = visit(arc, search="x-", pane="search", sort="name")
    app.press("Show 3 deleted items")
    expect(app.names).to_have_text(["x-file", "x-folder", "x-link"])
    expect(app.card("What became of it")).to_contain_text("1 file")
    for name, text in {"x-folder": "was a file", "x-link": "also a file"}.items():
        app.row(name).click()
        expect(app.card("Preview")).to_contain_text(text)
        expect(app.element).to_contain_text("Deleted or moved by")
        assert downloaded(app) == text.encode()


def test_the_diff_follows_the_version_and_stays_text(visit, arc, root):
    for middle in ("one", "<img src=x onerror=alert(1)>\x1b", "three"):
        arc.ingest(make(root, {"a": f"top\n{middle}\n"}), content="store")
    app = visit(arc, selection=f"{HOST}:{root}/a")
    lines, markup = app.card("Diff").locator("[data-line]"), "<img src=x onerror=alert(1)>\\x1b"
    expect(lines).to_have_text(["@@ -1,2 +1,2 @@", f"-{markup}", "+three"])
    versions(app).nth(1).click()
    expect(lines).to_have_text(["@@ -1,2 +1,2 @@", "-one", f"+{markup}"])
    app.press("To latest")
    expect(lines).to_have_text(["@@ -1,2 +1,2 @@", f"-{markup}", "+three"])
    versions(app).last.click()
    expect(lines).to_have_text(["@@ -1,2 +1,2 @@", "-one", "+three"])


def test_the_diff_says_why_it_is_missing_or_short(visit, arc, root):
    arc.ingest(make(root, {"unstored": "old"}), content="hash")
    new = {"binary": b"\0new", "large": "x" * (17 << 20), "long": "new\n" * 1500, "unstored": "newer"}
    arc.ingest(make(root, dict.fromkeys(new, "1\n") | {"unstored": "newer"}), content="store")
    arc.ingest(make(root, {name: new[name] for name in ("binary", "large", "long")}))
    app = visit(arc)
    reasons = {"binary": "binary", "large": "over the limit", "long": "first 1,000 of 1,504 lines"}
    for name, reason in (reasons | {"unstored": "is not stored"}).items():
        app.row(name).click()
        expect(app.card("Diff")).to_contain_text(reason)


@pytest.mark.parametrize(("owner", "says"), [(ANN, "-secret"), (BOB, "You may not read")])
def test_only_its_owner_gets_the_diff_of_a_files_past(visit, arc, top, owner, says):
    for text in ("secret\n", "for all to see\n"):
        give(make(top, {"a": text}) / "a", owner, 0o644)
        arc.ingest(top, content="store")
    app = visit(arc, user=ANN, selection=f"{HOST}:{top}/a")
    expect(app.card("Preview")).to_contain_text("for all to see")
    expect(app.card("Diff")).to_contain_text(says)
    assert ("secret" in app.element.inner_text()) == (owner == ANN)


def test_times_in_notes_and_diffs_are_the_web_browsers(visit, chromium, time_zone, demo):
    time_zone("America/Lima")
    first = column(demo.scans("laptop:/home/field"), "id")[0]
    address = visit(path="laptop:/home/field", since=first, pane="changes", selection=DRAFT).address
    with chromium.new_context(timezone_id="Asia/Tokyo") as context:
        page = context.new_page()
        page.goto(address)
        expect(page.locator(".fsa-note")).to_contain_text(re.compile(r"from 2026-\S+ 11:00:00\+09:00"))
        expect(page.locator(".fsa-patch-header").first).to_contain_text("11:00:00")
