"""Is all of A in B? Compared by content."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from fsarchive import names, sql, times
from fsarchive.copies import containers, lasting, packing, unscanned
from fsarchive.copies.evidence import STALE, advice, came_later, independence, packed
from fsarchive.copies.sides import Side, relative_to
from fsarchive.errors import UsageError, option
from fsarchive.output.result import Result
from fsarchive.query.gaps import BY_CHOICE, UNLISTED
from fsarchive.units import counted

PROBLEMS = "status in ('different', 'missing', 'unknown')"
_STATUSES = ("same", "elsewhere", "different", "missing", "unknown", "excluded", "extra")
_FROM_TOP = "'/' || relative"
_ITSELF = "what B has here may be this very file, not a copy"
_NO_EVIDENCE = "nothing shows that what B has is another file than this one"


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Result):
    """A row for each file and link of A, for what else in A was not compared, and for the files that only B has."""

    _is_packed: bool = False  # A's rows are members

    @cached_property
    def contained(self) -> bool:
        """Whether all of A is in B."""
        return not self.where(PROBLEMS)

    def __bool__(self) -> bool:
        """So that `if arc.compare(a, b)` cannot take a NO for a yes."""
        return self.contained

    @property
    def verdict(self) -> str:
        """The answer in words, with the command that would settle anything unknown."""
        return self.note

    def lacking(self) -> Iterator[bytes]:
        """The paths in A, relative to it, of which B has no proven copy."""
        if self._is_packed:
            raise UsageError(
                "A lies in a container, so its paths are no files that could be copied or deleted; "
                "the rows of the comparison list them"
            )
        rows = self.then(
            f"select distinct relative from result where {PROBLEMS} and relative <> '' order by 1"
        )
        return (names.decode(path) for (path,) in rows.rows())


def compare(a: Side, others: Sequence[Side], *, typed: str | None, allow_excluded: bool) -> Comparison:
    """`typed` is A's path as the user gave it, if that named no host."""
    evidence, now = a.evidence, times.now()
    a, *others = packing.lined_up(a, others)
    gaps = a.gaps(typed, now)
    # A itself may be a trash folder, from which the user wants to save everything.
    in_memory = f"nullif({evidence.fleeting()}, {sql.literal(lasting.DISCARDED)})"
    own = f"null::varchar as dependence, coalesce({lasting.by_name(_FROM_TOP)}, {in_memory}) as fleeting"
    sides = [f"select 'a' as side, 0 as place, {own}, * from ({a.files(now)})"]
    for number, b in enumerate(others, 1):
        parts = containers.dependent_parts(evidence.state, evidence.disks, a.outer, b.outer)
        cases = " ".join(
            f"when is_within(path, {sql.literal(path)}) then {sql.literal(why)}" for path, why in parts
        )
        dependence = f"case {cases} end" if cases else "null::varchar"
        its = f"{dependence} as dependence, {evidence.fleeting()} as fleeting"
        sides.append(f"select 'b' as side, {number} as place, {its}, * from ({b.files(now)})")
    rows = f"({' union all by name '.join(sides)})"
    query = sql.render(
        "copies/compare",
        both=_with_members(
            evidence.identified(rows, *(side.place.host for side in (a, *others))), (a, *others)
        ),
        a_gaps=f"(select *, {a.relative} as relative from {gaps})",
        b_unlisted=sql.union(
            (f"select {b.relative} as relative from {b.errors()} where kind in {UNLISTED}" for b in others),
            {},
        ),
        allowed=BY_CHOICE if allow_excluded else "[]",
        independence=independence("mine", "copy.facts"),
        is_stale=came_later("copy.facts", "mine"),
        stale=sql.literal(STALE),
        itself=sql.literal(_ITSELF),
        no_evidence=sql.literal(_NO_EVIDENCE),
    )
    shown = ("status", "size", "path", "copy", "copy_checked_at", "reason")
    explain = partial(_verdict, a, others, rows, gaps)
    return Comparison(
        query, evidence.state.store.database, None, shown, explain, _is_packed=bool(a.place.container)
    )


def _with_members(files: str, sides: Sequence[Side]) -> str:
    """The sides' rows and their members. A container that the user asks about is itself no part of its side."""
    inside = [number for number, side in enumerate(sides) if side.place.container]
    plain = "select *, null::varchar as container, null::varchar as packed_in"
    if not inside and not any(side.members for side in sides):
        return f"({plain} from {files})"
    selects = [f"{plain} from files where not list_contains({inside}::int[], place)"]
    for number, side in enumerate(sides):
        if not side.members:
            continue
        holders = f"(select * replace ({side.container_doubt} as doubt) from files where place = {number})"
        relative = relative_to(side.top or side.base)
        rows = packed(
            holders, _bearing_on_a(sides[0], side.members, relative) if number else side.members, "packed_in"
        )
        rows = f"(select * replace ({relative} as relative) from {rows})"
        fleeting = "fleeting" if number else f"coalesce({lasting.by_name(_FROM_TOP)}, fleeting)"
        selects.append(f"select * replace ({fleeting} as fleeting) from {rows}")
    return f"(with files as materialized {files} {' union all by name '.join(selects)})"


