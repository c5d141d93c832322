"""Each host's paths and settings, kept in the archive for a bare `fsarchive ingest`."""

import os
from dataclasses import replace
from typing import Any, NamedTuple

from fsarchive import braces, names, times
from fsarchive.errors import NotFoundError, UsageError
from fsarchive.history.labelling import place_of
from fsarchive.options import fields_of, parsed
from fsarchive.posix import identity
from fsarchive.repository.catalog import Catalog
from fsarchive.repository.settings import Settings
from fsarchive.repository.snapshot import Snapshot
from fsarchive.repository.store import Store
from fsarchive.scan.options import Options, with_implied
from fsarchive.schema import LEVELS
from fsarchive.sources import addresses
from fsarchive.writing.writer import writing

# Of a run's own options, those that suit every run.
_RUN = [each for each in fields_of(Options) if each.word_type is not bool]
_OPTIONS = {each.name.replace("_", "-"): each for each in (*fields_of(Settings), *_RUN)}
SEVERAL_VALUES = ("path", "exclude", "derive")
KEYS = ("path", *_OPTIONS)
_SWITCH = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0"), False)


def _value(key: str, word: str) -> Any:
    kind = _OPTIONS[key].word_type
    if kind is bool and word.lower() not in _SWITCH:
        raise UsageError(f"'{word}' is neither true nor false")
    if kind is int and not word.isdecimal():
        raise UsageError(f"'{word}' is not a whole number")
    return _SWITCH[word.lower()] if kind is bool else kind(word)


def values(snapshot: Snapshot, host: str, key: str) -> list[str]:
    """Only the values that were set in this archive.

    Configuration from a merged archive never makes this machine scan anything.
    """
    rows = (row for catalog in snapshot.catalogs() for row in catalog.configured(host))
    return [row["value"] for row in rows if row["key"] == key and row["origin"] == snapshot.manifest.archive]


def applied(snapshot: Snapshot, host: str, settings: Settings, *, is_new: bool) -> Settings:
    """A new source starts from the host's settings.

    An existing one takes only the host's excludes, and its content level if that is higher.
    """
    given = with_implied(parsed(fields_of(Settings), _configured(snapshot, host)))
    if not is_new:
        given = {"content": max(settings.content, given.get("content", "none"), key=LEVELS.index)}
    return replace(settings, **given, host_exclude=braces.in_excludes(values(snapshot, host, "exclude")))


def with_defaults(snapshot: Snapshot, host: str, options: Options) -> Options:
    configured = parsed(_RUN, _configured(snapshot, host))
    return replace(
        options, **{name: value for name, value in configured.items() if getattr(options, name) is None}
    )


def _configured(snapshot: Snapshot, host: str) -> dict[str, Any]:
    return {
        each.name: _value(key, word)
        for key, each in _OPTIONS.items()
        if key not in SEVERAL_VALUES
        for word in values(snapshot, host, key)
    }


class Edit(NamedTuple):
    host: str
    key: str
    value: str | None
    removes: bool


def edit_of(
    action: str, key: str | bytes | os.PathLike[str] | None, value: object, host: str | None
) -> Edit | None:
    """None for `list`. A lone argument is a folder, except that `remove KEY` removes all of a key's values.

    It needs no archive, so a mistyped first command can be refused before one is made.
    """
    if action not in ("add", "remove", "list") or (key is None) != (action == "list"):
        raise UsageError("config takes `add FOLDER`, `add KEY VALUE`, the same with `remove`, or `list`")
    if key is None:
        return None
    name, text = names.typed(key), None if value is None else names.typed(str(value))
    if text is None and name.replace("_", "-") not in KEYS:
        named, text = (None, name) if addresses.parse(name) else names.split_place(name)
        name, host = "path", named or host
    if action == "remove":
        return Edit(host or identity.host_name(), name, text, removes=True)
    if text is None:
        raise UsageError(f"give a value for {name}; a folder of that name is written ./{name}")
    name, text = _normalised(name, text)
    _check({name: text})
    return Edit(host or identity.host_name(), name, text, removes=False)


def apply(store: Store, edit: Edit) -> None:
    if edit.removes:
        _remove(store, edit.host, edit.key, edit.value)
    else:
        _add(store, edit.host, edit.key, edit.value or "")


def _add(store: Store, host: str, key: str, value: str) -> None:
    """For a key that takes one value, this replaces it."""

    def change(head: Snapshot) -> list[Catalog]:
        home = _home(head, host, key, value)
        old = [row["value"] for row in home.configured(host) if row["key"] == key]
        catalog = _marked(
            head, home, host, key, dict.fromkeys([] if key in SEVERAL_VALUES else old, True) | {value: False}
        )
        _check({row["key"]: row["value"] for row in catalog.configured(host)})
        return [catalog]

    with writing(store) as writer:
        writer.commit(change)


def _remove(store: Store, host: str, key: str, value: str | None) -> None:
    """Remove a value, or with none all the values of the key."""
    key, wanted = _normalised(key, value or "")

    def change(head: Snapshot) -> list[Catalog]:
        home = _home(head, host, key, wanted) if value else head.catalog()
        rows = home.configured(host)
        found = [
            row["value"] for row in rows if row["key"] == key and (value is None or row["value"] == wanted)
        ]
        if not found:
            raise NotFoundError(
                f"{host} has no {key} {wanted if value else 'setting'}; see `fsarchive config list`"
            )
        return [_marked(head, home, host, key, dict.fromkeys(found, True))]

    with writing(store) as writer:
        writer.commit(change)


def _normalised(key: str, value: str) -> tuple[str, str]:
    key = key.replace("_", "-")
    if key not in KEYS:
        raise UsageError(
            f"'{addresses.public(key)}' is not a configuration key; choose from {', '.join(KEYS)}"
        )
    if key == "path" and (address := addresses.parse(value)):
        if "password" in (address.holder or address).login:
            raise UsageError("the URL holds a password, which is never kept in an archive")
        is_local_zip = address.scheme == "zip" and not address.holder
        return key, address.url if is_local_zip else value
    # Links are resolved at each scan, on the host that scans.
    return key, names.typed(
        os.path.abspath(os.path.expanduser(value)) if key in ("path", "temp-dir") else value
    )


def _home(head: Snapshot, host: str, key: str, value: str) -> Catalog:
    """A path is kept under the label of its source, so that the configuration shows nothing hidden."""
    owner = head.owner_of(*place_of({"host": host, "value": value})) if key == "path" else None
    return owner[0] if owner else head.catalog()


def _marked(head: Snapshot, catalog: Catalog, host: str, key: str, removed: dict[str, bool]) -> Catalog:
    """A removed value stays as a dated marker, so that a merge can tell which side is newer."""
    others = (
        row
        for row in catalog.conf
        if not (row["host"] == host and row["key"] == key and row["value"] in removed)
    )
    stamp = {"host": host, "key": key, "changed_at": times.now(), "origin": head.manifest.archive}
    return replace(
        catalog, conf=(*others, *(stamp | {"value": v, "removed": gone} for v, gone in removed.items()))
    )


def _check(words: dict[str, str]) -> None:
    given = {each.name: _value(key, words[key]) for key, each in _OPTIONS.items() if key in words}
    with_implied(parsed(fields_of(Settings), given))
    Options(**parsed(_RUN, given | {"temp_dir": None}))  # that folder may be on another host
