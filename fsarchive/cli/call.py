"""One run of a command: its archive, and the options that it passes on."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import typer

from fsarchive import names
from fsarchive.api import Archive
from fsarchive.cli.output import FAILED, say
from fsarchive.errors import ConfirmationError
from fsarchive.permissions.reader import Reader

T = TypeVar("T")


@dataclass
class Call:
    path: str | None
    reader: dict[str, Any]  # for `Archive`
    given: dict[str, Any]  # for its method

    @cached_property
    def arc(self) -> Archive:
        return self.open()

    @property
    def quiet(self) -> bool:
        return "quiet" in self.given

    def open(self, *, create: bool = False, has_data: bool = False) -> Archive:
        """`has_data` says that standard output is for a program to read."""
        arc = Archive(self.path, create=create, **self.reader)
        if arc._is_new:  # a quiet nightly job that starts afresh is worth a mail
            stream = sys.stderr if self.quiet or has_data else sys.stdout
            print(names.printable(arc._describe_new()), file=stream)
        if "as_user" in self.reader:
            explain_view(arc)
        return arc

    def confirmed(self, method: Callable[..., T], *arguments: object) -> T:
        """Call a method; if it wants `yes` and someone is at the terminal, ask."""
        try:
            return method(*arguments, **self.given)
        except ConfirmationError as error:
            if error.preview:
                print(error.preview)
            if not (sys.stdin.isatty() and sys.stderr.isatty()):
                raise
            say(str(error))
            if not typer.confirm("Go on as with --yes?", err=True):
                raise typer.Exit(FAILED) from None
            return method(*arguments, **self.given | {"yes": True})


def explain_view(arc: Archive) -> None:
    """Tell the admin what a user's view hides although the disk's permissions may allow it."""
    from fsarchive.access.exposure import needless_limits

    for line in needless_limits(arc._state(), arc._as(Reader(arc.auths, is_guest=True)).hosts):
        say(line)
