"""What all widgets share: the view as traits, and the answering of the front end's requests."""

from __future__ import annotations

import io
import os
import posixpath
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from typing import Any, ClassVar

import anywidget
import traitlets

from fsarchive import names, times, units
from fsarchive.errors import ArchiveError, BusyError, UsageError
from fsarchive.options import hint
from fsarchive.output.result import Result
from fsarchive.query.places import Place
from fsarchive.ui.browse import filters as browse_filters
from fsarchive.ui.browse import view as browse_view
from fsarchive.ui.browse.requests import Requests
from fsarchive.ui.widgets import assets, stand_in, watching

Tagger = Callable[..., object]  # `Archive.tag`

_ASKED = ("at", "since", "search", "sort", "measure", "colour", "tag_key", "older_than")
_OPTIONS = ("path", "selection", "checked", "inside", "filters", "pane", "panel", "height", "layout", *_ASKED)
_BLOCK, _LARGEST_DOWNLOAD = 4 << 20, 1 << 30  # the web browser holds a whole download before it saves it
# Off the kernel's own thread, so that a slow treemap holds up neither the tree nor the next cell.
_WORKERS = ThreadPoolExecutor(4, thread_name_prefix="fsarchive-widget")


def _optional() -> Any:
    """A trait whose None is the front end's ''."""
    return traitlets.Any(None).tag(
        sync=True, to_json=lambda value, _: value or "", from_json=lambda value, _: value or None
    )


def _address(place: Place, path: str) -> str:
    """A path on the place's host, as the front end writes it: a container has no slash at its end."""
    return str(Place(place.host, path))


class _Places(traitlets.List[Any]):
    """A list made from any sequence, such as a column of pandas, Arrow or Polars; or from one place."""

    def set(self, obj: Any, value: Any) -> None:
        if hasattr(value, "columns"):
            raise UsageError(f'{self.name} takes one column of a table, such as table["path"]')
        if isinstance(value, str | bytes) or not isinstance(value, Iterable):
            value = [value]
        places = value.to_pylist() if hasattr(value, "to_pylist") else list(value)
        for place in places:
            if not isinstance(place, str | bytes | os.PathLike):
                raise UsageError(f"{self.name} is a sequence of places, and {place!r} is not one")
        super().set(obj, places)


