"""The application: its shared options, and how errors become one line and an exit status."""

import os
import signal
import sys
import warnings
from collections import Counter
from collections.abc import Callable
from functools import cache, partial
from typing import Annotated, Any, Literal, NoReturn, TypeVar

import typer
from typer.core import TyperCommand, TyperGroup, TyperOption

from fsarchive import names
from fsarchive.api import Archive
from fsarchive.cli import startup
from fsarchive.errors import ArchiveError, ConfirmationError, UsageError, command_line
from fsarchive.permissions.reader import Reader
from fsarchive.version import FORMAT_VERSION, __version__

T = TypeVar("T")
FAILED, WRONG_USAGE, PARTIAL, INTERRUPTED = 1, 2, 3, 130


TASKS = {
    "Record": "ingest import config scans",
    "Look around": "ls du find stat serve sql views",
    "See the past, and get files back": "diff history cat restore",
    "Free space safely": "duplicates compare verify",
    "Report": "report tag metrics",
    "Share": "users share export columns",
    "Maintain the archive": "check merge prune forget compact vacuum",
}
_WRITING = ("check", "config", "forget", "prune", "verify")
_reader: dict[str, Any] = {}


def _keep(parameter: typer.CallbackParam, value: Any) -> None:
    if value or value == "":
        _reader[str(parameter.name)] = value


_reader_option = partial(typer.Option, callback=_keep, expose_value=False, show_default=False)


def _who_reads(
    all_auths: Annotated[bool, _reader_option("--all-auths", help="Open every label.")] = False,
    as_user: Annotated[
        str | None,
        _reader_option("--as", help="Show what NAME, or [NAME=]UID:GID,GID, may see.", metavar="USER"),
    ] = None,
    as_hosts: Annotated[
        list[str] | None, _reader_option("--as-host", help="Apply --as on this host too.", metavar="NAME")
    ] = None,
) -> None:
    """Declares the options that say who is reading. It is never called."""


@cache
def _reader_options() -> list[Any]:
    holder = typer.Typer(add_completion=False)
    holder.command()(_who_reads)
    return typer.main.get_command(holder).params


