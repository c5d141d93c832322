"""The served page in Chromium."""

import os
import re

import pytest
from playwright.sync_api import expect

from fsarchive.units import format_size
from tests.reports.test_derived import derived_disk
from tests.support import HOST, column, make
from tests.tables_by_hand import declare
from tests.ui.browser.driver import HOSTILE, App

PROJECTS, DRAFT = "nas1:/projects", "laptop:/home/field/paper/draft.md"
BY_SIZE = ["genomics", "alumni", "imaging", "scratch", "shared", "README.txt"]


def test_expand_sort_and_zoom(visit):
    app = visit(path=PROJECTS, base_url="/files/")
    expect(app.names).to_have_text(BY_SIZE)
    expect(app.row("genomics")).to_contain_text(re.compile(r"57%1\.1 TiB216"))
    app.expand("shared")
    expect(app.names).to_have_text([*BY_SIZE[:5], "reference", "protocols", "sync.sh", "README.txt"])
    app.press("Name")
    expect(app.names.last).to_have_text("sync.sh")
    app.press("Name")
    expect(app.names.first).to_have_text("shared")
    app.row("imaging").dblclick()
    expect(app.names).to_have_text(["timelapse", "leaves-2026"])
    app.press("projects")
    expect(app.folder).to_have_text("projects")


def test_the_treemap_and_the_tree_share_one_selection(visit):
    app = visit(path=PROJECTS)
    app.treemap.locator("[title*='/lane3.fastq.gz']").click()
    expect(app.selected).to_have_text("lane3.fastq.gz")
    expect(app.card("Attributes")).to_contain_text("1017")
    app.element.get_by_role("group", name="Colour by").get_by_text("Owner").click()
    expect(app.element.locator(".fsa-legend")).to_contain_text("genome1")
    app.treemap.get_by_text("genomics", exact=True).dblclick()
    expect(app.names).to_have_text(["salt-2026", "drought-2025", "heat-2026"])
    app.row("heat-2026").click()
    expect(app.treemap.locator(".fsa-frame", has_text="imaging")).to_have_count(0)  # it has zoomed
    frame = app.treemap.locator(".fsa-frame", has_text="heat-2026").bounding_box()
    assert app.treemap.locator(".fsa-outline").bounding_box() == frame


def test_search_pages_and_reveals_a_hit_beyond_the_first_page(visit):
    app = visit(sort="name")
    app.search.fill("JOB-")
    expect(app.summary).to_have_text("100 of 400")
    app.grid.evaluate("grid => grid.scrollTo(0, grid.scrollHeight)")
    expect(app.summary).to_have_text("200 of 400")
    assert app.names.count() < 60
    app.search.fill("job-04??.log")
    expect(app.names).to_have_text(["job-0400.log"])
    app.row("job-0400.log").click()
    app.press("Show in tree")
    expect(app.selected).to_be_in_viewport()
    expect(app.selected).to_have_text("job-0400.log")
    app.grid.get_by_text("Show more (100 of 400)").click()
    expect(app.row("job-0101.log")).to_be_visible()


def test_a_search_with_a_slash_starts_at_the_folder_in_view(visit, page):
    app = visit(path="laptop:/home/field/photos")
    app.search.fill("jul?/plot-1.{png,jpg}")
    expect(app.names).to_have_text(["plot-1.png"])
    app.search.fill("photos/*.png")
    expect(page.get_by_text("'*/photos/*.png' matches at any depth")).to_be_visible()


def test_details_preview_and_download(visit, page, demo):
    app = visit(selection="laptop:/home/field/photos/july/plot-1.png")
    expect(app.card("Preview").get_by_role("img")).to_have_js_property("naturalWidth", 160)
    expect(app.card("Other copies")).to_contain_text("usb-blue:/backup/photos/2026-07/plot-1.png")
    app.search.fill("/home/*/draft.md")
    app.row("draft.md").click()
    expect(app.card("Preview")).to_contain_text("## Results")
    app.card("Versions").get_by_text("2026-09-01 02:00").click()
    expect(app.card("Preview")).to_contain_text(re.compile(r"half rate\.\s*$"))
    expect(app.element).to_contain_text("Version of 2026-09-01 02:00")
    assert "at=" not in page.url
    with page.expect_download() as file:
        app.press("Download")
    assert file.value.suggested_filename == "draft.md"
    assert file.value.path().read_bytes() == demo.cat("laptop:/home/field/paper/draft.md", at="2026-09-02")
    with page.expect_download() as listed:
        app.press("CSV")
    assert "/home/field/paper/draft.md" in listed.value.path().read_text()


def test_download_waits_for_the_file_that_was_chosen_last(visit, page):
    app, held = visit(selection=DRAFT), []
    download = app.element.get_by_role("button", name="Download", exact=True)
    expect(download).to_be_visible()
    page.route("**/api/attributes?*", lambda route: held.append(route), times=1)
    app.names.filter(has_text=re.compile(r"\.")).filter(has_not_text="draft.md").first.click()
    expect(download).to_have_count(0)


