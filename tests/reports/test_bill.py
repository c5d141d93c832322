"""A bill that was sent stays as it was, adds up, and says what it leaves out."""

import json
from datetime import UTC, date, datetime, timedelta
from decimal import ROUND_HALF_UP, Decimal
from itertools import pairwise

import pandas
import pyarrow.parquet as pq
import pytest
from python_calamine import CalamineWorkbook

import fsarchive
from fsarchive import times
from tests.archives import Machine
from tests.support import column, only

TB = 10**12
NOVEMBER = {"month": "2025-11"}


def listed(arc, day, files, host="nas", **columns):
    rows = pandas.DataFrame({"path": [f"/d/{path}" for path in files], "size": files.values(), **columns})
    return arc.import_(rows, host=host, root="/d", dated=day, yes=True)


@pytest.fixture
def on(monkeypatch):
    """Sets the clock to noon of a day."""

    def set_day(day):
        noon = datetime.fromisoformat(f"{day} 12:00Z")
        monkeypatch.setattr(times.time, "time_ns", lambda: times.from_datetime(noon) * 1000)

    return set_day


def by_project(arc, **options):
    bill = arc.report("bill", "nas:/d", by="tag:project", **{"price": 10} | NOVEMBER | options)
    return dict(bill.select("project", "cost").rows())


@pytest.mark.parametrize("zone", ["UTC", "Europe/Berlin", "America/Santiago"])
def test_a_calendar_month_is_one_month(arc, time_zone, zone):
    time_zone(zone)
    listed(arc, "2023-01-01", {"f": TB})
    for month in ("2024-02", "2024-03", "2024/4", date(2024, 9, 17), "2024-12", "last"):
        assert tuple(only(arc.report("bill", by="host", month=month, price="12.50")).values()) == (
            "nas",
            1,
            Decimal("12.50"),
        )
    assert "A month is 30 days" in arc.report("bill", from_="2024-12-01", to="2024-12-31").note


@pytest.mark.parametrize("given", [{"month": "2024-13"}, {"month": "2024-01", "to": "2024-01-05"}])
def test_an_unclear_month_is_refused(arc, given):
    listed(arc, "2023-01-01", {"f": TB})
    with pytest.raises(fsarchive.UsageError, match="month"):
        arc.report("bill", **given)


@pytest.mark.parametrize(
    ("zone", "day", "hours"),
    [
        ("America/Santiago", date(2020, 4, 4), [24, 25, 24]),  # 23:00 comes twice
        ("America/Santiago", date(2020, 9, 6), [24, 23, 24]),  # there is no midnight
        ("America/Havana", date(2020, 11, 1), [24, 25, 24]),  # midnight comes twice
        ("America/Nuuk", date(2024, 3, 30), [24, 23, 24]),  # there is no 23:00
    ],
)
def test_days_meet_where_the_clocks_change(arc, time_zone, zone, day, hours):
    time_zone(zone)
    listed(arc, "2019-01-01", {"f": 720 * TB})
    days = [day + timedelta(days=n) for n in (-1, 0, 1)]
    assert [only(arc.report("bill", from_=each, to=str(each)))["tb_months"] for each in days] == hours


def test_periods_that_meet_at_a_time_add_up(arc):
    listed(arc, "2019-01-01", {"f": 720 * 3600 * TB})
    moments = ["2020-01-01 10:00:00", "2020-01-01 10:00:07", "2020-01-01 10:01"]
    assert [only(arc.report("bill", from_=a, to=b))["tb_months"] for a, b in pairwise(moments)] == [7, 53]


@pytest.mark.parametrize(("size", "price"), [(TB, "1.005"), (3 * 10**17, "23.456789"), (7, 1e12), (TB, 0.1)])
def test_a_cost_is_exact_to_the_cent(arc, size, price):
    listed(arc, "2023-01-01", {"f": size})
    wanted = (size * Decimal(str(price)) / TB).quantize(Decimal("0.01"), ROUND_HALF_UP)
    assert column(arc.report("bill", price=price, **NOVEMBER), "cost") == [wanted]
    assert column(arc.report("owners", price=price), "cost") == [wanted]


