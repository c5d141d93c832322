"""The application: its list of commands, and how errors become one line and an exit status."""

import signal
import sys
import warnings
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperCommand, TyperGroup

from fsarchive import names
from fsarchive.cli import (  # noqa: F401 (importing them registers their commands)
    browsing,
    contents,
    deriving,
    history,
    maintenance,
    queries,
    reports,
    scanning,
    sharing,
    startup,
)
from fsarchive.cli.commands import ARCHIVE_HELP, COMMANDS, built
from fsarchive.cli.output import FAILED, INTERRUPTED, WRONG_USAGE, say, stop_printing
from fsarchive.errors import ArchiveError, UsageError, command_line
from fsarchive.version import FORMAT_VERSION, __version__

TASKS = {
    "Record": "ingest import config scans",
    "Look around": "ls du find stat serve sql views",
    "Look inside files": "derive grep",
    "See the past, and get files back": "diff history cat restore mount",
    "Free space safely": "duplicates compare verify",
    "Report": "report tag metrics",
    "Share": "users share export columns key",
    "Maintain the archive": "check merge prune forget compact vacuum",
}


class _Commands(TyperGroup):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.commands = {
            name: TyperCommand(name, help=each.handler.__doc__) for name, each in COMMANDS.items()
        }

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        startup.validate_only(self.get_params(ctx), ())
        return super().parse_args(ctx, args)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        return built(cmd_name) if cmd_name in COMMANDS else None

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args[0] == "scan":  # the closest name is `scans`, which is seldom what was meant
            raise UsageError(
                "there is no command 'scan'; `fsarchive ingest FOLDER` scans a folder, and `fsarchive scans` lists the scans"
            )
        return super().resolve_command(ctx, args)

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
    cls=_Commands,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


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
    archive: Annotated[str | None, typer.Option("--archive", "-a", help=ARCHIVE_HELP, metavar="PATH")] = None,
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


def main() -> NoReturn:
    warnings.showwarning = lambda message, *_, **__: say(f"fsarchive: {message}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a scan logs its end and can resume
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    try:
        with command_line():
            status = app(prog_name="fsarchive", standalone_mode=False)
        sys.stdout.flush()
    except typer.TyperException as error:
        _fail(error.format_message(), WRONG_USAGE, is_help=len(sys.argv) == 1)
    except BrokenPipeError:
        stop_printing()
        status = FAILED  # not 0: the command did not get to say how it went
    except (ArchiveError, OSError) as error:
        _fail(str(error), WRONG_USAGE if isinstance(error, UsageError) else FAILED)
    except (KeyboardInterrupt, typer.Abort):
        status = INTERRUPTED
    sys.exit(status)


def _fail(message: str, status: int, *, is_help: bool = False) -> NoReturn:
    print(message if is_help else f"fsarchive: {names.printable(message)}", file=sys.stderr)
    sys.exit(status)
