"""A file's versions on the page: Download, the address, the diff, and files that gave way to something else."""

import re

import pytest
from playwright.sync_api import expect

from tests.access.people import ANN, BOB, give
from tests.containers.packing import tar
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


def unaware(page):
    """The page does not learn that the archive has changed."""
    page.route("**/api/start?*", lambda route: None)


@pytest.mark.parametrize(("name", "clicks"), [("a", 0), ("a", 1), ("b.tar/m", 0)])
def test_download_gives_what_is_shown_after_another_scan(visit, page, arc, root, name, clicks):
    def scan(text):
        arc.ingest(make(root, {"a": text, "b.tar": tar(("m", text))}), content="store", derive="members")

    scan(b"shown")
    app = visit(arc, selection=f"{HOST}:{root}/{name}")
    if clicks:
        versions(app).click()
        expect(page).to_have_url(re.compile("version="))
    expect(app.card("Preview")).to_contain_text("shown")
    expect(app.element.locator("[aria-busy=true]")).to_have_count(0)
    unaware(page)
    scan(b"later on")
    assert downloaded(app) == b"shown"


@pytest.mark.parametrize("owner", [ANN, BOB])
def test_a_user_downloads_what_is_shown_or_nothing(visit, page, arc, top, owner):
    give(make(top, {"d/a": "shown"}) / "d/a", owner, 0o644)
    for mode in (0o755, 0o700, 0o755):  # the user's history of the file has a gap
        give(top / "d", BOB, mode)
        arc.ingest(top, content="store")
    app = visit(arc, user=ANN, selection=f"{HOST}:{top}/d/a")
    assert downloaded(app) == b"shown"
    expect(app.element.locator("[aria-busy=true]")).to_have_count(0)
    unaware(page)
    (top / "d/a").write_text("later on")
    arc.ingest(top)
    if owner == ANN:
        assert downloaded(app) == b"shown"
    else:
        app.press("Download")
        expect(app.element.get_by_role("alert")).to_contain_text("only to its owner")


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


def test_from_previous_takes_the_version_listed_before(visit, arc, root):
    arc.ingest(make(root, {"old-name": "0\n"}), content="store")
    (root / "old-name").rename(root / "a")
    arc.ingest(make(root, {"a": "1\n"}))
    (root / "a").unlink()
    arc.ingest(make(root, {"b": ""}))
    arc.ingest(make(root, {"a": "22\n"}))
    (root / "a").chmod(0o600)
    arc.ingest(root)
    app = visit(arc, selection=f"{HOST}:{root}/a")
    diff = app.card("Diff")
    expect(diff).to_contain_text("The contents are the same")
    versions(app).nth(1).click()
    expect(diff.locator("[data-line]")).to_have_text(["@@ -1 +1 @@", "-1", "+22"])
    expect(diff).not_to_contain_text("last change")
    versions(app).last.click()
    expect(diff.locator("[data-line]")).to_have_text(["@@ -1 +1 @@", "-0", "+1"])
    expect(diff).to_contain_text("old-name")


def test_while_scans_are_compared_the_diff_is_between_them(visit, arc, root):
    scans = [arc.ingest(make(root, {"a": f"{n}\n"}), content="store") for n in range(4)]
    app = visit(arc, selection=f"{HOST}:{root}/a", since=scans[0].id, at=scans[2].id)
    lines = app.card("Diff").locator("[data-line]")
    expect(lines).to_have_text(["@@ -1 +1 @@", "-0", "+2"])
    versions(app).first.click()
    expect(lines).to_have_text(["@@ -1 +1 @@", "-2", "+3"])
    app.press("Between scans")
    expect(lines).to_have_text(["@@ -1 +1 @@", "-0", "+2"])


def test_the_dates_of_versions_are_whole_at_any_width(visit, page, arc, root):
    for text in ("1", "22", "3" * 5000):
        arc.ingest(make(root, {"a": text, "b": ""}), content="store")
    (root / "a").unlink()
    arc.ingest(root)
    app = visit(arc, selection=f"{HOST}:{root}/a")
    expect(app.card("Versions")).to_contain_text("gone since")
    cut = "elements => elements.filter(e => e.scrollWidth > e.clientWidth + 1).map(e => e.textContent)"
    for width in (1400, 800, 390):
        page.set_viewport_size({"width": width, "height": 900})
        assert page.locator(".fsa-versions, .fsa-versions > *").evaluate_all(cut) == []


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
