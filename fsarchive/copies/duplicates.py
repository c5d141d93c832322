"""Groups of files, or of whole folders, with equal content; and which of them may go."""

from functools import partial

from fsarchive import names, sql, units
from fsarchive.copies import lasting, protected, shared_blocks
from fsarchive.copies.evidence import HAS_NO_CONTENTS, STALE, Evidence, advice, independence, is_stale
from fsarchive.output.result import Result
from fsarchive.query import zips
from fsarchive.query.coverage import Coverage
from fsarchive.query.places import Place
from fsarchive.views.directories import folder_totals
from fsarchive.views.state import State

# Why a row is not redundant.
PAST = "this is a past state"
_PARTIAL = "a user's view may lack what needs it"
PARTLY_SEEN = "its scans may have left something out of it"
_REASONS = {
    "same_file": "it is the copy to keep, under another name",
    "is_member": "it is a member of a zip file, and cannot be deleted by itself",
    "is_preferred": "it is in a preferred place",
    "is_in_package": "a repository, a package, or a scanned zip file or disk image needs it",
    "is_linked": "a link leads to it",
    "all_in_trash": "every copy is in a trash or snapshot folder",
    "no_evidence": "nothing shows that it is another file than the copy to keep",
    "stale": STALE,
    "partly_seen": PARTLY_SEEN,
}


def duplicates(
    state: State,
    place: Place,
    prefer: list[Place],
    min_size: int,
    *,
    folders: bool,
    remember: bool = False,
    among: str | None = None,
) -> Result:
    """With `remember`, earlier measurements of shared blocks may be reused, as for the next page of a list.

    With `among`, only the files in those rows are compared.
    """
    evidence = Evidence(state)
    tops = {top: zips.counting(state, top) for top in _outermost(state, [place, *prefer])}
    files = sql.union((f"from {Evidence(its).files(top)}" for top, its in tops.items()), {})
    if among:
        files = f"(from {files} semi join {among} using (host, path))"
    rivals = sql.render(
        "copies/rivals", files=files, min_size=0 if folders else min_size, in_place=_inside([place])
    )
    judged = f"({sql.render('copies/judged', rivals=evidence.identified(f'({rivals})', *(top.host for top in tops)))})"
    # Measuring on the disks would reveal blocks that are shared with hidden files.
    shared = shared_blocks.measured(evidence, f"(from {judged} where {not state.user})", remember=remember)
    fleeting = evidence.fleeting()
    fragments = {
        "judged": f"(select j.*, coalesce(s.shared, 0) as shared from {judged} j left join {shared} s using (source, path))",
        "in_place": _inside([place]),
        "preferred": f"({_inside(prefer, or_around=True)} or {protected.linked_from(state, [p.path for p in prefer])})",
        "in_trash": f"{fleeting} is not distinct from {sql.literal(lasting.DISCARDED)}",
        "in_memory": f"{fleeting} is not distinct from {sql.literal(lasting.IN_MEMORY)}",
        "is_stale": is_stale("kept.facts", "own.facts"),
        "in_package": f"({protected.in_package(state, 'path')} or {protected.scanned_containers(state)})",
        "links": protected.link_targets(state),
        "independence": independence("own.facts", "kept.facts"),
        "past": f"{sql.literal(_PARTIAL if state.user else None if state.at is None else PAST)}::varchar",
        **{name: sql.literal(text) for name, text in _REASONS.items()},
    }
    if folders:
        coverages = [Coverage(its, top) for top, its in tops.items()]
        gaps = (f"from {rows}" for each in coverages for rows in (each.unread(), each.left_out()))
        fragments |= {
            "min_size": str(max(1, min_size)),
            "entries": sql.union(
                (f"from {its.on(top.host).entries(top.span)}" for top, its in tops.items()), {}
            ),
            "directories": sql.union(
                (f"from {folder_totals(its.on(top.host), top.span)}" for top, its in tops.items()), {}
            ),
            "has_no_contents": HAS_NO_CONTENTS,
            "gaps": sql.union(gaps, {}),
        }
    query = sql.render("copies/duplicate_folders" if folders else "copies/duplicate_files", **fragments)
    if state.user:  # no row may go, so nothing is gained
        query = f"select * replace (0 * reclaimable as reclaimable) from ({query})"
    unsure = f"select distinct source from {judged} where unknown"
    shown = ("group", "reclaimable", "size", "keep", "redundant", "host", "path", "reason")
    return Result.of(state, query, shown=shown, explain=partial(_explain, state, unsure, folders))


def _outermost(state: State, places: list[Place]) -> list[Place]:
    def holds(outer: Place, inner: Place) -> bool:
        if zips.is_in_zip(state, inner) and not zips.is_in_zip(state, outer):
            return False
        return outer != inner and outer.host in (None, inner.host) and names.within(inner.path, outer.path)

    return [place for place in dict.fromkeys(places) if not any(holds(other, place) for other in places)]


def _inside(places: list[Place], *, or_around: bool = False) -> str:
    tests = (
        f"(coalesce(host = {sql.literal(place.host)}, true) and (is_within(path, {sql.literal(place.path)})"
        f" or ({or_around} and is_within({sql.literal(place.path)}, path))))"
        for place in places
    )
    return f"({' or '.join(tests) or 'false'})"


def _explain(state: State, unsure: str, folders: bool, result: Result) -> str:
    [(groups, unsized, reclaimable, unknown)] = result.then(
        'select count("group"), count("group") filter (size is null), coalesce(sum(reclaimable), 0), '
        'coalesce(sum(paths) filter ("group" is null), 0) '
        'from (select "group", max(size) as size, any_value(reclaimable) as reclaimable, count(*) as paths from result group by 1)'
    ).rows()
    could = "could be" if state.at is None else "could then have been"
    gain = f"{units.format_size(reclaimable)} {could} reclaimed"
    if state.user:
        gain = "no copy is marked redundant, as files outside a user's view may need it"
    elif unsized == groups > 0:
        gain = f"their sizes are not recorded, so it is unknown how much {could} reclaimed"
    elif unsized:
        gain += f", not counting {units.counted(unsized, 'group')} of unknown size"
    lines = [f"{units.counted(groups, 'group')} of duplicates; {gain}."]
    if unknown:
        noun = units.counted(unknown, "folder" if folders else "file")
        lines = lines if groups else []
        lines.append(f"For {noun} it is unknown whether there is a twin: hashes are missing or in doubt.")
        lines.append(advice(state, unsure))
    return "\n".join(filter(None, lines))
