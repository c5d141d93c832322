"""`find --exclude`. It protects files from a purge, so in doubt a pattern excludes more."""

import os
import re
from collections.abc import Iterator, Sequence

from fsarchive import braces, names
from fsarchive.query.places import Place, accent_forms, concerned, recorded_as
from fsarchive.sources import addresses
from fsarchive.sources.excludes import Excludes
from fsarchive.views.state import State

# A `!`, the names before the first with a wildcard, and the rest.
_PARTS = re.compile(r"(!?)((?:(?:[^*?[\\]|\\.)*(?:/|$))?)(.*)", re.DOTALL)


def condition(state: State, place: Place, typed: Sequence[str]) -> str:
    """As in .gitignore, and with braces. A pattern may start at the place, a source's root, the working folder or /."""
    tidied = (re.sub(r"/(\.?/)+", "/", _without_host(state, each)) for each in braces.in_excludes(typed))
    given = [form for pattern in tidied for form in _forms(pattern)]
    patterns = [re.sub(r"^(!?)\./", r"\1/", pattern) for pattern in given]
    roots = [source.root for source in concerned(state, place).sources]
    tops = {*roots, *(max(root, place.path, key=len) for root in roots)}
    # A root's own name counts, and those between it and a place that was given.
    inner = (root for root in roots if root != place.path and names.within(root, place.path))
    tops |= {names.split(root)[0] if place.path == "/" else place.path for root in inner}
    rules = [Excludes(patterns, top) for top in tops]
    if anchored := list(filter(_is_anchored, patterns)):
        rules += (Excludes(anchored, top) for top in {"/", place.path, names.typed(os.getcwd())} - tops)
    if resolved := [full for pattern in given for full in _resolved(state, place, pattern)]:
        rules.append(Excludes(resolved, "/"))
    tests = " or ".join(excludes.condition("step") for excludes in rules) or "false"
    steps = "list_append([prefix_of(above) for above in ancestors_of(path)], if(kind = 'dir', prefix_of(path), path))"
    return f"list_bool_or([step <> '/' and ({tests}) for step in {steps}])"


def _is_anchored(pattern: str) -> bool:
    return "/" in pattern.rstrip("/") or pattern.startswith("!")


def _without_host(state: State, pattern: str) -> str:
    host, path = addresses.split_place(pattern.removeprefix("!"))
    is_known = host in state.hosts or any(host and source.url == host for source in state.sources)
    if not is_known:
        return pattern
    return f"!{path}" if pattern.startswith("!") else path


def _forms(pattern: str) -> list[str]:
    """With either kind of accent, and with brackets both as a class and as text."""
    pattern = re.sub("^#", r"\\#", pattern)  # which would be a comment
    spelt = [pattern, *accent_forms(pattern)]
    return list(dict.fromkeys([*spelt, *(re.sub(r"(?<!\\)[][]", r"\\\g<0>", each) for each in spelt)]))


def _resolved(state: State, place: Place, pattern: str) -> Iterator[str]:
    """From /, with its start read as a place: through links, `..`, `~` and other mount points."""
    [(negation, start, rest), *_] = _PARTS.findall(pattern)
    start = re.sub(r"\\(.)", r"\1", start)
    is_here_or_home = start.rstrip("/") in (".", "..", "~") and not rest
    paths = (
        [start] if is_here_or_home or start.startswith(("/", "~")) else [start, names.join(place.path, start)]
    )
    if "/" not in pattern.rstrip("/") and not is_here_or_home:
        # A single name is matched at any depth already, but not where a link of that name leads.
        if negation:
            yield pattern
        paths = [path for path in paths if os.path.islink(names.decode(path.rstrip("/")))]
    slash = "/" if start.endswith("/") else ""
    for path in (known for each in paths if start for known in recorded_as(state, each)):
        escaped = re.sub(r"[][*?\\ ]", r"\\\g<0>", path.rstrip("/"))
        yield negation + (escaped + slash + rest if escaped or rest else "/*")
