"""The public object. It only delegates; what writes or reads bytes is imported late, to start quickly."""

from fsarchive.archive.asking import Asking
from fsarchive.archive.browsing import Browsing
from fsarchive.archive.contents import Contents
from fsarchive.archive.history import History
from fsarchive.archive.recording import Recording
from fsarchive.archive.sharing import Sharing
from fsarchive.archive.upkeep import Upkeep


class Archive(Recording, Asking, History, Contents, Browsing, Sharing, Upkeep):
    """An archive as one reader sees it. Each call sees the latest commit, and any thread may call.

    A place is `PATH` or `HOST:PATH`. `at` is a scan or its id, a date, a time, or an age such as "7d".
    """