def test_a_deleted_file_is_found_and_downloaded(visit, page, demo):
    held = []
    page.route("**/api/deleted?*", lambda route: held.append(route), times=1)
    app = visit(search="notes.txt", pane="search")
    expect(app.names).to_have_count(1)  # the hits do not wait for the deleted ones
    expect(app.card("Scans")).to_contain_text("nas1")
    held[0].continue_()
    app.press("Show 1 deleted item")
    expect(app.element).to_contain_text("Deleted or moved by 2026-12-01 02:00")
    expect(app.element.get_by_role("alert")).to_have_count(0)
    with page.expect_download() as file:
        app.press("Download")
    assert file.value.path().read_bytes() == demo.cat("laptop:/home/field/trial/notes.txt", at="2026-09-02")


def test_the_keyboard_stays_on_a_version_and_the_past_says_so(visit):
    app = visit(selection=DRAFT)
    past = app.element.get_by_role("note", name="The past")
    version = app.card("Versions").get_by_role("button", name="2026-09-01 02:00")
    version.press("Enter")
    expect(app.card("Preview")).to_contain_text(re.compile(r"half rate\.\s*$"))
    expect(version).to_be_focused()
    expect(past).to_be_hidden()
    app.keys("Tab", "Enter")
    expect(past).to_contain_text("This is the past. You see the files as of 2026-09-01 02:00")
    expect(app.card("Versions").get_by_role("button", name="go there").last).to_be_focused()
    app.press("Back to the latest")
    expect(past).to_be_hidden()


def test_back_returns_to_the_hits_and_a_reload_keeps_folders_unfolded(visit, page):
    app = visit(path=PROJECTS)
    app.expand("imaging")
    app.search.fill("sync")
    app.row("sync.sh").dblclick()
    expect(app.row("protocols")).to_be_visible()
    page.reload()
    expect(app.row("timelapse")).to_be_visible()
    page.go_back()
    expect(app.names).to_have_text(["sync.sh"])


def test_changes_show_origins_and_blocks_and_scans_have_distinct_labels(visit, arc, root):
    arc.ingest(make(root, {"old/moved": "1"}))
    arc.ingest(root)
    (root / "old/moved").rename(root / "moved")
    arc.ingest(make(root, {"new": "1"}))
    app = visit(arc, since=column(arc.scans(), "id")[0], pane="changes")
    expect(app.row("moved").get_by_text("old", exact=True)).to_be_visible()
    expect(app.row("new")).to_contain_text("+1 B")
    app.press("On disk")
    expect(app.row("new")).to_contain_text(f"+{format_size((root / 'new').stat().st_blocks * 512)}")
    for labels in (
        app.element.get_by_label("Compare from").locator("option"),
        app.card("Size at each scan").get_by_role("button"),
    ):
        expect(labels).to_have_count(3)
        assert len(set(labels.all_inner_texts())) == 3


@pytest.mark.parametrize("size", [(390, 800), (768, 1000), (640, 400)])
def test_a_small_window_is_readable(visit, page, size):
    page.set_viewport_size(dict(zip(("width", "height"), size, strict=True)))
    app = visit(path=PROJECTS, since="2026-08-02")
    expect(app.row("genomics")).to_be_visible()
    expect(app.card("Size at each scan").get_by_role("button")).to_have_count(4)
    cut = "elements => elements.filter(e => e.scrollWidth > e.clientWidth + 1).map(e => e.textContent)"
    assert (
        page.locator("html, header, .fsa-toolbar, .fsa-line .fsa-name, .fsa-dated > *").evaluate_all(cut)
        == []
    )
    assert all(picker.bounding_box()["width"] >= 160 for picker in page.locator(".fsa-scans select").all())


def test_a_failed_download_and_a_server_that_comes_back_offer_retry(visit, page, demo):
    app = visit(selection=DRAFT)
    page.route("**/download/*", lambda route: route.fulfill(status=500, json={"error": "no disk"}), times=1)
    app.press("Download")
    expect(app.element.get_by_role("alert")).to_contain_text("The download failed. no disk")
    with page.expect_download() as file:
        app.press("Retry")
    assert file.value.path().read_bytes() == demo.cat(DRAFT)

    page.route("**/api/*", lambda route: route.abort())
    app.press("On disk")
    expect(app.element.get_by_role("alert")).to_have_count(4)  # the list, the treemap and two cards
    page.unroute("**/api/*")
    page.get_by_role("button", name="Retry").first.dispatch_event("click")
    expect(app.selected).to_have_text("draft.md")
    expect(app.element.get_by_role("alert")).to_have_count(0)


