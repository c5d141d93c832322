"""Another archive, read as untrusted data."""

import re
from dataclasses import dataclass, field, replace
from hashlib import md5

from fsarchive import labels, schema, sql
from fsarchive.errors import DamagedError, FormatError, UsageError, option
from fsarchive.repository import registry
from fsarchive.repository.catalog import Catalog, Source, Tagging
from fsarchive.repository.registry import ERRORS, SCANS
from fsarchive.repository.snapshot import Snapshot
from fsarchive.repository.store import Store
from fsarchive.scan.ingest import checked_host
from fsarchive.storage.encryption.keyring import Keyring
from fsarchive.storage.location import Location
from fsarchive.tables.parquet import Tables
from fsarchive.views import derived, tag_log

_CONF = dict.fromkeys(("host", "key", "value", "origin"), str) | {"changed_at": int, "removed": bool}


@dataclass(frozen=True)
class Foreign:
    """Under a new host name, a source and its scans get new ids, the same at every merge."""

    head: Snapshot
    renames: dict[str, str] = field(default_factory=dict)

    @staticmethod
    def open(path: Location, keyring: Keyring, host: str | list[str] | None) -> "Foreign":
        head = (store := Store(path, keyring, trusted=False)).head()
        if head.manifest.column_count > registry.column_count():
            raise FormatError(
                f"{path} has columns of a newer release, which this one would lose; upgrade fsarchive"
            )
        head.require_all_sources()
        for catalog in head.catalogs():
            if not _is_well_formed(catalog):
                raise DamagedError(f"the catalog of {store.path} is not one that fsarchive wrote")
        hosts, renames = sorted({source.host for _, source in head.sources()}), {}
        for given in [host] if isinstance(host, str) else host or []:
            old, _, new = given.rpartition("=")
            if (old not in hosts) if old else len(hosts) != 1:
                raise UsageError(f"write {option('host', 'OLD=NEW')}, where OLD is one of {', '.join(hosts)}")
            checked_host(new)
            renames[old or hosts[0]] = new
        return Foreign(head, {old: new for old, new in renames.items() if old != new})

    def source(self, source: Source) -> Source:
        if not (host := self.renames.get(source.host)):
            return source

        def derived(old: str, length: int) -> str:
            return md5(f"{old} {host}".encode(), usedforsecurity=False).hexdigest()[:length]

        return replace(
            source, id=derived(source.id, 32), host=host, head=source.head and derived(source.head, 16)
        )

    def taggings(self, catalog: Catalog) -> list[Tagging]:
        log = tag_log.read(self.head.store, catalog)
        if not all(t.host and t.key and (t.path or "").startswith("/") and None not in t[4:] for t in log):
            raise DamagedError(f"the tags of {self.head.store.path} are not ones that fsarchive wrote")
        return [tagging._replace(host=self.renames.get(tagging.host, tagging.host)) for tagging in log]

    def logs(self, tables: Tables, catalog: Catalog) -> tuple[str, str]:
        """Its scans and errors, as SQL."""
        theirs = replace(tables, origin=self.head.store)
        renames = sql.rows(
            {"host": "VARCHAR", "new_host": "VARCHAR"},
            ({"host": a, "new_host": b} for a, b in self.renames.items()),
        )
        hosts = sql.rows(
            {"source": "VARCHAR", "host": "VARCHAR"},
            ({"source": s.id, "host": s.host} for s in catalog.sources),
        )

        def renamed(rows: str, columns: schema.Columns) -> str:
            lengths = {"source": 32, "id": 16, "previous": 16, "scan": 16}
            values = {c: f"left(md5({c} || ' ' || new_host), {n})" for c, n in lengths.items()} | {
                "host": "new_host"
            }
            listed = (f"coalesce({values.get(c, 'null')}, {c})::{kind} as {c}" for c, kind in columns.items())
            return f"(select {', '.join(listed)} from {rows} left join {renames} using (host))"

        errors = f"(from {theirs.read(catalog.errors, ERRORS)} join {hosts} using (source))"
        return renamed(theirs.read(catalog.scans, SCANS), schema.SCANS), renamed(errors, schema.ERRORS)


def _is_well_formed(catalog: Catalog) -> bool:
    """Ids become folder names and column names become SQL, and the rest must not break later readers."""
    try:
        labels.allows(catalog.label, frozenset())
        files = [file for source in catalog.sources for file in source.files()]
        return (
            all(map(_is_sound_source, catalog.sources))
            and all(derived.NAME.fullmatch(table.name) for table in catalog.declared)
            and all(set(file.columns) <= (schema.ENTRIES | schema.TOTALS).keys() for file in files)
            and all(type(row.get(key)) is kind for row in catalog.conf for key, kind in _CONF.items())
        )
    except (UsageError, TypeError, KeyError, AttributeError):
        return False


def _is_sound_source(source: Source) -> bool:
    paths = (
        source.root,
        *source.mounts,
        source.settings.exclude_base or "/",
    )
    return (
        bool(re.fullmatch(r"[0-9a-f]{32}", source.id) and source.head)
        and source.fully_scanned_at <= source.scanned_at
        and source.tables.keys() <= registry.SOURCE_TABLES.keys()
        and all(path.startswith("/") for path in paths)
    )
