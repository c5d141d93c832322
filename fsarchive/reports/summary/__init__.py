"""One page about a place, for someone who has never heard of fsarchive."""

import hashlib
import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated

from fsarchive import names, sql, times
from fsarchive.errors import NotFoundError, UsageError, option, system_errors
from fsarchive.options import Help
from fsarchive.output import formats
from fsarchive.output.result import Result
from fsarchive.permissions.accounts import Account
from fsarchive.query import keys
from fsarchive.reports.cold import Unused
from fsarchive.reports.report import Scope
from fsarchive.reports.summary import page
from fsarchive.reports.summary.facts import Facts, gather
from fsarchive.reports.usage import keys_of
from fsarchive.storage.destinations import refuse_inside_archive
from fsarchive.storage.location import bucket_url
from fsarchive.tables import spans
from fsarchive.targets import local_path
from fsarchive.units import first_few
from fsarchive.views import terms
from fsarchive.views.filter import Filter
from fsarchive.views.state import State
from fsarchive.views.terms import Term

MAX_PAGES = 5000


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Summary(Result):
    """A row for each page, with its `value` for `each`, and its `file`."""

    _pages: dict[str, Callable[[], Facts]]  # what is on each, by its file's name
    _is_one: bool

    def html(self) -> str:
        """The whole page."""
        if not self._is_one:
            raise UsageError(
                f"{option('each')} makes several pages, "
                "so give a folder for them: -o FOLDER, or .save(FOLDER)"
            )
        return page.document(next(iter(self._pages.values()))())

    def save(self, path: str | os.PathLike[str], format: str | None = None) -> None:
        """To a file; or with `each`, into a folder."""
        if (format or (self._is_one and formats.format_named_by(os.fspath(path))) or "html") != "html":
            raise UsageError("a summary is a web page, so it takes no other format")
        if self._is_one:
            return formats.save([self.html().encode()], path)
        if Path(path).suffix.lower() in (".html", ".htm"):
            raise UsageError(f"{option('each')} makes several pages, so {os.fspath(path)} must be a folder")
        if not (url := bucket_url(path)):
            with system_errors(f"write {os.fspath(path)}"):
                refuse_inside_archive(local_path(path).resolve() / "page.html")
                local_path(path).mkdir(parents=True, exist_ok=True)
        for name, facts in self._pages.items():
            formats.save([page.document(facts()).encode()], (url or local_path(path)) / name)
        return None

    def _repr_html_(self) -> str:
        return page.body(next(iter(self._pages.values()))()) if self._is_one else super()._repr_html_()


def summary(
    seen_by: Callable[[Account], State],
    scope: Scope,
    each: Annotated[str | None, Help("a page for each owner, group or tag:KEY, in a folder.", "KEY")] = None,
    older_than: Unused = "1y",
) -> Summary:
    """A web page about a folder, to send to someone."""
    if scope.place.kind != "dir":
        raise UsageError(f"{scope.place} is not a folder")
    times.parse_time(older_than)  # a bad one is refused before any page is written
    if each is None:  # else no value is found for it, which is refused too
        _refuse_unknown_names(scope)
    parts: dict[str | None, Scope] = {None: scope} if each is None else dict(_each(scope, each))
    note = ""
    if each is not None and keys.parse(each)[0] == keys.parse("owner")[0] and not scope.everywhere.user:
        parts, note = _in_owners_views(seen_by, scope, parts)
    files = _file_names(list(parts))
    pages: dict[str, Callable[[], Facts]] = {
        files[value]: partial(gather, part, older_than) for value, part in parts.items()
    }
    rows = sql.rows(
        {"value": "VARCHAR", "file": "VARCHAR"}, ({"value": v, "file": f} for v, f in files.items())
    )
    return Summary(
        **vars(Result.of(scope.everywhere, f"from {rows}", explain=lambda _: note)),
        _pages=pages,
        _is_one=each is None,
    )