def test_money_is_decimal_in_every_format(arc, cli, tmp_path):
    listed(arc, "2023-01-01", {"f": 3 * TB})
    for ending in ("csv", "json", "parquet", "xlsx"):
        cli("report", "bill", "--month", "2025-11", "--price", "0.10", "-o", tmp_path / f"bill.{ending}")
    assert (tmp_path / "bill.csv").read_text().split()[1] == ",3.0,0.30"
    assert json.loads((tmp_path / "bill.json").read_text(), parse_float=Decimal)[0]["cost"] == Decimal("0.3")
    assert pq.read_table(tmp_path / "bill.parquet")["cost"].to_pylist() == [Decimal("0.30")]
    assert (
        CalamineWorkbook.from_path(tmp_path / "bill.xlsx")
        .get_sheet_by_index(0, load_merged_cells=False)
        .to_python()[1][2]
        == 0.3
    )


def test_a_price_from_a_tag(arc, on):
    listed(arc, "2025-01-01", {"a/f": TB, "b/f": TB, "c/f": TB})
    on("2025-10-01")
    arc.tag("add", "/d/a", project="A", fee="$2")
    arc.tag("add", "/d/b", project="B", fee="2,50")
    on("2025-11-16")
    arc.tag("add", "/d/a", fee="4")
    on("2025-12-05")
    arc.tag("add", "/d/b", fee="ask")
    assert by_project(arc, price="tag:FEE") == {"A": Decimal("2.97"), "B": Decimal("2.50"), None: None}
    assert "no tag 'fee'" in arc.report("bill", price="tag:fee", **NOVEMBER).note
    with pytest.raises(fsarchive.UsageError, match="/d/b in this period: 'ask' is not a price"):
        arc.report("bill", price="tag:fee", month="2025-12")


def test_a_pruned_time_is_billed_only_as_an_estimate(arc, cli):
    for day, size in (("2025-10-01", 1), ("2025-11-01", 100), ("2025-11-16", 1), ("2025-12-01", 2)):
        listed(arc, day, {"f": size * TB})
    sent = {month: list(arc.report("bill", month=month)) for month in ("2025-10", "2025-12")}
    assert "bills for the time from 2025-11-01 to 2025-11-15" in repr(arc.prune(keep_monthly=9, dry_run=True))
    arc.prune(keep_monthly=9, yes=True)
    assert {month: list(arc.report("bill", month=month)) for month in sent} == sent
    with pytest.raises(fsarchive.ConfirmationError, match="pruned from nas:/d"):
        arc.report("bill", **NOVEMBER)
    assert "is an estimate" in cli("report", "bill", "--month", "2025-11", "--yes").err


LATER = {
    "a new value": [("add", "/d/a", "project=X")],
    "a part carved out": [("add", "/d/a/in", "project=X")],
    "a part carved out of an ended project": [("remove", "/d/a", "project"), ("add", "/d/a/in", "project=X")],
    "another folder for the project": [("add", "/d/b", "PROJECT=A")],
    "the project on the folder above": [("add", "/d", "project=A")],
}


@pytest.mark.parametrize("steps", LATER.values(), ids=LATER)
@pytest.mark.parametrize("where", ["here", "in a copy", "in a copy, during the month"])
def test_no_later_tag_or_merge_changes_a_bill(arc, on, tmp_path, steps, where):
    on("2025-10-01")
    listed(arc, "2025-10-01", {"a/f": TB, "a/in/f": 2 * TB, "b/f": 4 * TB})
    arc.tag("add", "/d/a", project="A")
    other = arc if where == "here" else fsarchive.open(arc.export(tmp_path / "copy.fsa"))
    on("2025-11-10" if "during" in where else "2025-12-05")
    for step in steps:
        other.tag(*step)
    on("2025-12-06")
    if other is not arc:
        assert arc.merge(other).delayed_tags == len(steps)
        on("2025-12-20")
        assert arc.merge(other).delayed_tags == other.merge(arc).delayed_tags == 0
    assert by_project(arc) == {"A": 30, None: 40}
    assert by_project(arc, month="2026-01") == by_project(other, month="2026-01") != by_project(arc)


