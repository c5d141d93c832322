"""A file's unified diff, as `diff --patch` prints it, cut to what a page can show."""

from fsarchive import names, units
from fsarchive.errors import NotReadableError, NotStoredError, UsageError
from fsarchive.query import patch
from fsarchive.ui.browse.lists import Row
from fsarchive.ui.browse.view import View

_LINES, _LETTERS = 1000, 2000


def lines(view: View) -> Row:
    """With no lines, the note says why."""
    try:
        found = _patch(view)
    except NotStoredError as error:
        return _none(f"One of the two versions is not stored: {error.reason}.")
    except NotReadableError:
        return _none("You may not read one of the two versions.")
    except UsageError as error:  # as when a version is too large
        return _none(f"Not compared: {error}.")
    if found.startswith("Binary"):
        return _none("The two versions differ, but they are binary, so there are no lines to compare.")
    every = found.printable().split("\n")[:-1]
    shown = [line[:_LETTERS] for line in every[:_LINES]]
    notes = [found.note]
    if len(every) > _LINES:
        notes.append(f"These are the first {_LINES:,} of {len(every):,} lines.")
    if shown != every[:_LINES]:
        notes.append(f"Lines are cut at {_LETTERS:,} characters.")
    if shown != every:
        notes.append("`fsarchive diff FILE --patch --from TIME --to TIME` prints it all.")
    return {"lines": shown, "note": units.lines(notes)}


def _patch(view: View) -> patch.Patch:
    """Up to the view's `version`, or with none from its `since` to its time."""
    if view.version:
        return patch.of_versions(view.everywhere, view.place, view.version, view.from_version or None)
    return patch.patch(view.everywhere, view.place, view.since)


def _none(why: str) -> Row:
    return {"lines": [], "note": names.printable(why)}
