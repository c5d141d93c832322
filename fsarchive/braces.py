"""`*.{csv,h5}` as the patterns `*.csv` and `*.h5`."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice, product

from fsarchive.errors import UsageError

MAX_PATTERNS, MAX_TOTAL = 1000, 50_000
_OPAQUE_IN_EXCLUDES = r"\\.|\[[^]/]+\]"  # an escaped character, or a class


def in_excludes(patterns: Iterable[str]) -> tuple[str, ...]:
    """Each pattern as it is, since names may have braces, and then written out."""
    both = (each for text in patterns for each in (text, *expanded(text, _OPAQUE_IN_EXCLUDES)))
    return tuple(dict.fromkeys(filter(None, both)))


def expanded(text: str, opaque: str) -> list[str]:
    """Braces may nest. Those without a comma or a partner are text, as is what the expression `opaque` matches."""
    tokens = re.findall(rf"(?s){opaque}|\w+|.", text)
    active = _active(tokens)
    outer = list[
        tuple[list[str], list[str]]
    ]()  # for each open brace: what precedes it, and its choices so far
    current = [""]
    for position, token in enumerate(tokens):
        if position not in active:
            current = [start + token for start in current]
        elif token == "{":
            outer.append((current, []))
            current = [""]
        elif token == ",":
            outer[-1][1].extend(current)
            check_size(outer[-1][1])
            current = [""]
        else:
            starts, choices = outer.pop()
            current = list(islice(map("".join, product(starts, choices + current)), MAX_PATTERNS + 1))
        check_size(current)
    return current


def check_size(patterns: Sequence[str]) -> None:
    if len(patterns) > MAX_PATTERNS or sum(map(len, patterns)) > MAX_TOTAL:
        raise UsageError(
            f"with their braces written out, there may be at most {MAX_PATTERNS:,} patterns, "
            f"of {MAX_TOTAL:,} characters in all; [{{] is a plain brace"
        )


def _active(tokens: list[str]) -> set[int]:
    """The positions of the braces that hold a choice, and of their commas."""
    active, opened = set[int](), list[list[int]]()
    for position, token in enumerate(tokens):
        if token == "{":
            opened.append([position])
        elif token == "," and opened:
            opened[-1].append(position)
        elif token == "}" and opened and len(marks := opened.pop()) > 1:
            active.update(marks, [position])
    return active
