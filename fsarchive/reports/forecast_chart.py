"""How full each volume and quota has been, and where its trend leads."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from fsarchive import times
from fsarchive.output import charts
from fsarchive.reports.trend import Point

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame

_FURTHEST = 730 * times.DAY


def draw(history: Mapping[tuple[str, str, str], list[Point]], rows: DataFrame, ax: Axes) -> None:
    """`history` is by kind, host and path."""
    from matplotlib.ticker import PercentFormatter

    shown = rows[rows["capacity"] > 0].head(len(charts.SERIES))
    scans = [time for points in history.values() for time, _ in points]
    ends = [times.from_datetime(time) for time in shown["full_at"].dropna()]
    horizon = max(scans) + min(
        _FURTHEST, max([(max(scans) - min(scans)) // 5, *((end - max(scans)) * 5 // 4 for end in ends)])
    )
    for number, row in enumerate(shown.astype(object).where(shown.notna(), None).to_dict("records")):
        _draw_one(ax, row, history[row["kind"], row["host"], row["path"]], number, horizon)
    ax.axhline(1, color=charts.GREY, linewidth=1)
    ax.set_ylim(0, max([1.05 + 0.03 * len(shown), *(1.05 * shown["used"] / shown["capacity"])]))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    if len(shown):
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1), labelspacing=1, fontsize=10)
        charts.date_axis(ax.xaxis)
    charts.set_title(ax, "When it is full, and the likely range")
    charts.note_left_out(ax, len(rows) - len(shown))


def _draw_one(ax: Axes, row: Mapping[Any, Any], points: list[Point], number: int, horizon: int) -> None:
    def plot(line: list[tuple[int, float]], style: str, **options: Any) -> None:
        dates: Any = [times.to_datetime(time) for time, _ in line]
        ax.plot(dates, [share for _, share in line], style, color=charts.SERIES[number], **options)

    full, earliest, latest = (
        row[name] and times.from_datetime(row[name]) for name in ("full_at", "earliest", "latest")
    )
    if row["reason"]:
        outlook = row["reason"].partition(":")[0]
    else:
        fate = "out of inodes" if row["basis"].endswith("inodes") else "full"
        outlook = f"{fate} about {times.format_time(full)[:10]}"
    label = f" {charts.label_text(row['host'] + ':' + row['path'])} ({row['kind']})\n {outlook}"
    past = [(time, size / row["capacity"]) for time, size in points]
    plot(past, "o-" if len(past) <= 30 else "-", linewidth=2, label=label)
    if not row["reason"]:
        (now, share), end = past[-1], min(full, horizon)
        rate = row["recent_bytes_per_day" if row["basis"] == "recent bytes" else "bytes_per_day"] or 0
        plot([past[-1], (end, share + rate * (end - now) / times.DAY / row["capacity"])], "--")
        height = 1.03 + 0.03 * number
        plot(
            [(min(time or horizon, horizon), height) for time in (earliest, latest)],
            "-",
            linewidth=6,
            alpha=0.35,
        )
        plot([(full, height)] if full <= horizon else [], "|", markersize=10, markeredgewidth=2)