def _bearing_on_a(a: Side, members: str, relative: str) -> str:
    """B's containers may hold millions of members. Those with neither a size nor a path of A's change no row."""
    of_a = "select size, relative from files where place = 0"
    if a.members:
        of_a += f" union all select size, {relative_to(a.top or a.base)} from {a.members}"
    return (
        f"(with a as materialized ({of_a}) from {members} where packed_in is null or kind <> 'file' or size is null "
        f"or size in (select size from a) or exists (from a where size is null) or {relative} in (select relative from a))"
    )


def _verdict(a: Side, others: Sequence[Side], files: str, gaps: str, result: Result) -> str:
    tests = (
        "match = 'md5'",
        f"reason = {sql.literal(_ITSELF)}",
        f"reason = {sql.literal(_NO_EVIDENCE)}",
        "match is not null and copy_container is not null",
    )
    filters = ", ".join(f"count(*) filter ({test})" for test in tests)
    [(statuses, proofs, by_md5, itself, unproven, in_containers)] = result.then(
        f"select histogram(status), histogram(evidence), {filters} from result"
    ).rows()
    counts, reasons = Counter[str](dict(statuses or ())), Counter[str](dict(proofs or ()))
    lines = [", ".join(f"{counts[status]:,} {status}" for status in _STATUSES if counts[status])]
    lines += (
        f"{name}: {side.description()}"
        for name, side in zip("A" + "B" * len(others), (a, *others), strict=True)
    )
    if reasons:
        lines.append(
            f"Told from their originals by: {', '.join(f'{why} ({n:,})' for why, n in reasons.most_common())}"
        )
    if in_containers:
        lines.append(f"Packed in B's containers: {counted(in_containers, 'copy', 'copies')}")
    if by_md5:
        lines.append(f"On MD5 alone, which can be forged: {counted(by_md5, 'match', 'matches')}")
    if itself:
        lines.append(f"For {counted(itself, 'file')}, what B has may be the very same file, not a copy.")
    if unproven:
        lines.append(
            "To show that B's files are not A's own, scan both sides on the machines that hold their disks."
        )
    if counts["unknown"]:
        lines += [*unscanned.advice(a.coverage), *_advice((a, *others), files).splitlines()]
        if not counts["excluded"] and a.evidence.state.fetch(
            f"from {gaps} where list_contains({BY_CHOICE}, kind) limit 1"
        ):
            lines.append(
                f"If you can do without what the scans of A leave out, add {option('allow_excluded', True)}."
            )
    if counts["different"] or counts["missing"] or counts["unknown"]:
        lines += packing.hints(a, others)
    elif in_containers:
        lines += packing.damaged_holders(others, result)
    lines.append(_answer(counts))
    return "\n".join(map(names.printable, filter(None, dict.fromkeys(lines))))


def _advice(sides: Sequence[Side], files: str) -> str:
    state = sides[0].evidence.state
    if "sha256" in state.columns.dropped:
        return ""
    beyond_scans = sql.literals(["it failed verify", packing.NO_CONTAINER])
    unsure = f"doubt not in ({beyond_scans}) or (kind = 'file' and size is distinct from 0 and coalesce(digest, md5) is null)"
    if state.fetch(f"select 1 from {files} where md5 is not null and digest is null limit 1"):
        twins_only = sql.texts([s.id for s in state.sources if s.settings.content == "duplicates"])
        unsure += f" or (sha256 is not null and md5 is null and list_contains({twins_only}, source))"
    emptied = [(look.source, look.emptied) for side in sides for look in side.looks if look.emptied]
    elsewhere = "".join(
        f" and not (source = {sql.literal(source.id)} and is_within(path, {sql.literal(folder)}))"
        for source, folder in emptied
    )
    return advice(state, f"select distinct source from {files} where ({unsure}){elsewhere}", "hash", emptied)


def _answer(counts: Counter[str]) -> str:
    absent, unknown = counts["different"] + counts["missing"], counts["unknown"]
    if absent:
        more = f", and for {unknown:,} more it is unknown" if unknown else ""
        return f"NO: B has no copy of {counted(absent, 'file')} of A{more}. Do not delete A."
    if unknown:
        return f"UNKNOWN: for {counted(unknown, 'path')} of A, no copy is proven. Do not delete A."
    but = ", but for what its scans leave out" if counts["excluded"] else ""
    return f"YES: all of A is in B{but}."