def test_a_scan_moves_the_whole_view_and_marks_what_is_incomplete(visit):
    app = visit(path=PROJECTS)
    app.choose_scan("2026-10-01")
    expect(app.summary).to_contain_text("950 files")
    for marked in (app.row("alumni"), app.summary, app.card("Attributes")):
        expect(marked.get_by_role("img", name="Incomplete").first).to_be_visible()
    expect(app.row("genomics").get_by_role("img")).to_have_count(0)
    expect(app.treemap).not_to_contain_text("salt-2026")


def test_comparing_two_scans(visit):
    app = visit(path=f"{PROJECTS}/imaging")
    app.press("Compare")
    expect(app.row("roots-2024")).to_contain_text(re.compile("gone\u2212140.1 GiB"))
    expect(app.row("timelapse")).to_contain_text("+")
    expect(app.element.locator(".fsa-legend")).to_contain_text("gone")
    app.tab("Changes")
    expect(app.row("day01.mp4")).to_contain_text("modified")


def test_duplicates_tell_what_may_go_and_what_is_unknown(visit, arc, root):
    make(root, {"hashed": {"a": "same", "copy": "same"}, "plain/b": "same"})
    os.link(root / "hashed/a", root / "hashed/link")
    arc.ingest(root / "hashed", content="hash")
    arc.ingest(root / "plain")
    app = visit(arc)
    app.tab("Duplicates")
    for name, role in {"a": "keep", "link": "same file", "copy": "redundant", "b": "unknown"}.items():
        expect(app.row(name).locator(".fsa-tag")).to_have_text(role)
    expect(app.element.locator(".fsa-note")).to_have_text(arc.duplicates().note)
    app.row("copy").dblclick()
    expect(app.row("hashed")).to_have_attribute("aria-expanded", "true")


def test_keyboard_only(visit):
    app = visit(path=PROJECTS)
    expect(app.names).to_have_text(BY_SIZE)
    app.keys("ArrowDown", "ArrowRight", selects="genomics")
    expect(app.row("salt-2026")).to_be_visible()
    app.keys("ArrowRight", selects="salt-2026")
    app.keys("ArrowLeft", "ArrowLeft", "ArrowDown", selects="alumni")
    app.keys("Enter")
    expect(app.names).to_have_text(["barley-2019", "roots-2024"])
    app.keys("Backspace", selects="alumni")
    app.keys("/", *"sync", "Enter", selects="sync.sh")
    app.keys("Enter")
    expect(app.row("reference")).to_be_visible()
    app.keys("Escape", "Home", selects="genomics")
    expect(app.search).to_have_value("")
    app.keys("Tab", "Enter")
    expect(app.names.first).to_have_text("alumni")
    app.treemap.focus()
    app.keys("ArrowRight", selects="salt-2026")
    app.keys("Enter")
    expect(app.folder).to_have_text("salt-2026")


def test_an_address_can_be_bookmarked_and_holds_no_token(visit, page, chromium):
    app = visit(path=PROJECTS)
    app.row("scratch").dblclick()
    app.choose_scan("2026-06-01")
    expect(app.summary).to_contain_text("960 files")
    bookmark = page.url
    assert app.server.token not in bookmark
    page.go_back()
    expect(app.summary).to_contain_text("420 files")

    with chromium.new_context() as stranger:
        other = stranger.new_page()
        other.goto(bookmark)
        other.get_by_label("Token").fill(app.server.token)
        other.keyboard.press("Enter")
        expect(other.get_by_role("status")).to_contain_text("960 files")


def test_hostile_names_and_contents_stay_text(visit, page, arc, root):
    markup = "<svg xmlns='http://www.w3.org/2000/svg' onload='alert(2)'><script>alert(3)</script></svg>"
    arc.ingest(make(root, {name: {"a.svg": markup, "b.html": markup} for name in HOSTILE}), content="store")
    app = visit(arc)
    for shown in HOSTILE.values():
        expect(app.treemap.get_by_text(shown, exact=True)).to_be_visible()
        app.row(shown).dblclick()
        app.row("a.svg").click()
        page.reload()
        expect(app.folder).to_have_text(shown)
        expect(app.card("Preview").locator("pre")).to_have_text(markup)
        app.keys("Backspace", selects=shown)
    expect(app.element.locator("img, svg, script")).to_have_count(0)


def test_a_new_scan_replaces_all_that_is_shown(visit, arc, root):
    arc.ingest(make(root, {f"{name}/file": name * 2 for name in "abcde"}))
    app = visit(arc)
    expect(app.summary).to_contain_text("10 B")
    os.rename(root / "e", root / "a/moved")
    arc.ingest(make(root, {"b/more": "123"}))
    app.expand("a")
    expect(app.summary).to_contain_text("13 B")
    expect(app.row("e")).to_have_count(0)
    expect(app.treemap).to_contain_text("more")


