"""The reports' charts. Matplotlib is imported only when one is drawn."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

from fsarchive import names
from fsarchive.errors import missing_extra
from fsarchive.output import column_units, display
from fsarchive.output.column_units import Unit
from fsarchive.units import counted, format_size

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from pandas import DataFrame

    from fsarchive.views.state import State

Chart = Callable[["DataFrame", "Axes"], None]
Total = Callable[[str], int]  # a column's sum over all rows, of which a chart may be given only some
_BARS, _LABEL_WIDTH = 15, 44
_BLUE, _ORANGE, GREY = "#3b75af", "#e08a3c", "#8a8f98"
SERIES = (_BLUE, _ORANGE, "#4f9d8b", "#c8553d", "#9575b8", "#b5a642", "#6fb7d6")
# A kernel cannot know the notebook's theme. So a new figure has no background, and these colours suit both
# light and dark.
_INK, _RULE = "#787878", "#80808040"
_EITHER_THEME = dict.fromkeys(("text.color", "xtick.color", "ytick.color"), _INK) | {"axes.facecolor": "none"}
_AGES = {
    "under 1 month": "#d6604d",
    "1 to 6 months": "#f4a582",
    "6 to 12 months": "#f3d9b1",
    "1 to 2 years": "#a9cfe5",
    "2 to 5 years": "#4393c3",
    "over 5 years": "#1c4f8a",
    "unknown": GREY,
}
_CHANGES = {
    "new": "#c8553d",
    "grown": "#f0a177",
    "moved": "#b9a7d6",
    "shrunk": "#92c5de",
    "deleted": "#2f6fab",
    "excluded": GREY,
}


def _label(unit: Unit, value: float) -> str:
    return display.cell(unit, round(value) if unit is Unit.COUNT else float(value))


def draw(chart: Chart, rows: DataFrame, ax: Axes | None, *, out_of: int | None = None) -> Axes:
    """`out_of` counts all rows, if these were chosen from them."""
    with missing_extra("plots", "notebook"):
        from matplotlib import pyplot

        from fsarchive.output import lettering

    # The first figure turns on a notebook's display of figures, which leaving `rc_context` would undo.
    figure = ax.figure if ax else pyplot.figure(figsize=(9, 5), layout="constrained")
    style: dict[Any, Any] = {"text.parse_math": False, "font.size": 11, "legend.frameon": False}
    if not ax and figure.get_facecolor() == (1, 1, 1, 1):  # else the user has chosen a style
        figure.patch.set_visible(False)  # behind a transparent colour, Jupyter would put white
        style |= _EITHER_THEME
    with pyplot.rc_context(style):
        ax = ax or figure.add_subplot()
        ax.spines[["top", "right"]].set_visible(False)
        ax.spines[:].set_color("#80808070")
        ax.tick_params(length=0, labelcolor=pyplot.rcParams["text.color"])
        ax.set_axisbelow(True)
        if rows.empty:
            ax.text(0.5, 0.5, "Nothing to show", ha="center", color=GREY, transform=ax.transAxes)
            ax.set_axis_off()
        else:
            chart(rows, ax)
        if out_of and out_of > len(rows):
            _footnote(ax, f"Drawn from {len(rows):,} of {counted(out_of, 'row')}.")
        lettering.make_readable(ax)
    return ax


def total_of(state: State, query: str) -> Total:
    return lambda column: int(state.fetch(f"select coalesce(sum({column}), 0) from ({query})")[0][0])


def titled(chart: Chart, subtitle: str, rows: DataFrame, ax: Axes) -> None:
    chart(rows, ax)
    ax.annotate(subtitle, (0, 1), (0, 8), "axes fraction", "offset points", color=GREY, fontsize=10)


def bars(title: str, label: str, value: str, rows: DataFrame, ax: Axes) -> None:
    top = rows.head(_BARS)
    drawn = ax.barh(range(len(top)), top[value].fillna(0), color=_BLUE, height=0.7)
    ax.bar_label(drawn, fmt=partial(_label, column_units.of_ours([value])[value]), padding=4, fontsize=10)
    _rows(ax, title, top[label], len(rows))
    ax.margins(x=0.12)
    ax.set_xticks([])
    ax.spines["bottom"].set_visible(False)


def ages(title: str, label: str, rows: DataFrame, ax: Axes) -> None:
    named = rows.fillna({label: "(unknown)", "size": 0})
    table = named.pivot_table("size", label, "age", "sum", fill_value=0, sort=False)
    _stacked(ax, table.head(_BARS), _AGES)
    _rows(ax, title, table.index[:_BARS], len(table))


def by_keys(title: str, keys: list[str], value: str, rows: DataFrame, ax: Axes) -> None:
    """A bar for each value of the first key, divided by the other keys."""
    labels = rows[keys].map(label_text)
    if len(keys) == 1:
        return bars(title, keys[0], value, rows.assign(**labels), ax)
    parts = labels[keys[1:]].agg(", ".join, axis=1)
    largest = list(rows[value].groupby(parts).sum().nlargest(len(SERIES)).index)
    table = (
        rows[value]
        .fillna(0)
        .groupby([labels[keys[0]], parts.where(parts.isin(largest), "(others)")])
        .sum()
        .unstack(fill_value=0)
    )
    table = table.loc[table.sum(axis=1).sort_values(ascending=False).index]
    colours = _AGES if keys[1:] == ["age"] else dict(zip(largest, SERIES, strict=False))
    _stacked(ax, table.head(_BARS), colours | {"(others)": GREY}, is_size=value == "size")
    return _rows(ax, title, table.index[:_BARS], len(table))


def changes(keys: list[str], total: Total, rows: DataFrame, ax: Axes) -> None:
    top = rows.loc[rows["size_delta"].abs().nlargest(_BARS).index].sort_values("size_delta", ascending=False)
    _stacked(ax, top, _CHANGES)
    ax.axvline(0, color=GREY, linewidth=1)
    net = total("size_delta")
    _rows(
        ax,
        f"What grew and shrank: {display.cell(Unit.BYTES_CHANGED, net)} in all",
        top[keys].map(label_text).agg(", ".join, axis=1),
        len(rows),
    )


def size_classes(total: Total, rows: DataFrame, ax: Axes) -> None:
    for offset, column, name, colour in (
        (-0.2, "files", "of the files", _BLUE),
        (0.2, "size", "of the bytes", _ORANGE),
    ):
        shares = rows[column] / max(1, total(column))
        drawn = ax.bar(
            [n + offset for n in range(len(rows))], shares, 0.4, color=colour, label=f"share {name}"
        )
        ax.bar_label(drawn, fmt="{:.0%}", padding=2, fontsize=10)
    limits = [
        f"under\n{format_size(high + 1).replace('.0', '')}" if high else "empty" for high in rows["max_size"]
    ]
    ax.set_xticks(range(len(rows)), limits)
    ax.set_yticks([])
    ax.spines["left"].set_visible(False)
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1))
    set_title(ax, "Files and bytes by file size")


def recent(rows: DataFrame, ax: Axes) -> None:
    top = rows.dropna(subset="mtime").head(_BARS)
    ax.scatter(top["mtime"], range(len(top)), color=_BLUE)
    ax.grid(axis="y", color=_RULE)
    date_axis(ax.xaxis)
    _rows(ax, "Most recently modified files", top["path"], len(rows))


def growth(rows: DataFrame, ax: Axes) -> None:
    for host, scans in rows.groupby("host"):
        marker = "o" if len(scans) <= 60 else ""
        ax.plot(
            scans["scanned_at"], scans["total_size"], marker=marker, linewidth=2, label=f" {label_text(host)}"
        )
    if len(partial := rows[~rows["complete"]]):
        ax.scatter(
            partial["scanned_at"],
            partial["total_size"],
            110,
            "#d6404d",
            marker="x",
            label=" incomplete",
            zorder=3,
        )
    ax.set_ylim(0, 1.08 * max(1, rows["total_size"].max()))
    ax.grid(axis="y", color=_RULE)
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1))
    _sizes(ax.yaxis)
    date_axis(ax.xaxis)
    set_title(ax, "Size at each scan")


def findings(rows: DataFrame, ax: Axes) -> None:
    bars(
        "Paths by audit finding",
        "finding",
        "paths",
        rows["finding"].value_counts().reset_index(name="paths"),
        ax,
    )


def copies(rows: DataFrame, ax: Axes) -> None:
    known = rows["volumes"].map(lambda count: f"on {counted(count, 'volume')}")
    groups = rows.assign(where=known.where(rows["status"] != "unknown", "unknown")).groupby(["host", "where"])
    sums = groups["size"].sum().nlargest(_BARS).reset_index()
    bars(
        "Data with too few copies",
        "label",
        "size",
        sums.assign(label=sums["host"] + ": " + sums["where"]),
        ax,
    )


def fates(rows: DataFrame, ax: Axes) -> None:
    sums = rows.groupby("status", sort=False)["size"].sum().reset_index()
    bars("What has become of the files that left", "status", "size", sums, ax)


def churn(rows: DataFrame, ax: Axes) -> None:
    top = rows.head(_BARS)
    colours = {"rewritten": "#c8553d", "renamed": _ORANGE, "removed": _BLUE}
    others = top["files"] - top[list(colours)].sum(axis=1)
    _stacked(ax, top.assign(others=others), colours | {"others": _RULE}, is_size=False)
    _rows(ax, "Files in the folders that changed most", top["path"], len(rows))


def _stacked(ax: Axes, table: DataFrame, colours: dict[str, str], *, is_size: bool = True) -> None:
    parts = table[[name for name in colours if name in table and table[name].any()]].astype(float)
    gains, losses = parts.clip(lower=0), parts.clip(upper=0)
    starts = (gains.cumsum(axis=1) - gains).where(parts >= 0, losses.cumsum(axis=1) - losses)
    for name in parts.columns:
        ax.barh(range(len(parts)), parts[name], 0.7, starts[name], color=colours[name], label=f" {name}")
    ax.use_sticky_edges = not losses.any(axis=None)
    ax.grid(axis="x", color=_RULE)
    if len(parts.columns):
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1))
    if is_size:
        _sizes(ax.xaxis)


def _rows(ax: Axes, title: str, labels: Iterable[object], count: int) -> None:
    texts = list(map(label_text, labels))
    ax.set_yticks(range(len(texts)), texts)
    ax.set_ylim(len(texts) - 0.4, -0.6)
    set_title(ax, title)
    note_left_out(ax, count - len(texts))


def note_left_out(ax: Axes, count: int) -> None:
    if count > 0:
        _footnote(ax, f"Not shown: {count:,} more.")


def _footnote(ax: Axes, sentence: str) -> None:
    ax.set_xlabel(f"{ax.get_xlabel()} {sentence}".strip(), loc="left", color=GREY, fontsize=10, labelpad=8)


def set_title(ax: Axes, title: str) -> None:
    ax.set_title(title, loc="left", fontsize=14, fontweight="bold", pad=26)


def label_text(value: object) -> str:
    import pandas

    if isinstance(value, float) and value.is_integer():  # as pandas holds whole numbers beside nulls
        value = int(value)
    text = "(none)" if pandas.isna(value) is True else names.printable(str(value))
    if display.width(text) <= _LABEL_WIDTH:
        return text
    text = text[-_LABEL_WIDTH:]
    while display.width(text) >= _LABEL_WIDTH:
        text = text[1:]
    return f"…{text}"


def _sizes(axis: Axis) -> None:
    """Ticks that are round in the unit that they are shown in."""
    from matplotlib.ticker import MaxNLocator

    low, high = axis.get_view_interval()
    unit = 1024 ** (max(0, int(max(high, -low)).bit_length() - 1) // 10)
    ticks = [tick * unit for tick in MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(low / unit, high / unit)]
    inside = [tick for tick in ticks if low <= tick <= high]
    axis.set_ticks(inside, [format_size(tick).replace(".0", "") for tick in inside])


def date_axis(axis: Axis) -> None:
    """In local time, as tables are."""
    from dateutil.tz import tzlocal
    from matplotlib import dates

    locator = dates.AutoDateLocator(tzlocal())  # type: ignore[no-untyped-call]
    axis.set_major_locator(locator)
    axis.set_major_formatter(dates.ConciseDateFormatter(locator, tzlocal()))  # type: ignore[no-untyped-call]
