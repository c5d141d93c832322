"""The members of zip files, tar files and single compressed files. Workers import this: no DuckDB, no Arrow."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fsarchive.containers.cursor import Cursor as Cursor
    from fsarchive.containers.limits import CORRUPT as CORRUPT
    from fsarchive.containers.limits import Damage as Damage
    from fsarchive.containers.walking import Member as Member
    from fsarchive.containers.walking import walk as walk
else:
    _HOMES = {
        "Cursor": "cursor",
        "CORRUPT": "limits",
        "Damage": "limits",
        "Member": "walking",
        "walk": "walking",
    }

    def __getattr__(name):
        """Imported on first use, as queries need only `naming`."""
        if name not in _HOMES:
            raise AttributeError(name)
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
