"""A summary report in Chromium."""


def test_it_can_be_read_on_a_phone(page, demo):
    page.set_viewport_size({"width": 390, "height": 800})
    page.set_content(demo.report("summary", "nas1:/projects").html())
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    files = page.locator("section", has_text="Largest files").locator("td:first-child").all()
    assert files and min(cell.bounding_box()["width"] for cell in files) > 300
    labels = [label.bounding_box() for label in page.locator(".trend text:visible").all()]
    assert labels and all(box["height"] >= 12 and 0 <= box["x"] <= 390 - box["width"] for box in labels)