def test_a_first_value_of_another_archive_does_not_replace_ours(arc, tmp_path):
    listed(arc, "2025-10-01", {"a/f": TB, "a/in/f": 2 * TB, "b/f": 4 * TB})
    other = fsarchive.open(arc.export(tmp_path / "copy.fsa"))
    arc.tag("add", "/d/a", project="A")
    for path, value in (("a", "X"), ("a/in", "Y"), ("b", "new")):
        other.tag("add", f"/d/{path}", Project=value)
    assert "1 new tag counts in earlier bills too" in repr(arc.merge(other))
    assert by_project(arc) == {"A": 30, "new": 40}
    assert set(column(arc.report("usage", by="tag:PROJECT"), "PROJECT")) == {"X", "Y", "new"}


def test_a_new_project_covers_the_past_with_a_price_that_others_have(arc, on):
    on("2025-10-01")
    listed(arc, "2025-10-01", {"a/f": TB, "b/f": 2 * TB})
    arc.tag("add", "/d/a", project="A", rate="5")
    on("2025-12-05")
    arc.tag("add", "/d/b", project="B", rate="5")
    assert by_project(arc, price="tag:rate") == {"A": 5, "B": 10}


def test_a_price_of_the_next_morning_leaves_the_bill_alone(arc, monkeypatch):
    listed(arc, "2025-10-01", {"a/f": TB, "b/f": 2 * TB})
    assert "in earlier bills too" in repr(arc.tag("add", "/d", rate="10"))
    later = times.now() + times.DAY // 2
    monkeypatch.setattr(times.time, "time_ns", lambda: later * 1000)
    assert "in earlier bills too" not in repr(arc.tag("add", "/d/b", rate="20"))
    assert by_project(arc, price="tag:rate") == {None: 30}


def test_the_advice_after_a_removal_takes_the_tag_out_of_earlier_bills(arc, monkeypatch):
    listed(arc, "2025-10-01", {"a/f": TB})
    arc.tag("add", "/d/a", project="A", rate="10")
    later = times.now() + times.DAY // 2
    monkeypatch.setattr(times.time, "time_ns", lambda: later * 1000)
    note = repr(arc.tag("remove", "/d/a", "project"))
    assert note.startswith("Removed 1 tag on 1 path.\n1 removal counts from now on")
    assert note.endswith("add the tag again and then remove it with since='always'.")
    assert by_project(arc, price="tag:rate") == {"A": 10}
    arc.tag("add", "/d/a", project="A")
    arc.tag("remove", "/d/a", "project", since="always")
    assert by_project(arc, price="tag:rate") == {None: 10}


def test_a_move_that_is_found_late_leaves_the_bill_alone(arc):
    machine = Machine("nas").edit([("a/p/f", b"1")])
    machine.scan(arc, content="none")
    start = times.to_datetime(machine.now)
    arc.tag("add", "/r/a/p", project="P")
    machine.tree.move("/r/a/p", "/r/b/p")
    machine.scan(arc, folder="/b")
    machine.day += 20
    period = {"by": "tag:project", "from_": start, "to": times.to_datetime(machine.now)}
    sent = list(arc.report("bill", **period))
    machine.scan(arc, content="none")
    assert list(arc.report("bill", **period)) == sent and column(arc.tag("list")) == ["/r/b/p"]


def by_owner(arc, by="owner", **options):
    return dict(arc.report("bill", by=by, **NOVEMBER | options).select(by, "tb_months").rows())


@pytest.mark.parametrize(
    "numbers", [{"uid": [7, 8], "gid": [3, 3]}, {"owner": ["7", "8"], "group": ["3", "3"]}]
)
def test_a_listing_with_numbers_and_one_with_names_have_the_same_people(arc, numbers):
    files = {"a": TB, "b": 2 * TB}
    first = listed(arc, "2025-10-01", files, **numbers)
    listed(arc, "2025-10-01", files, host="other", uid=[7, 7])
    listed(arc, "2025-11-16", files, uid=[7, 8], owner=["ann", None], gid=[3, 3], group=["lab", "lab"])
    for month in ("2025-10", "2025-11"):
        assert by_owner(arc, month=month) == {"ann": 1, "8": 2, "7": 3}
        assert by_owner(arc, month=month, owner="ann") == {"ann": 1}
    assert by_owner(arc, "group", host="nas") == {"lab": 3}
    assert column(arc.report("growth", "nas:/d", owner="ann"), "total_size") == [TB, TB]
    assert column(arc.find(owner="ann", at=first)) == ["/d/a"]
    assert not any(column(arc.diff("nas:/d", by="owner"), "moved"))
    assert "modified" not in column(arc.diff("nas:/d"), "change")