class ArchiveWidget(stand_in.WithStandIn, anywidget.AnyWidget):
    """Every trait can be observed, linked and set. Listings travel as messages, and are not in its state."""

    _esm = assets.script("widget.js")
    _css = assets.styles()
    _face = traitlets.Dict().tag(sync=True)
    _id = traitlets.Unicode().tag(sync=True)  # anywidget keeps the model's id from the front end

    PANES: ClassVar[tuple[str, ...]] = ()  # the lists on offer
    PANELS: ClassVar[tuple[str, ...]] = ()  # what stands beside them
    HEIGHT: ClassVar[int] = 400

    path = _optional()
    selection = _optional()
    at = _optional()
    since = _optional()
    search = traitlets.Unicode("").tag(sync=True)
    inside = traitlets.Bool(False).tag(
        sync=True, to_json=lambda value, _: "yes" if value else "", from_json=lambda text, _: bool(text)
    )
    pane = traitlets.Unicode("tree").tag(sync=True)
    sort = traitlets.Unicode("").tag(sync=True)
    measure = traitlets.Unicode("size").tag(sync=True)
    colour = traitlets.Unicode("type").tag(sync=True)
    tag_key = traitlets.Unicode("").tag(sync=True)
    older_than = traitlets.Unicode("1y").tag(sync=True)
    panel = traitlets.Unicode("details").tag(sync=True)
    checked: Any = _Places().tag(sync=True)
    filters: Any = traitlets.Dict().tag(
        sync=True,
        to_json=lambda value, _: browse_filters.as_text(value),
        from_json=lambda text, _: browse_filters.parse(text),
    )

    def __init__(self, requests: Requests, tag: Tagger | None, place: Any = None, /, **options: Any) -> None:
        """Without `tag`, the widget changes nothing."""
        for name in options:
            if name not in _OPTIONS:
                raise UsageError(f"a widget has no option '{name}'; {hint(name, _OPTIONS)}")
        if place is not None and options.get("path") is not None:
            raise UsageError("the place and `path` both name the folder to show; give one")
        path = options.pop("path", None)
        place = path if place is None else place
        self._requests, self._store, self._tag = requests, requests.store, tag
        self._downloading: dict[object, tuple[str, io.BufferedReader]] = {}
        start = requests.answer("start", {})
        if place is None:
            place = start["host"] and str(Place(start["host"], start["path"]))
        elif (found := requests.locate(place)).kind != "dir":
            options.setdefault("selection", place)
            place = _address(found, names.split(found.path)[0])
        height = options.pop("height", self.HEIGHT)
        options.setdefault("pane", "search" if options.get("search") else (*self.PANES, "tree")[0])
        face = {"panes": self.PANES, "panels": self.PANELS, "start": start, "mayTag": bool(tag)}
        super().__init__(_face=face, path=place, **options)
        self.layout.height = self.layout.height or (f"{height}px" if isinstance(height, int) else height)
        self._id = self.model_id
        self.add_class(f"fsa-{self.model_id}")
        self._show_selection()
        self.observe(self._show_selection, "selection")
        self.observe(self._drop_selection, "path")
        self.observe(self._show_hits, "search")
        self.on_msg(self._receive)
        stand_in.watch_containers()

    @property
    def result(self) -> Result:
        """The list on show, whole and in its order; for a treemap, the folder's entries."""
        return self._requests.result(self._listed, self._asked)

    @property
    def tags(self) -> Result:
        """The tags in the folder in view, and those that it inherits."""
        return self._requests.tags(self._asked)

    @property
    def _listed(self) -> str:
        return self._listed_for(self.pane, self._asked)

    def _listed_for(self, pane: str, asked: dict[str, Any]) -> str:
        needs = {"search": asked["search"], "deleted": asked["search"], "changes": asked["since"]}
        offered = [each for each in self.PANES if needs.get(each, True)] or [*self.PANES, "tree"]
        return pane if pane in offered else offered[0]

    @property
    def _asked(self) -> dict[str, object]:
        asked = {key: getattr(self, key) for key in _ASKED}
        texts = {"filters": browse_filters.as_text(self.filters), "inside": "yes" if self.inside else ""}
        return {"place": self.path, **texts, **asked}

    @traitlets.validate("path", "selection")
    def _as_place(self, proposal: Any) -> str | None:
        if proposal.value is None:
            return None
        place = self._requests.locate(proposal.value)
        if proposal.trait.name == "path" and not self._requests.opens(place):
            return _address(place, names.split(place.path)[0])
        return _address(place, place.path)

    @traitlets.validate("checked")
    def _as_places(self, proposal: Any) -> list[str]:
        return list(dict.fromkeys(map(str, self._requests.locate_all(proposal.value))))

    @traitlets.validate("filters")
    def _as_filters(self, proposal: Any) -> browse_filters.Filters:
        return browse_filters.checked(proposal.value)

    @traitlets.validate("older_than")
    def _as_age(self, proposal: Any) -> str:
        times.parse_time(proposal.value, end_of_day=False)
        return str(proposal.value)

    @traitlets.validate("panel")
    def _as_panel(self, proposal: Any) -> str:
        if proposal.value not in ("details", "insights"):
            raise UsageError(f"panel is details or insights, not '{proposal.value}'")
        return str(proposal.value)

    @traitlets.validate("at", "since")
    def _as_moment(self, proposal: Any) -> str | None:
        return None if proposal.value is None else self._requests.moment(proposal.value, self.path)

    @traitlets.validate(*browse_view.CHOICES)
    def _as_choice(self, proposal: Any) -> str:
        return browse_view.choose(proposal.trait.name, proposal.value)

    @traitlets.validate("search", "tag_key")
    def _as_stored_text(self, proposal: Any) -> str:
        return names.typed(proposal.value)

    @traitlets.validate("pane")
    def _as_pane(self, proposal: Any) -> str:
        if proposal.value not in ("tree", "search", *self.PANES):
            raise UsageError(f"pane is one of {', '.join(self.PANES or ['tree'])}, not '{proposal.value}'")
        return str(proposal.value)

    def _show_selection(self, _: object = None) -> None:
        """A tree goes up as far as it takes to hold the selection."""
        if self.selection and self.path and self._listed == "tree" and "tree" in self.PANES:
            here, there = map(browse_view.place_at, (self.path, self.selection))
            common = here._replace(path=posixpath.commonpath([here.path, there.path]))
            self.path = str(common) if here.host == there.host else None

    def _drop_selection(self, _: object) -> None:
        if self.selection and self.path:
            here, there = map(browse_view.place_at, (self.path, self.selection))
            if here.host != there.host or not names.within(there.path, here.path):
                self.selection = None

    def _show_hits(self, _: object) -> None:
        self.pane = "search" if self.search else "tree"

    def _receive(self, _: object, content: dict[str, Any], buffers: object) -> None:
        watching.watch(self._store, self._announce, look_now=content.get("request") == "start")
        _WORKERS.submit(self._reply, content)

    def _announce(self) -> None:
        """The front end loads again if the stamp is new to it."""
        if self.comm:
            self.send({"stamp": self._requests.stamp()})
            with suppress(ArchiveError):  # the other widgets must still be told
                self._drop_forgotten()

    def _drop_forgotten(self) -> None:
        """No row is left to uncheck, and a notebook may save these traits."""
        forgotten = self._requests.unrecorded(filter(None, [self.selection, *self.checked]))
        if self.selection in forgotten:
            self.selection = None
        if forgotten:
            self.checked = [place for place in self.checked if place not in forgotten]

    def _reply(self, content: dict[str, Any]) -> None:
        buffers: list[bytes] = []
        try:
            if content["request"] == "block":
                answer, buffers = self._block(content["params"])
            elif content["request"] == "stand_in":
                asked = dict(content["params"])
                pane, is_seen, stamp = asked.pop("pane"), asked.pop("is_seen"), self._requests.stamp()
                answer = {"html": self._stand_in_for(pane, asked, is_seen), "stamp": stamp}
            elif content["request"] == "tag" and self._tag:
                answer = self._change_tags(self._tag, **content["params"])
            else:
                answer = self._requests.answer(content["request"], content["params"], content.get("zone"))
        except Exception as error:  # whatever it is, the widget must not wait for ever
            text = str(error) if isinstance(error, ArchiveError) else f"{type(error).__name__}: {error}"
            answer = {"error": names.printable(text)}
        self.send({"id": content.get("id"), "answer": answer}, buffers)

    def _change_tags(self, tag: Tagger, action: str, places: list[str], text: str) -> dict[str, Any]:
        """Not one of the `Requests`, which the web server shares and which never write."""
        done = tag("add", places, text) if action == "add" else tag("remove", places, text.partition("=")[0])
        return {"note": repr(done), "stamp": self._requests.stamp()}

    def _block(self, asked: dict[str, Any]) -> tuple[dict[str, Any], list[bytes]]:
        """A part of a download. The file stays open for the next, as a member would be unpacked from its start again."""
        stamp = self._requests.stamp()
        version = (stamp, asked["place"], asked.get("at"), asked.get("version"))
        offset = int(asked["offset"])
        continued = self._downloading.pop((version, offset), None)
        name, file = continued or self._requests.open_file(asked)
        with ExitStack() as closing:
            closing.enter_context(file)
            if (size := file.seek(0, 2)) > _LARGEST_DOWNLOAD:
                at = f", at={asked['at']!r}" if asked.get("at") else ""
                raise UsageError(
                    f"A notebook downloads at most {units.format_size(_LARGEST_DOWNLOAD)}. "
                    f"Use arc.restore({asked['place']!r}, FOLDER{at})."
                )
            file.seek(offset)
            block = file.read(_BLOCK)
            if file.tell() < size:
                self._downloading = {(version, file.tell()): (name, file)}
                closing.pop_all()
        if stamp != self._requests.stamp():
            raise BusyError("The archive changed meanwhile.")
        return {"name": names.printable(name), "size": size, "stamp": stamp}, [block]

    def __repr__(self) -> str:
        """It names no place: a notebook saves it unseen, also in a container's text, and never updates it."""
        return f"{type(self).__name__}()"

    def _stand_in(self, *, is_seen: bool) -> str:
        return self._stand_in_for(self.pane, self._asked | {"selection": self.selection}, is_seen)

    def _stand_in_for(self, pane: str, asked: dict[str, Any], is_seen: bool) -> str:
        """A notebook saves it, so it has rows only if the widget has shown them, and names no forgotten place."""
        selection = asked.pop("selection", None)
        if selection and self.PANELS == ("details",):
            asked["place"] = selection
        listed = self._listed_for(pane, asked)
        has_list = bool(self.PANES) or listed == "counts"
        is_blank = listed in ("search", "deleted") and not asked["search"]
        has_rows = is_seen and has_list and not is_blank
        with suppress(ArchiveError):  # its text may name the place
            if not (asked["place"] and self._requests.unrecorded([asked["place"]])):
                caption = self._requests.caption("tree" if is_blank else listed, asked)
                table = self._requests.result(listed, asked)._repr_html_() if has_rows else ""
                return stand_in.as_html(self.model_id, caption, table)
        return stand_in.as_html(self.model_id, "This widget had nothing to show.", "")
