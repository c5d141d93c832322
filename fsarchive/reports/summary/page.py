"""A summary as HTML: no script, nothing from elsewhere, and every name as text."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from html import escape
from pathlib import Path

from fsarchive import names, times
from fsarchive.reports.cold import TIMELESS
from fsarchive.reports.report import Scope
from fsarchive.reports.summary import drawing
from fsarchive.reports.summary.drawing import day
from fsarchive.reports.summary.facts import SHOWN, Facts, Row, Sizes
from fsarchive.units import counted, format_size

_ON_DISK = "Sizes are the space taken on disk, so a file with several names counts once."
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def document(facts: Facts) -> str:
    scope = facts.scope
    title = f"{_heading(scope)} in {_place(scope)}" if scope.filter else _heading(scope)
    if facts.trend:
        title += f", {day(facts.trend[-1][0])}"
    return (
        f'<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        f'<meta name="viewport" content="width=device-width, initial-scale=1">\n<title>{_text(title)}</title>\n{body(facts)}\n</html>\n'
    )


def body(facts: Facts) -> str:
    scope, dated = facts.scope, _dated(facts)
    subtitle = f"In {_place(scope)}, {dated}." if scope.filter else f"{dated[0].upper()}{dated[1:]}."
    if scope.filter and not facts.names:
        subtitle += f" No file here has the {scope.filter}."
    measure = _ON_DISK if facts.is_on_disk else "Sizes are those of the files themselves."
    style = Path(__file__).with_name("page.css").read_text("utf-8")
    # The classes keep JupyterLab from typesetting what stands between two dollar signs.
    return (
        f'<div id="fsarchive-summary" class="tex2jax_ignore mathjax_ignore"><style>{style}</style>\n<h1>{_text(_heading(scope))}</h1>'
        f'<p class="quiet">{_text(subtitle)}</p>\n<div class="figures">{"".join(_figures(facts))}</div>\n'
        + "\n".join(
            f"<section><h2>{_text(heading)}</h2>{content}</section>" for heading, content in _sections(facts)
        )
        + f'\n<p class="quiet">{measure} A GiB is 1,024 MiB, and a TiB 1,024 GiB. Made with fsarchive.</p></div>'
    )


def _heading(scope: Scope) -> str:
    return f"Storage of {scope.filter}" if scope.filter else f"Storage in {_place(scope)}"


def _place(scope: Scope) -> str:
    return str(scope.place) if scope.place.host else "all hosts"


def _dated(facts: Facts) -> str:
    if not facts.trend:
        return "not scanned yet"
    newest = facts.trend[-1][0]
    first, last = day(min(facts.oldest_scan or newest, newest)), day(newest)
    return f"as last scanned on {last}" if first == last else f"as last scanned between {first} and {last}"


def _compared(facts: Facts, then: datetime) -> str:
    """What no scan has seen since then may have changed too."""
    is_partial = facts.oldest_scan and facts.oldest_scan <= then
    return f"since {day(then)}, in the part that was scanned again" if is_partial else f"since {day(then)}"


def _figures(facts: Facts) -> Iterator[str]:
    def figure(value: str, label: str) -> str:
        return f"<div><b>{_text(value)}</b>{_text(label)}</div>"

    size = "Size unknown"
    if facts.size is not None:
        size = f"At least {format_size(facts.size)}" if facts.is_too_low else format_size(facts.size)
    files = counted(facts.files, "file")
    if facts.names != facts.files:
        files += f" with {facts.names:,} names"
    yield figure(size, f"{'on disk, ' if facts.is_on_disk else ''}in {files}")
    if facts.compared_with and facts.size is not None:
        change = facts.size - facts.compared_with[1]
        yield figure(_signed(change) if change else "No change", _compared(facts, facts.compared_with[0]))
    if facts.size and facts.ages and facts.ages[0][0] != "unknown":
        old = sum(size for age, size in facts.ages if age.endswith("years"))
        yield figure(f"{old / sum(size for _, size in facts.ages):.0%}", "not used for a year or more")


def _sections(facts: Facts) -> Iterator[tuple[str, str]]:
    def short(place: str) -> str:
        """All paths are in one folder, which the page names."""
        if not facts.top or not names.within(place, facts.top.removesuffix("/")):
            return place
        return names.relative(place, facts.top) or "(files at the top)"

    def path_of(row: Row) -> str:
        place = f"{row['host']}:{row['path']}"
        return short(place) if short(place) != short(facts.top) else place

    inside = _note(f"In {facts.top}") if facts.top else ""
    if len(facts.trend) > 1:
        yield "Size over time", drawing.line(facts.trend)
    if facts.forecasts:
        yield "Room left", _table(("", "Used", "Of", "Full"), (_room(row) for row in facts.forecasts))
    if facts.folders:
        folders = [(short(path), size) for path, size in facts.folders]
        if rest := (facts.size or 0) - sum(size for _, size in folders):
            folders.append(("(everything else)", rest))
        yield "Largest folders", inside + _bars(folders)
    if facts.compared_with:
        changes = [(short(path), size) for path, size in facts.grown]
        yield (
            f"What grew {_compared(facts, facts.compared_with[0])}",
            _bars(changes, signed=True) if changes else _note("No folder's size has changed."),
        )
    if facts.largest:
        rows = (
            (path_of(row), _size(row["bytes"]), _date(row.get("mtime")), row.get("owner") or "")
            for row in facts.largest
        )
        yield "Largest files", _table(("File", "Size", "Modified", "Owner"), rows)
    if facts.owners:
        owners, others = facts.owners[:SHOWN], facts.owners[SHOWN:]
        if others:
            owners.append((counted(len(others), "other"), sum(size for _, size in others)))
        yield "Who owns it", _bars(owners)
    if facts.ages:
        yield "Time since it was last used", _bars(facts.ages) + "".join(map(_note, facts.use_notes))
    cold = (
        (path_of(row), _size(row["bytes"]), _date(row["last_used"]), row["owner"] or "") for row in facts.cold
    )
    advice = _note(
        "No file in these folders was read or changed between then and the last scan. They are the first to think of archiving or deleting."
    )
    none = _note("None was found." if facts.knows_times else TIMELESS)
    found = advice + _table(("Folder", "Size", "Last used", "Owner"), cold) if facts.cold else none
    yield (
        f"Folders not used since {day(times.to_datetime(facts.cold_since))}",
        found + _note(facts.scan_ages),
    )
    if facts.rebuildable.folders:
        which = 'They are environments, build folders and caches; the report "rebuildable" lists them.'
        yield "What tools can make again", _note(f"{facts.rebuildable} {which}")
    yield "Duplicates", _note(_duplicates(facts))
    yield "What could not be seen", _unseen(facts) + "".join(map(_note, facts.left_out))


def _room(row: Row) -> tuple[str, str, str, str]:
    name = f"{'Volume' if row['kind'] == 'volume' else 'Quota of'} {row['host']}:{row['path']}"
    when = (
        row["reason"].partition(":")[0]
        if "reason" in row
        else f"about {day(times.to_datetime(row['full_at']))}"
    )
    return name, _size(row["used"]), _size(row["capacity"]), when


def _duplicates(facts: Facts) -> str:
    if not facts.duplicates:
        return "Not known, as the files' contents were not compared."
    groups, spare, unknown = facts.duplicates
    measure = ", by the files' own sizes rather than their space on disk" if facts.is_on_disk else ""
    found = f"{counted(groups, 'file')} here {'has' if groups == 1 else 'have'} identical copies. Keeping one of each would free {format_size(spare)}{measure}."
    found = found if groups else "No file was found twice."
    return f"{found} {counted(unknown, 'file')} could not be compared." if unknown else found


def _unseen(facts: Facts) -> str:
    if facts.is_too_low and not facts.unseen_count:
        return _note("Not everything was seen, so the figures may be too low.")
    if not facts.unseen_count:
        return _note(
            "The last scan could read every folder that it was asked to."
            if facts.trend
            else "Nothing was scanned."
        )
    unlisted = facts.unseen_count - len(facts.unseen)
    more = [f"and {unlisted:,} more"] if unlisted else []
    items = "".join(f"<li>{_text(path)}</li>" for path in (*facts.unseen, *more))
    return (
        _note("These could not be read, or were not entered, so the figures may be too low.")
        + f"<ul>{items}</ul>"
    )


def _bars(sizes: Sizes, *, signed: bool = False) -> str:
    def trend(size: int) -> str:
        return "grown" if size > 0 else "shrunk"

    most = max(abs(size) for _, size in sizes)
    rows = (
        f'<tr><td>{_text(label)}</td><td class="number">{_signed(size) if signed else format_size(size)}</td>'
        f"<td>{drawing.bar(abs(size) / most, trend(size) if signed else '')}</td></tr>"
        for label, size in sizes
    )
    return f'<table class="bars">{"".join(rows)}</table>'


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def row(tag: str, cells: Sequence[str]) -> str:
        first, *others = map(_text, cells)
        return (
            f"<tr><{tag}>{first}</{tag}>"
            + "".join(f'<{tag} class="number">{cell}</{tag}>' for cell in others)
            + "</tr>"
        )

    return f"<table>{row('th', headings)}{''.join(row('td', cells) for cells in rows)}</table>"


def _note(text: str) -> str:
    return f'<p class="quiet">{_text(text)}</p>' if text else ""


def _text(text: str) -> str:
    return escape(names.printable(text))


def _size(size: int | None) -> str:
    return "" if size is None else format_size(size)


def _signed(size: int) -> str:
    return ("+" if size > 0 else "\N{MINUS SIGN}") + format_size(abs(size))


def _date(time: datetime | None) -> str:
    return day(time) if time else ""
