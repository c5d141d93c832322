"""Giving up the documents of which both copies are lost, and no more than those."""

from collections.abc import Set
from contextlib import suppress

from fsarchive import sql
from fsarchive.errors import DamagedError
from fsarchive.history import scan_log
from fsarchive.history.damage import lost_places
from fsarchive.repository.catalog import Catalog
from fsarchive.repository.snapshot import Snapshot
from fsarchive.repository.store import Store
from fsarchive.storage.files import PUBLIC
from fsarchive.tables.parquet import Tables

UNKNOWN_LABEL = "lost"


def without_lost(
    tables: Tables, head: Snapshot, catalogs: list[Catalog], lost: Set[str]
) -> tuple[list[Catalog], list[str]]:
    """The catalogs that replace all present ones, and a description of what was given up.

    `lost` has the lost documents' keys.
    """
    given_up, places = [], {}
    with suppress(DamagedError):
        places = lost_places(head)
    for compartment in sorted(key for key in lost if "/" not in key):
        if sources := head.sources_of(compartment):
            # If the label cannot be recovered, its folders must still stay hidden.
            label = (
                ""
                if compartment == PUBLIC
                else _earlier_label(tables.writer.store, compartment) or UNKNOWN_LABEL
            )
            catalogs = [*catalogs, Catalog(compartment, label, sources)]
            kept = f"; its sources are kept under the label {label}" if label else "; its sources are kept"
            given_up.append(f"the run log, tags, configuration and stored contents of {compartment}/{kept}")
        else:
            given_up.append(
                f"all of {compartment}/. If it had a label, label its folders again before you scan around them"
            )
    for key in sorted(key for key in lost if "/" in key and key.partition("/")[0] not in lost):
        compartment, _, source = key.partition("/")
        catalogs = [_without_logs(tables, c, source) if c.id == compartment else c for c in catalogs]
        if key in places:
            catalogs = scan_log.with_forgotten(tables, catalogs, *places[key])
        what = (
            ":".join(places[key])
            if key in places and compartment == PUBLIC
            else f"a source in {compartment}/"
        )
        advice = "" if compartment == PUBLIC else ". Label its folder again before you scan around it"
        given_up.append(f"the record of {what}{advice}")
    return catalogs, given_up


def _earlier_label(store: Store, compartment: str) -> str:
    for number in reversed(store.manifest_numbers()):
        with suppress(DamagedError):
            if label := store.snapshot(number).catalog(compartment).label:
                return label
    return ""


def _without_logs(tables: Tables, catalog: Catalog, source: str) -> Catalog:
    others = f"source <> {sql.literal(source)}"
    scans, errors = (f"(from {rows} where {others})" for rows in scan_log.read(tables, catalog))
    return scan_log.rewritten(tables, catalog, scans=scans, errors=errors)
