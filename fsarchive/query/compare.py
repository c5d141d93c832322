"""Is all of A in B? Compared by content, from the archive alone."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property, partial

from fsarchive import names, sql
from fsarchive.query import coverage, physical, remotes
from fsarchive.query.places import Place
from fsarchive.query.result import Result
from fsarchive.store.state import State
from fsarchive.units import counted

FOUND = "status in ('same', 'elsewhere')"
_STATUSES = ("same", "elsewhere", "different", "missing", "unknown", "extra")


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Result):
    """A row for each file and link of A, and for those that only B has."""

    @cached_property
    def contained(self) -> bool:
        """Whether all of A is in B."""
        return not self.where(f"not {FOUND} and status <> 'extra'")

    def __bool__(self) -> bool:
        """So that `if arc.compare(a, b)` cannot take a NO for a yes."""
        return self.contained

    @property
    def verdict(self) -> str:
        return self.note


def compare(state: State, a: Place, b: Place, remarks: list[str]) -> Comparison:
    def side(name: str, place: Place) -> str:
        base = place.path if place.kind == "dir" else names.split(place.path)[0]
        relative = f"path[length(prefix_of({sql.literal(base)})) + 1:]"
        files = physical.files(state.on(place.host), place.span)
        return f"select '{name}' as side, {relative} as relative, * from {files} where kind in ('file', 'symlink') and path <> {sql.literal(base)}"

    both = physical.identified(f"({side('a', a)} union all {side('b', b)})", state.on(a.host, b.host))
    roots = {"a_root": sql.literal(a.path), "b_root": sql.literal(b.path)}
    query = sql.render(
        "query/compare",
        both=both,
        a_errors=coverage.blind_spots(state, a),
        b_errors=coverage.blind_spots(state, b),
        **roots,
    )
    shown = ("status", "size", "path", "copy", "copy_checked_at", "reason")
    explain = partial(_verdict, state, a, b, remarks)
    return Comparison(query, lambda: state.store.engine.cursor(), None, shown, explain)


def _verdict(state: State, a: Place, b: Place, remarks: list[str], result: Result) -> str:
    counts, by_md5, itself = Counter[str](), 0, 0
    for status, count, weak, explained in result.then(
        "select status, count(*), count(*) filter (match = 'md5'), count(reason) from result group by 1"
    ).rows():
        counts[status], by_md5 = count, by_md5 + weak
        itself += explained if status == "missing" else 0
    lines = [*remarks, ", ".join(f"{counts[status]:,} {status}" for status in _STATUSES if counts[status])]
    lines += (f"{name}: {place}, {coverage.scanned(state, place)}" for name, place in (("A", a), ("B", b)))
    if left_out := coverage.left_out(state, a):
        lines.append(f"Not compared, since the scans of A left it out: {left_out}")
    if by_md5:
        lines.append(f"On MD5 alone, which can be forged: {counted(by_md5, 'match', 'matches')}")
    if itself:
        lines.append(f"For {counted(itself, 'file')}, what B has may be the very same file, not a copy.")
    if counts["unknown"]:
        sides = (physical.files(state.on(place.host), place.span) for place in (a, b))
        unsure = "kind = 'file' and (doubt is not null or (size is distinct from 0 and coalesce(digest, md5) is null))"
        sources = " union ".join(f"select source from {files} where {unsure}" for files in sides)
        lines += physical.advice(state, sources, "hash").splitlines() if "sha256" not in state.dropped else ()
    absent, unknown = counts["different"] + counts["missing"], counts["unknown"]
    if absent:
        more = f", and for {unknown:,} more it is unknown" if unknown else ""
        lines.append(f"NO: B has no copy of {counted(absent, 'file')} of A{more}. Do not delete A.")
    elif unknown:
        lines.append(
            f"UNKNOWN: for {counted(unknown, 'path')} of A, the archive cannot tell. Do not delete A."
        )
    else:
        found = (
            f"all of A{' that was scanned' * bool(left_out)} is in B, as of those scans and with these auths"
        )
        lines.append(f"YES: {found}{_proviso(state, a, b)}.")
    return "\n".join(map(names.printable, filter(None, lines)))


def _proviso(state: State, a: Place, b: Place) -> str:
    """Where nothing shows that the sides are one folder, but nothing could show that they are two."""
    if not remotes.any_in(state.on(a.host, b.host)):
        return ""
    sides = " union all ".join(f"from {physical.files(state.on(p.host), p.span)}" for p in (a, b))
    [(listed, remote)] = state.fetch(f"select bool_or(is_listed), bool_or(is_remote) from ({sides})")
    blind = "an imported listing" if listed else "SFTP or sshfs" if remote else None
    return f", unless they are one folder: {blind} does not tell which disk a file is on" if blind else ""