def test_errors_show_and_leave_nothing_stale(visit):
    app = visit(path=f"{PROJECTS}/genomics/salt-2026")
    expect(app.names.first).to_have_text("aligned")
    app.choose_scan("2026-06-01")
    expect(app.element.get_by_role("alert").first).to_contain_text("not in the archive as of 2026-06-01")
    expect(app.names).to_have_count(0)
    app.press("genomics")
    expect(app.names.first).to_have_text("drought-2025")
    app.server.stop()
    app.press("On disk")
    expect(app.element.get_by_role("alert").first).to_contain_text("The server does not answer.")
    expect(app.names).to_have_count(0)


def test_attributes_that_are_unknown_are_left_out(visit, page):
    def without_attributes(route):
        answer = route.fetch().json()
        for row in answer["rows"]:
            row["mtime"] = None
            del row["owner"]
        route.fulfill(json=answer)

    page.route("**/api/tree?*", without_attributes)
    expect(visit(path=PROJECTS).grid.get_by_role("columnheader")).to_have_text(
        ["Name", "Share", "Size", "Files", "Folders"]
    )


def test_an_empty_archive_says_what_to_do(visit, arc):
    expect(visit(arc).element).to_contain_text("fsarchive ingest FOLDER")


def test_a_user_behind_a_login_proxy_starts_at_their_own_files(chromium, site, top):
    with chromium.new_context(http_credentials={"username": "ann", "password": "word"}) as context:
        page = context.new_page()
        asked = []
        page.on("request", lambda request: asked.append(request.url))
        page.goto(site)
        app = App(page.locator(".fsa-app"))
        expect(app.element).to_contain_text("The view of")
        expect(app.card("Last used")).to_contain_text("under 1 month")
        expect(app.names).to_have_text(["notes"])
        assert sum("/api/mine" in url for url in asked) == 1
        app.press("home")
        expect(app.names.first).to_have_text("ann")
        expect(app.element).not_to_contain_text("bob")
        app.card("Where").get_by_role("button", name=str(top / "home/ann")).click()
        expect(app.folder).to_have_text("ann")


def test_a_bar_filters_everything_and_a_chip_takes_it_back(visit, page):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    app = visit(path=PROJECTS)
    expect(app.card("Size at each scan").get_by_role("button")).to_have_count(4)
    assert not [url for url in asked if "/bars" in url or "/over_time" in url]
    app.press("Insights")
    expect(app.card("Size over time")).to_contain_text(re.compile("a month.*Quota of genomics"))
    expect(app.card("By format")).to_be_hidden()
    bar = app.card("By tag").get_by_role("button", name="imaging")
    bar.click()
    expect(app.names).to_have_text(["imaging", "timelapse", "leaves-2026"])
    expect(bar).to_have_attribute("aria-pressed", "true")
    expect(bar).to_be_focused()
    expect(app.treemap).not_to_contain_text("genomics")
    expect(app.card("By owner").get_by_role("button")).to_have_text([re.compile("imager265.2 GiB")])
    app.card("By type").get_by_role("button", name="audio and video").click()
    app.search.fill("*")
    expect(app.summary).to_have_text("30 of 30")
    page.reload()
    app.press("Remove the filter type audio and video")
    expect(app.summary).to_have_text("70 of 70")
    app.press("Clear filters")
    expect(app.card("Filters")).to_be_hidden()


def test_formats_filter_and_details_show_derived_values_as_text(visit, page, root):
    disk = derived_disk(root)
    app = visit(disk.arc, selection=f"{HOST}:{disk.root}/b/odd")
    expect(app.card("Derived values").locator("dd")).to_have_text(["<b>it's $x\\n\\x1b[31m", "100"])
    app.row("broken").click()
    expect(app.card("Derived values")).to_contain_text("JSONDecodeError")
    app.press("Insights")
    app.card("By format").get_by_role("button", name="text/csv").click()
    expect(app.names).to_have_text(["a", "two"])
    expect(app.treemap.locator("[title*='/many']")).to_have_count(0)
    declare(disk.arc, name="format", version="without mime")
    app.press("Remove the filter format.mime text/csv")
    expect(app.card("By format")).to_be_hidden()


def test_cold_folders_colours_by_tag_and_no_tagging(visit):
    app = visit(path=PROJECTS)
    expect(app.row("genomics")).to_contain_text("2026-11-")  # its own date is in 2025
    app.card("Colour by").get_by_text("Tag").click()
    expect(app.element.locator(".fsa-legend")).to_contain_text("salt-stress")
    app.tab("Cold")
    expect(app.names.first).to_have_text("alumni")
    app.element.get_by_label("Unused for").select_option("5y")
    expect(app.names.first).to_have_text("barley-2019")
    expect(app.grid.get_by_role("checkbox")).to_have_count(0)
