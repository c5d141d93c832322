"""What `find` matches names against, as SQL."""

import re
from dataclasses import dataclass

from fsarchive.errors import UsageError
from fsarchive.sql import literal

MAX_PATTERN = 4096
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
class Pattern:
    text: str
    ignore_case: bool = False
    contains: bool = False
    regex: bool = False

    def __post_init__(self) -> None:
        if not self.text or "\0" in self.text or len(self.text) > MAX_PATTERN:
            raise UsageError(
                f"a pattern must have 1 to {MAX_PATTERN} characters, and no NUL; '*' matches every name"
            )

    @property
    def glob(self) -> str:
        return f"*{self.text}*" if self.contains else self.text

    def condition(self) -> str:
        subject = "path" if "/" in self.text.replace("[^/]", "" if self.regex else "/") else "name"
        if self.regex:
            flags = literal("si" if self.ignore_case or self.contains else "s")
            return f"regexp_matches(nfc_normalize({subject}), nfc_normalize({literal(self.text)}), {flags})"
        if self.glob == "*":
            return "true"
        form = "folded" if self.ignore_case or self.contains else "nfc_normalize"
        # LIKE is quickest, but backtracks on many wildcards; RE2 never does.
        if not set(self.glob) & set("?%_[") and self.glob.count("*") <= 2:
            return f"{form}({subject}) like {form}({literal(self.glob.replace('*', '%'))})"
        tokens = _TOKEN.findall(self.glob.lower() if form == "folded" and self.glob.isascii() else self.glob)
        flags = literal("si" if form == "folded" and "[" in self.glob else "s")
        return f"regexp_full_match({form}({subject}), {form}({literal(''.join(map(_expression, tokens)))}), {flags})"

    def name_glob(self) -> str | None:
        """A pattern of just `*` and `?` that every hit's name matches, if there is one that says anything."""
        glob = re.sub(_CLASS, "*", self.glob)
        if "/" in glob:  # wildcards match slashes too, so only a literal ending is surely in the name
            *before, ending = re.split(r"([*?/])", glob)
            glob = ending if before[-1] == "/" else f"*{ending}"
        return glob if not self.regex and glob.strip("*?") else None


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