def test_a_name_lasts_through_later_listings_with_only_numbers(arc):
    listed(arc, "2025-10-01", {"a": TB}, uid=[7], owner=["ann"])
    listed(arc, "2025-11-16", {"a": TB}, uid=[7])
    assert only(arc.report("usage"))["owner"] == "ann" and column(arc.find(owner="ann")) == ["/d/a"]
    listed(arc, "2026-02-01", {"a": TB}, uid=[7], owner=["renamed"])
    for month in ("2025-11", "2025-12"):
        assert by_owner(arc, month=month) == by_owner(arc, month=month, owner="ann") == {"ann": 1}


@pytest.mark.parametrize("names", [(None, None, "newcomer"), ("leaver", None, None)])
def test_no_name_passes_over_a_time_in_which_its_number_owned_nothing(arc, names):
    for day, name in zip(("2025-01-01", "2025-06-01", "2025-07-01"), names, strict=True):
        if day == "2025-06-01":
            listed(arc, "2025-03-01", {"other": TB}, uid=[8])
        listed(arc, day, {"a": TB}, uid=[7], owner=[name])
    assert by_owner(arc, month="2025-02") == {names[0] or "7": 1}
    assert by_owner(arc, month="2025-06") == {names[2] or "7": 1}


def test_pruning_does_not_part_a_number_from_its_name(arc):
    for size, day in enumerate(("2025-09-01", "2025-10-10", "2025-10-20"), 1):
        listed(arc, day, {"a": size * TB}, uid=[7])
    listed(arc, "2025-11-01", {"a": TB}, uid=[7], owner=["ann"])
    arc.prune(keep_monthly=9, yes=True)
    assert by_owner(arc, month="2025-09") == {"ann": 1}


def test_the_last_bill_of_someone_who_left_does_not_deny_their_files(arc):
    listed(arc, "2025-10-01", {"a": TB}, owner=["ann"])
    listed(arc, "2025-11-16", {"a": TB}, owner=["bob"])
    assert "Nothing here has" not in arc.report("bill", owner="ann", **NOVEMBER).note
    assert "Nothing here has" in arc.report("bill", owner="anne", **NOVEMBER).note


def test_a_name_from_another_source_of_the_host_counts(arc):
    listed(arc, "2025-10-01", {"a": TB}, uid=[7])
    arc.import_(
        pandas.DataFrame({"path": ["/e/b"], "size": 5, "uid": 7, "owner": "ann"}), host="nas", root="/e"
    )
    assert only(arc.report("usage", "nas:/d"))["owner"] == only(arc.report("usage"))["owner"] == "ann"


def test_an_account_that_is_deleted_is_one_row_and_lends_its_uid_to_nobody(arc):
    machine = Machine("nas")
    machine.tree.capacity = TB
    for name, group in (("ann", "lab"), ("ann", None), ("ann", None), ("newcomer", "lab")):
        machine.tree._users = {name: (1001, group)}  # without a group, the account is gone
        for node in machine.tree._nodes.values():
            node.owner = name
        machine.scan(arc, content="none")
    scans = column(arc.sql("select scanned_at from scans order by 1"), "scanned_at")
    assert set(by_owner(arc, month=None, from_=scans[0], to=scans[2])) == {"ann"}
    assert set(by_owner(arc, month=None, from_=scans[1], to=scans[3])) == {"1001"}


def test_a_buckets_bill_says_what_it_leaves_out(arc, tmp_path):
    listed(arc, "2025-10-01", {"f": TB})
    (tmp_path / "rows.csv").write_text(f'"b","k","2","true","{TB}"\n"b","k","1","false","{2**43}"\n')
    manifest = {
        "sourceBucket": "b",
        "creationTimestamp": str(int(datetime(2025, 10, 1, tzinfo=UTC).timestamp() * 1000)),
        "fileFormat": "CSV",
        "fileSchema": "Bucket, Key, VersionId, IsLatest, Size",
        "files": [{"key": "rows.csv"}],
    }
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    arc.import_(tmp_path / "manifest.json")
    note = arc.report("bill", "s3://b", **NOVEMBER).note
    assert "may also charge" in note and "1 old version, 8.0 TiB" in note
    assert "version" not in arc.report("bill", "nas:/d", **NOVEMBER).note
