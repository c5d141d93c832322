"""The entries that --tag, --owner and --group select."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from fsarchive import names, sql
from fsarchive.errors import UsageError
from fsarchive.tables import spans
from fsarchive.views.tags import Tags, value_sql

Whose = str | int | Iterable[str | int] | None  # names or numbers, of which any will do
Tagged = str | Iterable[str] | Mapping[str, str | None] | None  # KEY=VALUE; with no value, what lacks the tag
_FEW_FOLDERS = 24  # each is tested on every row that is read


class Selected(NamedTuple):
    condition: str  # for a row with a `host`, a `parent`, a `name` and the `columns`
    columns: tuple[str, ...]
    borders: Mapping[str, Collection[str]]  # by host, the paths at which it may change


class Selection(NamedTuple):
    """Any of the values for one key will do, and all keys must hold."""

    tags: Mapping[str, set[str | None]]
    owner: Whose = None
    group: Whose = None

    @staticmethod
    def of(tag: Tagged = None, owner: Whose = None, group: Whose = None) -> "Selection":
        wanted = defaultdict[str, set[str | None]](set)
        for key, value in pairs(tag):
            wanted[key.lower()].add(value)
        return Selection(dict(wanted), owner, group)

    def __bool__(self) -> bool:
        return bool(self.tags) or (self.owner, self.group) != (None, None)

    def __str__(self) -> str:
        chosen = {**self.tags, "owner": self.owner, "group": self.group}
        return ", ".join(
            f"{key} {' or '.join(sorted(str('(none)' if one is None else one) for one in _listed(values)))}"
            for key, values in chosen.items()
            if values is not None
        )

    def people(self) -> dict[tuple[str, str], str]:
        """For each pair of columns that it looks at, the condition."""
        return {
            columns: f"list_has_any({sql.texts([names.typed(str(one)) for one in _listed(whose)])}, [{columns[0]}, {columns[1]}::varchar])"
            for columns, whose in ((("owner", "uid"), self.owner), (("group_name", "gid"), self.group))
            if whose is not None
        }

    def resolved(self, tags: Tags, at: int | None) -> Selected:
        conditions, borders = list(self.people().values()), defaultdict[str, set[str]](set)
        for key, wanted in self.tags.items():
            matches = {
                host: {path: value in wanted for path, value in its.items()}
                for host, its in tags.values(key, at).items()
            }
            tops = names.topmost(
                path for its in matches.values() for path, is_match in its.items() if is_match
            )
            if None not in wanted and len(tops) <= _FEW_FOLDERS:  # so that other row groups are not read
                conditions.append(f"({' or '.join(spans.subtree(top).condition for top in tops) or 'false'})")
            conditions.append(value_sql(matches, default=None in wanted))
            for host, its in matches.items():
                borders[host] |= its.keys()
        return Selected(" and ".join(conditions) or "true", sum(self.people(), ()), borders)


def pairs(given: Tagged) -> list[tuple[str, str | None]]:
    if isinstance(given, Mapping):
        found = [(str(key), "" if value is None else str(value)) for key, value in given.items()]
    else:
        texts = [given] if isinstance(given, str) else list(given or ())
        for text in (text for text in texts if "=" not in text):
            raise UsageError(f"write a tag as KEY=VALUE, such as project=barley, not '{text}'")
        found = [(key, value) for key, _, value in (text.partition("=") for text in texts)]
    return [(_plain(key), _plain(value) or None) for key, value in found]


def _plain(text: str) -> str:
    return unicodedata.normalize("NFC", names.typed(text).strip())


def _listed(whose: Whose | set[str | None]) -> list[object]:
    return [whose] if isinstance(whose, str | int) else list(whose or ())