def _refuse_unknown_names(scope: Scope) -> None:
    """A misspelt name must not pass for someone who has no files. One who had some, or has them elsewhere, is known."""
    state, given = scope.everywhere, scope.filter
    if not given or scope.whole.fetch(f"select 1 from {scope.entries} limit 1"):
        return
    span = spans.EVERYTHING
    for named in filter(None, (Filter(owner=given.owner), Filter(group=given.group), Filter(tag=given.tag))):
        if not state.fetch(
            f"select 1 from {named.kept(state.versions(span), state, span, ever=True)} limit 1"
        ):
            raise NotFoundError(
                names.printable(
                    f"nothing in the archive has the {_with_its_kind(named)}; values must match exactly, "
                    "and `fsarchive report usage` lists them by owner, group or tag"
                )
            )


def _with_its_kind(named: Filter) -> str:
    """A tag's key need not be a noun, as "owner" is."""
    tags = (
        " or ".join(sorted(f"{key}={value or ''}" for value in values)) for key, values in named.tags.items()
    )
    return f"tag {' and '.join(tags)}" if named.tags else str(named)


def _each(scope: Scope, each: str) -> list[tuple[str, Scope]]:
    key, *more = (
        keys.parse(each)
        if each.strip().lower().partition(":")[0] in ("tag", "owner", "group")
        else (None, None)
    )
    if more or not key:
        raise UsageError(f"{option('each')} takes owner, group or tag:KEY, not '{each}'")
    query = f"select #1 from {scope.sums.by(keys_of([key]), 'files')} where files > 0"
    values = sorted(value for (value,) in scope.whole.fetch(query) if value is not None)
    if not 0 < len(values) <= MAX_PAGES:
        raise UsageError(
            f"{option('each', each)} makes 1 to {MAX_PAGES:,} pages, "
            f"and the files here have {len(values):,} values for it"
        )

    def narrowed(value: str) -> Filter:
        if key.tag:
            return replace(scope.filter, tag=scope.filter.tags | {key.tag.lower(): {value}})
        return (
            replace(scope.filter, owner=value) if key.name == "owner" else replace(scope.filter, group=value)
        )

    return [(value, replace(scope, filter=narrowed(value))) for value in values]


def _in_owners_views(
    seen_by: Callable[[Account], State], scope: Scope, parts: dict[str | None, Scope]
) -> tuple[dict[str | None, Scope], str]:
    """Each page goes to its owner, so it holds only what they may see. Also a note on those who get none."""
    owners = scope.sums.by({"whose": terms.OWNER, "host": terms.HOST, "uid": Term("$uid")}, "files", "dirs")
    uids = defaultdict[str | None, dict[str, int]](dict)
    for owner, host, uid in scope.whole.fetch(
        f"select whose, host, uid from {owners} where uid is not null order by host, files + dirs"
    ):
        uids[owner][host] = uid
    shown = {}
    for owner, part in parts.items():
        view = replace(part, everywhere=seen_by(Account.recorded(str(owner), uids[owner])))
        if view.whole.fetch(f"select 1 from {view.entries} where kind <> 'dir' limit 1"):
            shown[owner] = view
    without = [str(owner) for owner in parts if owner not in shown]
    note = names.printable(
        f"No page is made for {first_few(without, 3)}: by the recorded permissions, they see none of their files here. "
        f"A listing needs uids, modes and `import --no-acls`. To see one owner's page yourself, use {option('owner')}."
    )
    if not shown:
        raise UsageError(note)
    return shown, note if without else ""


def _file_names(values: list[str | None]) -> dict[str | None, str]:
    """Safe on any disk, and different even on one that ignores case."""
    folded = Counter((value or "").lower() for value in values)

    def name_of(value: str) -> str:
        plain = re.sub(r"[^\w.+ -]+|^[.-]", "_", value)[:60]
        is_clear = plain == value and folded[value.lower()] == 1
        return plain if is_clear else f"{plain}-{hashlib.sha256(names.decode(value)).hexdigest()[:8]}"

    return {value: f"{name_of(value) if value else 'summary'}.html" for value in values}
