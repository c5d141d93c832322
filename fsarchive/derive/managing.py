"""Listing and dropping derived tables."""

from fsarchive import sql
from fsarchive.contents import declared
from fsarchive.derive import known
from fsarchive.errors import UsageError, option
from fsarchive.output.result import Result
from fsarchive.repository.catalog import Catalog
from fsarchive.repository.store import Store
from fsarchive.views import derived
from fsarchive.views.state import State
from fsarchive.writing import aside, vacuum
from fsarchive.writing.claims import claim
from fsarchive.writing.writer import writing


def listed(state: State) -> Result:
    tables = derived.tables(state)
    earlier = {table.key for c in state.catalogs for table in derived.earlier(state.catalogs, c)}
    selects = [
        f"select {sql.literal(name)} as name, {sql.texts(derived.columns(state, name))} as columns, "
        "count(value) as files_with_values, count(*) - count(value) - count(error) as files_with_none, "
        f"count(error) as errors, {sum(other == name for other, _ in earlier)} as earlier_versions "
        f"from {derived.valued_everywhere(state, name)} where coalesce(position, 0) = 0"
        for name in tables
    ]
    counts = ("files_with_values", "files_with_none", "errors", "earlier_versions")
    columns = {"name": "VARCHAR", "columns": "VARCHAR[]"} | dict.fromkeys(counts, "BIGINT")

    def explain(_: Result) -> str:
        others = [f"  {name}: {text}" for name, text in known.names().items() if name not in tables]
        return "\n".join(["`fsarchive derive NAME` can also compute:", *others]) if others else ""

    return Result.of(state, f"from {sql.union(selects, columns)} order by name", explain=explain)


def drop(store: Store, state: State, name: str) -> str:
    """Every version, under every label that the reader may open. The values' files are deleted at once."""
    ids, tables = [catalog.id for catalog in state.catalogs], derived.tables(state)
    others = (catalog for catalog in store.head().readable_catalogs()[0] if catalog.id not in ids)
    is_labelled = bool(state.hidden) and name in derived.counting(others)
    if name not in tables and not aside.declared_files(store, ids, name):
        if is_labelled:
            raise UsageError(
                f"derived.{name} is only under other labels; {option('all_auths', True)} drops it"
            )
        raise UsageError(f"there is no derived table '{name}'; `fsarchive derive --list` shows the tables")

    def without_it(catalog: Catalog) -> Catalog:
        return declared.without(catalog, (table for table in catalog.declared if table.name == name))

    with claim(store, None):
        with writing(store) as writer:
            writer.commit(lambda head: [without_it(head.catalog(each)) for each in ids], purge=True)
        vacuum.purge(store)
        for path in aside.declared_files(store, ids, name):
            store.backend.delete(path)
    said = [f"Dropped derived.{name}."]
    if is_labelled:
        said.append(f"Its values under other labels stay; {option('all_auths', True)} drops them too.")
    if any(name in source.settings.derive for source in state.sources):
        said.append(
            f"A source remembers it, so its next scan computes it again unless it has {option('derive', '')}."
        )
    return " ".join(said)
