"""Where passphrases come from. No message here repeats one, nor the name of its file, which may be one by mistake."""

import getpass
import os
import sys
import unicodedata
from collections.abc import Iterator

from fsarchive import names, progress
from fsarchive.errors import PassphraseError, UsageError, system_errors
from fsarchive.storage.location import Location

VARIABLE, NEW_VARIABLE = "FSARCHIVE_PASSPHRASE", "FSARCHIVE_NEW_PASSPHRASE"
_MOST_LINES, _LONGEST_FILE, _PROMPTS = 32, 64 << 10, 3


def is_set(variable: str = VARIABLE) -> bool:
    return bool(os.environ.get(variable) or os.environ.get(f"{variable}_FILE"))


def from_text(text: str) -> list[bytes]:
    """One a line. Spaces around it do not count, nor which kind of space or of accent a keyboard gives (RFC 8265)."""
    if not isinstance(text, str):
        raise UsageError(f"a passphrase is text, not {type(text).__name__}")
    spaced = "".join(" " if unicodedata.category(each) == "Zs" else each for each in text)
    lines = (unicodedata.normalize("NFC", line.strip()) for line in spaced.splitlines())
    found = list(dict.fromkeys(line.encode(errors="surrogateescape") for line in lines if line))
    if len(found) > _MOST_LINES:
        raise UsageError(f"more than {_MOST_LINES} passphrases were given, and each takes a while to try")
    return found


def from_environment(variable: str = VARIABLE) -> list[bytes]:
    return from_text(os.environ.get(variable, "") + "\n" + _from_file(f"{variable}_FILE"))


def prompted(location: Location) -> Iterator[bytes]:
    for attempt in range(_PROMPTS):
        if not (typed := _asked(f"{'Wrong. ' if attempt else ''}Passphrase for {location}: ")):
            return
        yield typed[0]


def new(given: str | None, *variables: str) -> bytes:
    """The one that is given, or else that of the first variable that is set, or else one that is typed twice."""
    if given is not None:
        return _only(from_text(given), "the given text")
    for variable in filter(is_set, variables):
        return _only(from_environment(variable), f"{variable} or its file")
    if not (typed := _asked("New passphrase: ")):
        raise PassphraseError(
            f"a new passphrase is needed; set {variables[-1]} or {variables[-1]}_FILE, or type it in a terminal"
        )
    if _asked("The same again: ") != typed:
        raise PassphraseError("the two passphrases differ, so nothing was done")
    return typed[0]


def _only(found: list[bytes], origin: str) -> bytes:
    if not found:
        raise PassphraseError(f"{origin} is empty, and a passphrase cannot be")
    if len(found) > 1:
        raise PassphraseError(
            f"{origin} has {len(found)} passphrases, and a new key takes one; name just that one, "
            f"as with {NEW_VARIABLE}"
        )
    return found[0]


def _from_file(variable: str) -> str:
    if not (path := os.environ.get(variable)):
        return ""
    with system_errors(f"read the file that {variable} names"), open(os.path.expanduser(path), "rb") as file:
        data = file.read(_LONGEST_FILE + 1)
    text = data.decode("utf-8-sig", errors="replace")
    if len(data) > _LONGEST_FILE or "\0" in text or "\ufffd" in text:
        raise PassphraseError(
            f"the file that {variable} names is not a few lines of UTF-8 text; save it as that"
        )
    if not text.strip():
        raise PassphraseError(f"the file that {variable} names is empty")
    return text


def _asked(question: str) -> list[bytes]:
    """Nothing if nobody is there to answer."""
    has_terminal = any(stream and stream.isatty() for stream in (sys.stdin, sys.stderr))
    if not has_terminal and not progress.is_in_notebook():
        return []
    try:
        return from_text(getpass.getpass(names.printable(question)))
    except (EOFError, NotImplementedError):  # the second is for a notebook that runs unattended
        return []
