"""A summary report in Chromium."""


def test_it_can_be_read_on_a_phone(page, demo):
    page.set_content(demo.report("summary", "nas1:/projects").html())
    for width in (260, 390):  # the first is what JupyterLab leaves of the second
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    files = page.locator("section", has_text="Largest files").locator("td:first-child").all()
    assert files and min(cell.bounding_box()["width"] for cell in files) > 300
    labels = [label.bounding_box() for label in page.locator(".trend text:visible").all()]
    assert labels and all(box["height"] >= 12 and 0 <= box["x"] <= 390 - box["width"] for box in labels)
