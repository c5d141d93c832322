"""The demo's archive."""

from tests.support import column


def test_it_is_sound_and_has_something_for_each_tutorial(demo):
    assert not demo.check(read_data=True)
    assert set(column(demo.scans(), "host")) == {"laptop", "nas1", "usb-blue"}
    assert demo.diff("nas1:/projects") and demo.duplicates() and demo.sql("from tags")
