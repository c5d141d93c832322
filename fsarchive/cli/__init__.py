"""The command line. Each command wraps the Archive method of the same name."""

import gc
from typing import NoReturn

from fsarchive.cli import startup


def main() -> NoReturn:
    with startup.light_process():
        from fsarchive.cli import app

        gc.freeze()  # no search for garbage need go through the modules
        app.main()
