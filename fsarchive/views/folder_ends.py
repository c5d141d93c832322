"""When a folder ceased to be the one at its path.

It is the same folder as long as no scan has missed it, and it has kept its inode and any birth time.
"""

from fsarchive import sql
from fsarchive.tables.spans import EVERYTHING
from fsarchive.views.parts import with_parts
from fsarchive.views.run_log import pruned_periods
from fsarchive.views.state import State


def history_of(state: State) -> State:
    return with_parts(state, lambda _: False)


def changed_folders(state: State) -> str:
    """All versions of the folders that have any in the history."""
    versions, history = (each.stored(EVERYTHING, ever=True) for each in (state, history_of(state)))
    return f"(from {versions} semi join (from {history} where kind = 'dir') using (source, parent, name) where kind = 'dir')"


def folder_ends(state: State, folders: str) -> str:
    """Given `changed_folders`: rows of `source, parent, name, valid_to`, and the `ending`."""
    unstable = sql.texts([source.id for source in state.sources if source.settings.ignore_inodes])
    return f"({sql.render('views/folder_ends', folders=folders, unstable=unstable, pruned=pruned_periods(state))})"
