"""What `find` matches names against, as SQL."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from fsarchive import braces, names
from fsarchive.errors import UsageError
from fsarchive.sql import literal

Given = str | bytes | Iterable[str | bytes]
MAX_PATTERN = 4096
FEW_GLOBS = 4  # so many are quickest to try one by one
_CLASS = r"\[[!^]?+(?:\[:[a-z]+:\]|[^/])(?:\[:[a-z]+:\]|[^]/])*+\]"
_TOKEN = re.compile(rf"\*+|{_CLASS}|.", re.DOTALL)
_IN_CLASS = re.compile(r"\[:[a-z]+:\]|.-.|.", re.DOTALL)
_NAMED_CLASSES = [
    "alnum",
    "alpha",
    "blank",
    "cntrl",
    "digit",
    "graph",
    "lower",
    "print",
    "punct",
    "space",
    "upper",
    "xdigit",
]


@dataclass(frozen=True)
class Patterns:
    """An entry matches if one of the texts does. One with a slash is matched against the whole path, and
    against the path from `folder`, in which all the entries lie.
    """

    texts: tuple[str, ...] = ("*",)
    folder: str = "/"
    ignore_case: bool = False
    contains: bool = False
    regex: bool = False

    def __post_init__(self) -> None:
        if any(not text or "\0" in text or len(text) > MAX_PATTERN for text in self.texts):
            raise UsageError(
                f"a pattern must have 1 to {MAX_PATTERN} characters, and no NUL; '*' matches every name"
            )
        braces.check_size(self.texts)

    @cached_property
    def globs(self) -> list[str]:
        """With the braces written out. They also match as text, as names may have them."""
        if self.regex:
            return []
        globs = list[str]()
        for text in self.texts:
            globs += braces.expanded(text, _CLASS)
            braces.check_size(globs)
        return [f"*{glob}*" if self.contains else glob for glob in dict.fromkeys([*globs, *self.texts])]

    def condition(self) -> str:
        if not self.regex:
            return self.matches(self.globs)
        flags = literal("si" if self.ignore_case or self.contains else "s")
        return _any(
            f"regexp_matches(nfc_normalize({subject}), nfc_normalize({literal(text)}), {flags})"
            for text in self.texts
            for subject in (("path", self._relative) if "/" in text.replace("[^/]", "") else ("name",))
        )

    def matches(self, globs: Sequence[str]) -> str:
        """The condition for some of the `globs`."""
        if "*" in globs:
            return "true"
        by_subject = defaultdict[str, list[str]](list)
        for glob in globs:
            if "/" not in glob:
                by_subject["name"].append(glob)
                continue
            if glob[0] in "/*?[":
                by_subject["path"].append(glob)
            if glob[0] not in "/*":
                by_subject[self._relative].append(glob.removeprefix("./"))
        form = "folded" if self.ignore_case or self.contains else "nfc_normalize"
        return _any(_matches(form, subject, its) for subject, its in by_subject.items())

    @property
    def _relative(self) -> str:
        return f"substr(path, {len(self.folder.rstrip('/')) + 2})"


def texts_of(given: Given) -> tuple[str, ...]:
    """One pattern or several, as a user gave them."""
    several = [given] if isinstance(given, str | bytes | os.PathLike) else given
    return tuple(map(names.typed, several))


def name_glob(glob: str) -> str | None:
    """A pattern of just `*` and `?` that every hit's name matches, if there is one that says anything."""
    glob = re.sub(_CLASS, "*", glob)
    if "/" in glob:  # wildcards match slashes too, so only a literal ending is surely in the name
        *before, ending = re.split(r"([*?/])", glob)
        glob = ending if before[-1] == "/" else f"*{ending}"
    return glob if glob.strip("*?") else None


def _any(conditions: Iterable[str]) -> str:
    return f"({' or '.join(conditions) or 'false'})"


def _matches(form: str, subject: str, globs: list[str]) -> str:
    """LIKE is quickest for a few globs, but backtracks on many wildcards; RE2 never does."""
    if len(globs) <= FEW_GLOBS and all(
        not set(glob) & set("?%_[") and glob.count("*") <= 2 for glob in globs
    ):
        return _any(f"{form}({subject}) like {form}({literal(glob.replace('*', '%'))})" for glob in globs)
    lowered = (glob.lower() if form == "folded" and glob.isascii() else glob for glob in globs)
    expression = "|".join(map(_searched, lowered))
    flags = literal("si" if form == "folded" and any("[" in glob for glob in globs) else "s")
    return f"regexp_matches({form}({subject}), {form}({literal(expression)}), {flags})"


def _searched(glob: str) -> str:
    """A star at either end is left out: RE2 is very slow on many choices that begin or end with `.*`."""
    start, end = "" if glob.startswith("*") else "^", "" if glob.endswith("*") else "$"
    return start + "".join(map(_expression, _TOKEN.findall(glob.strip("*")))) + end


def _expression(token: str) -> str:
    """Brackets match one character of their class, or themselves: names such as `report[1].txt` are common."""
    if token[0] == "*" or len(token) == 1:
        return {"*": ".*", "?": "."}.get(token[0]) or _escaped(token)
    is_negated = token[1] in "!^"
    members = "".join(map(_member, _IN_CLASS.findall(token[1 + is_negated : -1])))
    as_text = "".join(map(_expression, token))
    return f"(?:[{'^' if is_negated else ''}{members}]|{as_text})" if members else as_text


def _member(text: str) -> str:
    if len(text) > 3:
        return text if text[2:-2] in _NAMED_CLASSES else ""
    return "-".join(map(_escaped, text[::2])) if text[0] <= text[-1] else ""


def _escaped(character: str) -> str:
    return "\\" + character if character in "\\.+-*?()[]{}^$|" else character
