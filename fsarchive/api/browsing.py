"""Looking around: in a notebook, or on a web page."""

from typing import TYPE_CHECKING, Any

from fsarchive.access import users
from fsarchive.api.reports import Reports
from fsarchive.errors import missing_extra
from fsarchive.options import takes_groups
from fsarchive.permissions.reader import Reader
from fsarchive.query import overview
from fsarchive.query.places import Typed
from fsarchive.ui.web.listening import Listening

if TYPE_CHECKING:
    from fsarchive.ui.browse.requests import Requests
    from fsarchive.ui.web.server import Server
    from fsarchive.ui.widgets.base import ArchiveWidget


class Browsing(Reports):
    def _repr_html_(self) -> str:
        return overview.as_html(self._state())

    @property
    def requests(self) -> "Requests":
        """What the widgets and the web page may ask."""
        from fsarchive.ui.browse.requests import Requests

        return Requests(self._store, lambda: self._state().withheld_as_null("size"))

    @property
    def widgets(self) -> "Widgets":
        """The browser's parts, each as a widget of its own."""
        return Widgets(self)

    def browse(self, place: Typed | None = None, **options: Any) -> "ArchiveWidget":
        """A linked tree, treemap, search and history, for a notebook.

        The options `selection`, `checked`, `filters`, `at`, `since`, `search`, `inside`, `pane`, `panel`, `sort`,
        `measure`, `colour`, `tag_key` and `older_than` are also traits, as is `path`. `height` is in pixels.
        """
        return self.widgets._make("Browser", place, options)

    @takes_groups
    def serve(self, *, where: Listening) -> "Server":
        """Start the browser as a read-only web page. The server has a `.url`, and runs until `.stop()`."""
        import secrets

        with missing_extra("web pages", "web"):
            from fsarchive.ui.web.app import Logins, Visitor
            from fsarchive.ui.web.server import Server

        own_token = secrets.token_urlsafe(24)

        def visitor(login: users.Login) -> Visitor:
            return Visitor(
                login.name, self._as(Reader(login.auths, is_guest=True, account=login.account)).requests
            )

        def by_token(token: str) -> Visitor | None:
            if secrets.compare_digest(token.encode(), own_token.encode()):
                return Visitor("", self.requests)
            found = users.with_token(self._store, token)
            return visitor(found) if found else None

        logins = Logins(by_token, lambda name: visitor(users.named(self._store, name)), where.user_header)
        return Server(logins, own_token, where)


class Widgets:
    """The browser's parts as separate widgets. Each takes the options of `browse`."""

    def __init__(self, archive: Browsing) -> None:
        self._archive = archive

    def tree(self, place: Typed | None = None, **options: Any) -> "ArchiveWidget":
        """Hosts and folders with their totals."""
        return self._make("Tree", place, options)

    def search(self, search: str = "", place: Typed | None = None, **options: Any) -> "ArchiveWidget":
        """A search box and its hits."""
        return self._make("Search", place, options | {"search": search})

    def counts(self, place: Typed | None = None, **options: Any) -> "ArchiveWidget":
        """A folder's recursive counts, and its files by type, age, owner or tag."""
        return self._make("Counts", place, options)

    def insights(self, place: Typed | None = None, **options: Any) -> "ArchiveWidget":
        """A folder's size over time, and its bytes by owner, age, type and tag."""
        return self._make("Insights", place, options)

    def treemap(self, place: Typed | None = None, **options: Any) -> "ArchiveWidget":
        """Files and folders as tiles, with their sizes as areas."""
        return self._make("Treemap", place, options)

    def details(self, place: Typed | None = None, **options: Any) -> "ArchiveWidget":
        """An entry's attributes, versions, copies and preview."""
        return self._make("Details", place, options)

    def duplicates(self, place: Typed | None = None, **options: Any) -> "ArchiveWidget":
        """Groups of files with the same contents."""
        return self._make("Duplicates", place, options)

    def diff(self, place: Typed | None = None, **options: Any) -> "ArchiveWidget":
        """What grew and shrank from `since` to `at`; by default, between the last two scans."""
        return self._make("Diff", place, options)

    def _make(self, kind: str, place: Typed | None, options: dict[str, Any]) -> "ArchiveWidget":
        from fsarchive.ui.widgets import kinds

        archive = self._archive
        tag = None if archive._reader.account else archive.tag  # a view as a user is read-only
        widget: ArchiveWidget = getattr(kinds, kind)(archive.requests, tag, place, **options)
        return widget
