"""Numbers and charts as people read them."""

import pytest
from matplotlib import pyplot
from matplotlib.colors import to_rgb
from matplotlib.text import Text

from fsarchive.units import format_size
from tests.support import make


@pytest.mark.parametrize(
    ("query", "shown"),
    [
        ("select 40 as deleted", "40"),
        ("select 2026 as year, 4096 as size", "2026 4096"),
        ("select count(*) * 5000 as bytes from files", "5000"),
        ("select size // 2 as size from files", "1024"),
        ("select sum(size), max(size) as largest from files", "2.0 KiB 2.0 KiB"),
        ("select used from (select coalesce(sum(size), 0)::bigint as used from files)", "2.0 KiB"),
        ("select size as size, count(*) from files, range(1000) group by all", "2.0 KiB 1,000"),
        ("select avg(size), max(size) - min(size), sum(size) / 1024 from files", "2.0 KiB 0 B 2.0"),
        ("select 1000 + count(*), any_value(size) + any_value(nlink) from files", "1,001 2049"),
        ("with t(a, size) as (select size, 3000 from files) select * from t", "2.0 KiB 3000"),
        ("select m.size, f.size from (values (5000)) m(size), files f", "5000 2.0 KiB"),
        ("select * replace (year(date '2024-01-01') as size) from (select size from files)", "2024"),
        (
            "select * rename (size as n), (select max(size) from files) from (select size from files)",
            "2.0 KiB 2.0 KiB",
        ),
        ("select size from files union all select 9000 order by 1", "2048"),
        ("select sum(case when ext is null then size else 0 end) as n from files", "2.0 KiB"),
        ("select 0.25 as share, 1234.5 as cost, 420 as mode", "0.25 1234.5 420"),
    ],
)
def test_units_come_from_what_a_column_is(prebuilt, query, shown):
    arc, _ = prebuilt({"f": "x" * 2048})
    assert repr(arc.sql(query)).splitlines()[1].split() == shown.split()


def test_units_pass_through_further_queries(arc, root):
    arc.ingest(make(root, {"f": "x" * 2048}))
    found = arc.find(kind="file").then(
        "select sum(size) as n, count(*) + 1999 as new, 2024 as size from result"
    )
    swapped = (
        found.then("select n as size, size as n, new from result").where("true").select("size", "n", "new")
    )
    joined = arc.sql("from mine", tables={"mine": found})
    assert repr(found).splitlines()[1].split() == ["2.0", "KiB", "2,000", "2024"]
    assert repr(joined) == repr(found)
    assert repr(swapped).splitlines()[1].split() == ["2.0", "KiB", "2024", "2,000"]


def test_a_size_just_under_a_unit_is_shown_in_that_unit():
    assert [format_size(size) for size in (1023, 2**20 - 1)] == ["1023 B", "1.0 MiB"]


def test_a_plot_leaves_the_display_of_figures_on(demo, monkeypatch):
    """As in a notebook, where making the first figure turns it on."""
    figure = pyplot.figure
    monkeypatch.setitem(pyplot.rcParams, "interactive", False)
    monkeypatch.setattr(
        pyplot, "figure", lambda **options: (pyplot.rcParams.update(interactive=True), figure(**options))[1]
    )
    demo.report("owners").plot()
    assert pyplot.isinteractive()


def test_a_plot_is_in_local_time(demo, time_zone):
    time_zone("Etc/GMT-9")
    ticks = demo.report("growth").plot().get_xticks()  # days since 1970, in UTC
    assert {round(tick % 1 * 24) for tick in ticks} == {15}


def test_a_selection_of_columns_keeps_its_plot(demo):
    owners = demo.report("owners")
    bars = owners.select("owner").head(2).plot().patches
    assert [bar.get_width() for bar in bars] == [row["size"] for row in owners.head(2)]


def test_a_plot_has_no_background_and_reads_on_light_and_dark(demo):
    figure = demo.report("owners").plot().figure
    figure.canvas.draw()
    assert figure.canvas.buffer_rgba()[0, 0, 3] == 0
    texts = [text for text in figure.findobj(Text) if text.get_text()]
    assert texts and all(0.4 < sum(to_rgb(text.get_color())) / 3 < 0.6 for text in texts)
