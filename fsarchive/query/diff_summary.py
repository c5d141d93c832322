"""A diff summed up by folder, or by any of the keys of the reports."""

from functools import partial

from fsarchive import names, sql
from fsarchive.output import charts
from fsarchive.query.keys import Key
from fsarchive.query.places import Place
from fsarchive.views.state import State
from fsarchive.views.tags import Tags


def summary(
    state: State,
    changes: str,
    keys: list[Key],
    place: Place,
    depth: int,
    tags: Tags,
    period: tuple[int, int | None],
) -> tuple[str, charts.Chart]:
    top, (start, end) = names.depth(place.path), period
    tag_keys = [key.tag for key in keys if key.tag]
    # If a folder's tags moved with it, its old path no longer has them.
    changes = tags.joined(f"({changes})", tag_keys, start, "coalesce(old_path, path)", prefix="tag_then")
    changes = tags.joined(changes, tag_keys, end, "path")

    def value(key: Key, side: str) -> str:
        path = f"{side}path"
        if key.tag:
            number = tag_keys.index(key.tag)
            has_left = "change = 'moved'" if side else "bytes is null"
            return f"if({has_left}, tag_then{number}, tag{number})"
        if key.name == "folder":
            return f"folder_at({path}, least({top + depth}, greatest(depth_of({path}) - 1, {top})))"
        if key.term and key.name in ("ext", "type"):
            name = f"name_of({path})"
            return key.term.over({"ext": f"ext_of({name}, kind)", "is_library": f"contains({name}, '.so.')"})
        return "host" if key.name == "host" else side + key.name

    def labelled(key: Key, side: str) -> str:
        return key.term.label(value(key, side)) if key.term else value(key, side)

    if Key("folder") in keys and all(key.name != "host" for key in keys):
        keys = [Key("host"), *keys]
    keys = [key._replace(name="group_name") if key.name == "group" and not key.tag else key for key in keys]
    query = sql.render(
        "query/diff_summary",
        changes=changes,
        **{
            f"{side}keys": ", ".join(f"{labelled(key, side)} as key{n}" for n, key in enumerate(keys))
            for side in ("", "old_")
        },
        shown=", ".join(key.shown(f"key{number}") for number, key in enumerate(keys)),
        order=", ".join(str(number + 1) for number in range(len(keys))),
    )
    labels = [key.name for key in keys if key != Key("host")]
    return query, partial(charts.changes, labels, charts.total_of(state, query))
