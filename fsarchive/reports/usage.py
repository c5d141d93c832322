"""Who uses what, now."""

from functools import partial

from fsarchive import sql
from fsarchive.output import charts
from fsarchive.query import keys
from fsarchive.query.keys import By, Key
from fsarchive.reports.report import Report, Scope
from fsarchive.times import LATEST
from fsarchive.views.index.sums import Term, sums

IS_DIR = Term("kind = 'dir'", ("kind",))


def usage(scope: Scope, by: By = "owner") -> Report:
    chosen = keys.parse(by)
    tags = [key.tag for key in chosen if key.tag]
    terms = terms_of(chosen) | {"is_dir": IS_DIR}
    folders = scope.tags.folders(tags) if tags else None
    rows = sums(scope.state, scope.place.path, terms, folders=folders, links_once=True)
    if tags:
        at = LATEST if scope.state.at is None else scope.state.at
        rows += f" left join (from {tag_periods(scope, tags)} where since <= {at} and until > {at}) using (host, folder)"
    query = sql.render("reports/usage", rows=rows, keys=columns_of(chosen, tags), order=order_of(chosen))

    def notes() -> list[str]:
        return [
            *scope.unknown_tags(tags),
            scope.access_times() if Key("age", keys.TERMS["age"]) in chosen else "",
        ]

    labels = [key.name for key in chosen]
    return Report(query, partial(charts.by_keys, f"Space by {' and '.join(labels)}", labels, "size"), notes)


def terms_of(chosen: list[Key]) -> dict[str, Term]:
    return {f"key{number}": key.term for number, key in enumerate(chosen) if key.term}


def columns_of(chosen: list[Key], tags: list[str]) -> str:
    """From the columns of `terms_of` and of `tag_periods`."""
    return ", ".join(
        key.shown(f"tag{tags.index(key.tag)}" if key.tag else f"key{n}") for n, key in enumerate(chosen)
    )


def order_of(chosen: list[Key]) -> str:
    return ", ".join(str(number + 1) for number in range(len(chosen)))


def tag_periods(scope: Scope, tags: list[str]) -> str:
    """For each `host` and `folder` that ever had one of the tags, their values from each `since` to its `until`."""
    columns = {"host": "VARCHAR", "folder": "VARCHAR", "since": "BIGINT", "until": "BIGINT"}
    columns |= {f"tag{number}": "VARCHAR" for number in range(len(tags))}
    rows = (
        dict(zip(columns, (host, folder, since, until, *values), strict=True))
        for host, folders in scope.tags.folders(tags).items()
        for folder in folders
        for since, until, values in scope.tags.timeline(tags, host, folder)
    )
    return sql.rows(columns, rows)
