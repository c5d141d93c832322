"""The public `Archive` object. It only delegates, and imports the heavy modules late so as to start quickly."""

from fsarchive.api.browsing import Browsing
from fsarchive.api.contents import FileContents
from fsarchive.api.deriving import Deriving
from fsarchive.api.history import History
from fsarchive.api.keys import Keys
from fsarchive.api.maintenance import Maintenance
from fsarchive.api.queries import Queries
from fsarchive.api.reports import Reports
from fsarchive.api.scanning import Scanning
from fsarchive.api.sharing import Sharing


class Archive(
    Scanning, Queries, History, Browsing, Reports, FileContents, Deriving, Sharing, Keys, Maintenance
):
    """An archive as one reader sees it. Each call sees the latest commit, and any thread may call.

    A place is `PATH` or `HOST:PATH`. `at` is a scan or its id, a date, a time, or an age such as "7d".
    """
