"""The widgets. They differ only in which panels they show."""

from typing import Any

from fsarchive.errors import UsageError
from fsarchive.ui.browse.requests import Requests
from fsarchive.ui.widgets.base import ArchiveWidget, Tagger


class Browser(ArchiveWidget):
    PANES = ("tree", "search", "deleted", "changes", "cold", "duplicates")
    PANELS = ("treemap", "details", "insights")
    HEIGHT = 680


class Tree(ArchiveWidget):
    PANES = ("tree",)


class Search(ArchiveWidget):
    PANES = ("search", "deleted")


class Duplicates(ArchiveWidget):
    PANES = ("duplicates",)


class Treemap(ArchiveWidget):
    PANELS = ("treemap",)


class Details(ArchiveWidget):
    PANELS = ("details",)
    HEIGHT = 280


class Counts(ArchiveWidget):
    PANELS = ("counts",)
    HEIGHT = 340

    def _listed_for(self, pane: str, asked: dict[str, Any]) -> str:
        return "counts"


class Insights(Counts):
    PANELS = ("insights",)
    HEIGHT = 320


class Diff(ArchiveWidget):
    PANES = ("tree", "changes")
    PANELS = ("treemap",)
    HEIGHT = 480

    def __init__(self, requests: Requests, tag: Tagger | None, place: Any = None, /, **options: Any) -> None:
        super().__init__(requests, tag, place, **options)
        self.since = self.since or requests.answer("scans", self._asked)["before"]
        if not self.since:
            self.close()
            raise UsageError(
                f"{self.path or 'the archive'} has no earlier scan to compare with; ingest it again"
            )
