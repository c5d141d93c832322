"""How much of each container also lies unpacked, and where it was extracted."""

import shlex
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial

from fsarchive import names, sql
from fsarchive.copies import evidence
from fsarchive.copies.evidence import Evidence
from fsarchive.output import charts
from fsarchive.query import zips
from fsarchive.query.coverage import Coverage
from fsarchive.query.places import Place
from fsarchive.reports.report import Report, Scope
from fsarchive.storage import duck
from fsarchive.units import counted
from fsarchive.views import members
from fsarchive.views.state import State

_EVERYWHERE = Place(None, "/")
_FEW = 4  # folders that are compared with a container, and files that a member may suggest
_CONTENT = "case when kind = 'symlink' then 'link ' || link_target when size = 0 then 'empty' else digest end"


def packed(scope: Scope) -> Report:
    """Zip and tar files, and whether their members also exist unpacked."""
    # What a `zip::` source shows is itself packed.
    state = zips.without_members(scope.everywhere)
    found = _judged(scope, state)
    return Report(
        f"select * exclude (to_scan) from {found} order by size desc, host, path",
        partial(charts.by_keys, "Containers", ["status"], "size"),
        partial(_notes, scope, state, found),
    )


def _judged(scope: Scope, state: State) -> str:
    """The name of a table with the report's rows, and with the sources whose scans would settle each."""
    here, span = state.on(scope.place.host), scope.place.span
    with state.store.database.cursor() as cursor, ExitStack() as tables:

        def table(query: str) -> str:
            return tables.enter_context(duck.named(cursor, query))

        containers = table(
            "select row_number() over () as id, source, host, path, size, format, error, is_computed, "
            f"content is null as is_closed from {scope.filter.kept(members.containers(here, span), here, span, scope.tags)}"
        )
        inside = table(
            sql.render(
                "reports/packed_members",
                members=members.entries(here, span, replaced=True),
                containers=containers,
                content=_CONTENT,
                has_no_contents=evidence.HAS_NO_CONTENTS,
            )
        )
        # Without members, no entry need be read.
        has_members = bool(cursor.execute(f"select 1 from {inside} limit 1").fetchall())
        proof = Evidence(state.narrowed(lambda _: has_members))
        folders = table(_folders(proof, containers, inside))
        shares = table(_shares(proof, inside, folders))
        return duck.saved(
            cursor, sql.render("reports/packed", containers=containers, folders=folders, shares=shares)
        )


def _folders(proof: Evidence, containers: str, inside: str) -> str:
    return sql.render(
        "reports/packed_folders",
        containers=containers,
        members=inside,
        versions=proof.state.versions(),
        content=_CONTENT,
        is_present=f"coalesce(valid_to > {sql.timestamp(proof.state.at)}, valid_to is null)",
        fleeting=proof.fleeting(),
        few=_FEW,
    )


def _shares(proof: Evidence, inside: str, folders: str) -> str:
    is_container = f"path in (select container from {inside})"
    return sql.render(
        "reports/packed_shares",
        members=inside,
        folders=folders,
        files=proof.files(_EVERYWHERE),
        content=_CONTENT,
        fleeting=proof.fleeting(),
        identified=proof.identified(f"(from real where key in (select key from wanted) or {is_container})"),
        packed=evidence.packed("identified", inside),
        independence=evidence.independence("m.facts", "copy.facts"),
        is_stale=evidence.is_stale("copy.facts", "m.facts"),
        stale=sql.literal(evidence.STALE),
        no_evidence=sql.literal("nothing shows that a copy is separate from the container"),
    )


def _notes(scope: Scope, state: State, found: str) -> Iterator[str]:
    counts = dict(state.fetch(f"select status, count(*) from {found} group by status"))
    if unopened := counts.get("not looked into"):
        place = scope.place
        tops = [str(place)] if place.host else [f"{host}:{place.path}" for host in scope.whole.hosts]
        commands = "; ".join(members.command(top, state.at) for top in tops)
        yield names.printable(f"To look into {counted(unopened, 'container')}, run: {commands}")
    yield evidence.advice(
        state, f"select distinct unnest(to_scan) from {found} where status = 'unknown'", "hash"
    )
    if counts.get("all unpacked"):
        yield f"Before you delete a container, check it against the disks, as with: {_example(state, found)}"
        yield Coverage(state, _EVERYWHERE).age("A copy may be gone since its last scan")


def _example(state: State, found: str) -> str:
    """For the largest container that lies unpacked in one folder, if its names can be pasted."""
    largest = f"from {found} where status = 'all unpacked' and extracted = 'yes' order by size desc, host, path limit 1"
    for pair in state.fetch(
        f"select host || ':' || path || '/', folder_host || ':' || folder from ({largest})"
    ):
        command = shlex.join(["fsarchive", "compare", *pair])
        if names.printable(command) == command:
            return command
    return "fsarchive compare CONTAINER/ FOLDER"