class _Command(TyperCommand):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        """Each command that takes --auths also takes the other options that say who is reading."""
        super().__init__(*arguments, **options)
        if self.name != "users" and any(parameter.name == "auths" for parameter in self.params):
            self.params += _reader_options()[: 1 if self.name in _WRITING else None]

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Refuse an option that is given twice. The parser would silently keep the last value."""
        for parameter, count in Counter(self.make_parser(ctx).parse_args(list(args))[2]).items():
            if (
                count > 1
                and isinstance(parameter, TyperOption)
                and not (parameter.multiple or parameter.is_flag)
            ):
                raise UsageError(f"{parameter.opts[0]} takes one value, and was given {count} times")
        return super().parse_args(ctx, args)


class _CommandsByTask(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for task, commands in TASKS.items():
            with formatter.section(task):
                formatter.write_dl(
                    [
                        (name.ljust(width), self.commands[name].get_short_help_str(200))
                        for name in commands.split()
                    ]
                )


app = typer.Typer(
    cls=_CommandsByTask,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


command = partial(app.command, cls=_Command)


def option(help: str, *flags: str, metavar: str | None = None, envvar: str | None = None) -> object:
    return typer.Option(*flags, help=help, metavar=metavar, envvar=envvar, show_default=False)


def argument(help: str, metavar: str) -> object:
    return typer.Argument(help=help, metavar=metavar, show_default=False)


ArchivePath = Annotated[
    str | None,
    option(
        "The archive, a folder or a bucket's URL; else $FSARCHIVE, else your data folder.",
        "--archive",
        "-a",
        metavar="PATH",
    ),
]
Auths = Annotated[
    str | None, option("Auths that open labelled sources.", metavar="A,B", envvar="FSARCHIVE_AUTHS")
]
At = Annotated[str | None, option("As of a scan id, a date, a time or an age (7d).", metavar="SCAN|TIME")]
Format = Annotated[
    Literal["table", "csv", "tsv", "json", "jsonl", "html", "parquet", "xlsx"] | None,
    option("By default a table, or as the output file's name says."),
]
Output = Annotated[str | None, option("Write to a file.", "--output", "-o", metavar="FILE")]
Bytes = Annotated[bool, option("In a table, show exact numbers.", "--bytes")]
Host = Annotated[str | None, option("Only this host: a machine, disk or bucket.", metavar="NAME")]
Place = Annotated[str, argument("PATH or HOST:PATH.", "PLACE")]
AnyPlace = Annotated[str | None, argument("PATH or HOST:PATH; by default the whole archive.", "[PLACE]")]
Tag = Annotated[
    list[str] | None,
    option("Only what has this tag; repeat for more. KEY= is for what lacks it.", metavar="KEY=VALUE"),
]
Owner = Annotated[
    list[str] | None, option("A user's name or number; repeat for any of several.", metavar="USER")
]
Group = Annotated[
    list[str] | None,
    option("A group's name or number; repeat for any of several.", "--group", metavar="GROUP"),
]
Sort = Annotated[
    str | None,
    option("By this column: numbers descending, the rest ascending; or add :asc or :desc.", metavar="COLUMN"),
]
ExitCode = Annotated[bool, option("Exit with 1 if there are any rows.", "--exit-code")]
Yes = Annotated[bool, option("Do not ask for confirmation.", "--yes", "-y")]
Quiet = Annotated[bool, option("Print errors only.", "--quiet", "-q")]

_before_command: dict[str, str | None] = {}


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        from fsarchive.posix.lister import NATIVE

        libraries = ", ".join(
            f"{name} {version(name)}" for name in ("duckdb", "pyarrow", "pandas", "pyfastcdc")
        )
        print(
            f"fsarchive {__version__} (format version {FORMAT_VERSION}, {'C' if NATIVE else 'portable'} lister)"
        )
        print(f"Python {sys.version.split()[0]}, {libraries}")
        raise typer.Exit


@app.callback()
def _start(
    archive: ArchivePath = None,
    version: Annotated[
        bool,
        typer.Option("--version", help="Show versions and exit.", callback=_print_version, is_eager=True),
    ] = False,
) -> None:
    """Record file systems as Parquet, and ask what is big, what grew and what is copied elsewhere.

    \b
    Start with:  fsarchive ingest ~/data && fsarchive du ~/data
    Exit status: 0 done, 1 failed or damage found, 2 wrong usage, 3 some paths could not be read.
    """
    _before_command["archive"] = archive


def open_archive(
    path: str | None, auths: str | None = None, *, create: bool = False, quiet: bool = False
) -> Archive:
    arc = Archive(_before_command["archive"] if path is None else path, auths=auths, create=create, **_reader)
    if arc._is_new:  # a quiet nightly job that starts afresh is worth a mail
        print(names.printable(f"Made a new archive at {arc.path}"), file=sys.stderr if quiet else sys.stdout)
    if "as_user" in _reader:
        explain_view(arc)
    return arc


def explain_view(arc: Archive) -> None:
    """Tell the admin what a user's view hides although the disk's permissions may allow it."""
    from fsarchive.access.exposure import needless_limits

    for line in needless_limits(arc._state(), arc._as(Reader(arc.auths, is_guest=True)).hosts):
        say(line)


def confirmed(step: Callable[[bool], T], yes: bool) -> T:
    """Run a step; if it wants `yes` and someone is at the terminal, ask."""
    try:
        return step(yes)
    except ConfirmationError as error:
        if error.preview:
            print(error.preview)
        if not (sys.stdin.isatty() and sys.stderr.isatty()):
            raise
        say(str(error))
        if not typer.confirm("Go on as with --yes?", err=True):
            raise typer.Exit(FAILED) from None
        return step(True)


def say(text: str) -> None:
    """A remark beside the output."""
    sys.stdout.flush()
    print(names.printable(text), file=sys.stderr)


def main() -> NoReturn:
    startup.lighten()
    warnings.showwarning = lambda message, *_, **__: say(f"fsarchive: {message}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a scan logs its end and can resume
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    try:
        with command_line():
            status = app(prog_name="fsarchive", standalone_mode=False)
        sys.stdout.flush()
    except typer.TyperException as error:
        _fail(error.format_message(), WRONG_USAGE, is_help=type(error).__name__ == "NoArgsIsHelpError")
    except BrokenPipeError:
        stop_printing()
        status = FAILED  # not 0: the command did not get to say how it went
    except (ArchiveError, OSError) as error:
        _fail(str(error), WRONG_USAGE if isinstance(error, UsageError) else FAILED)
    except (KeyboardInterrupt, typer.Abort):
        status = INTERRUPTED
    sys.exit(status)


def stop_printing() -> None:
    """Discard further output, because its reader, such as `head`, has closed the pipe."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _fail(message: str, status: int, *, is_help: bool = False) -> NoReturn:
    print(message if is_help else f"fsarchive: {names.printable(message)}", file=sys.stderr)
    sys.exit(status)
