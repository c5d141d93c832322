"""Containers, deleted files and whole disks on the served page."""

import re

from playwright.sync_api import expect

from tests.containers.packing import tar
from tests.support import HOST, make, only
from tests.ui.packed import MARKUP, RAW
from tests.ui.test_widgets_requests import ask


def test_a_container_unfolds_and_opens_like_a_folder(visit, page, packed):
    arc, root, _ = packed
    app = visit(arc, path=f"{HOST}:{root}/bk")
    expect(app.row("cut.tar")).to_contain_text("incomplete")
    total = app.summary.text_content()
    app.expand("raw.tar.gz")
    app.expand("inner.zip")
    app.row(MARKUP).click()
    expect(app.card("Preview")).to_contain_text("<b>bold</b>")
    expect(app.summary).to_have_text(total)
    app.keys("ArrowLeft", selects="inner.zip")
    app.keys("Enter")
    expect(app.names).to_have_text([MARKUP, "deep"])
    expect(app.element).to_contain_text("Treemap of bk")
    page.reload()
    expect(app.summary).to_contain_text("Unpacked")
    app.keys("Backspace", selects="inner.zip")
    app.row("a.csv").click()
    with page.expect_download() as file:
        app.press("Download")
    assert file.value.path().read_bytes() == RAW["raw/a.csv"]
    page.go_back()
    expect(app.folder).to_have_text("inner.zip")
    app.press("bk")
    app.row("late.zip").click()
    expect(app.card("Members")).to_contain_text("fsarchive derive members")


def test_a_hit_leads_to_its_place_in_the_container(visit, packed):
    app = visit(packed[0], search="000.log", pane="search")
    expect(app.element).to_contain_text("matches")
    app.press("Inside")
    app.row("000.log").dblclick()
    expect(app.grid).to_contain_text("Show more (100 of 250)")
    expect(app.selected).to_have_text("000.log")
    expect(app.card("Attributes")).to_contain_text("raw.tar.gz")


def test_a_member_of_a_deleted_container_can_be_downloaded(visit, page, arc, root):
    arc.ingest(
        make(root, {"gone.tar": tar(("only.txt", b"kept")), "stays": ""}), content="store", derive="members"
    )
    (root / "gone.tar").unlink()
    arc.ingest(root)
    app = visit(arc, search="only", pane="search", inside="yes")
    app.press("Show 1 deleted item")
    app.row("only.txt").click()
    expect(app.card("Preview")).to_contain_text("kept")
    with page.expect_download() as file:
        app.press("Download")
    assert file.value.path().read_bytes() == b"kept"


def test_a_deleted_folder_leads_to_its_files_and_their_copies(visit, packed):
    arc, root, _ = packed
    app = visit(arc, selection=f"{HOST}:{root}/trial")
    fate = app.card("What became of it")
    expect(fate).to_contain_text(re.compile("lost12 B1 file.*packed8 B1 file"))
    fate.get_by_role("button", name="only.txt").click()
    expect(fate).to_contain_text("nowhere in the record")
    app.search.fill("a.csv")
    app.press("Show 1 deleted item")
    fate.get_by_role("button", name="raw.tar.gz/raw/a.csv").click()
    expect(app.selected).to_have_text("a.csv")
    expect(app.card("Preview")).to_contain_text("1,2")


def test_a_host_begins_at_its_disk(mount, visit, arc, root):
    disk = make(mount(root / "mnt/old"), {"photos/a.png": "large", "b": "2"})
    arc.ingest(disk, host="old")
    arc.ingest(make(root / "here", {"c": "3"}))
    app = visit(arc, selection=f"old:{disk}/photos/a.png")
    expect(app.names).to_have_text([f"old:{disk}", "photos", "a.png", "b", HOST])
    assert only(row for row in ask(arc, "tree")["rows"] if row["host"] == "old")["total_dirs"] == 1
    expect(app.element.get_by_role("button", name="Inside")).to_have_count(0)
    app.row(f"old:{disk}").dblclick()
    expect(app.element.get_by_label("Path").get_by_role("button")).to_have_text(["All hosts", f"old:{disk}"])
    app.keys("Backspace", selects=f"old:{disk}")
