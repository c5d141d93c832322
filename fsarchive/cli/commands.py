"""Making a command from an `Archive` method, whose declared options become the command's."""

import inspect
import json
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from inspect import Parameter
from typing import Annotated, Any, Literal, NamedTuple, get_origin

import typer
from typer.core import TyperCommand, TyperOption

from fsarchive.api import Archive
from fsarchive.cli import startup
from fsarchive.cli.call import Call
from fsarchive.errors import UsageError, flag
from fsarchive.options import Help, Option, gathered, options_of

Handler = Callable[
    ..., int | None
]  # takes a `Call` and the command line's own options; gives the exit status
ARCHIVE_HELP = "The archive, a folder or a bucket's URL; else $FSARCHIVE, else your data folder."
_ARCHIVE = Option("archive", str, None, Help(ARCHIVE_HELP, "PATH", "-a"))
# Which of the options of `Archive` itself a command takes.
AUTHS = ("auths", "all_auths")
READER = (*AUTHS, "as_user", "as_hosts")


class Command(NamedTuple):
    handler: Handler
    opens_with: tuple[str, ...]
    wrapped: Callable[[], Iterable[Option]]


COMMANDS: dict[str, Command] = {}


def command(
    opens_with: tuple[str, ...] = READER, wraps: Callable[[], Iterable[Option]] | None = None
) -> Callable[[Handler], Handler]:
    """Registers a command. It takes the options of the `Archive` method of its name, or those from `wraps`."""

    def register(handler: Handler) -> Handler:
        wrapped = wraps or (lambda: options_of(getattr(Archive, handler.__name__)))
        COMMANDS[handler.__name__.rstrip("_")] = Command(handler, opens_with, wrapped)
        return handler

    return register


def built(name: str) -> Any:
    """The parser of one command. Building all of them would slow every start."""
    handler, opens_with, wrapped = COMMANDS[name]
    own = options_of(handler)[1:]
    passed_on = [each for each in wrapped() if each.help]
    reader = [each for each in options_of(Archive.__init__) if each.name in opens_with]

    def run(context: typer.Context, archive: str | None, **words: Any) -> int | None:
        if archive is None and context.parent:
            archive = context.parent.params["archive"]
        call = Call(archive, _given(reader, words), _given(passed_on, words))
        return handler(call, **gathered(handler, _given(own, words)))

    parameters = [Parameter("context", Parameter.KEYWORD_ONLY, annotation=typer.Context)]
    options = (*passed_on, *own, *reader, _ARCHIVE)
    parameters += map(_for_typer, options)
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    holder = typer.Typer(add_completion=False, rich_markup_mode=None)
    holder.command(name, cls=_Strict, help=inspect.getdoc(handler))(run)
    parser: Any = typer.main.get_command(holder)
    parser.validated = [each.name for each in options if each.choices or each.word_type is int]
    return parser


def _for_typer(option: Option) -> Parameter:
    """No option gets a default here, so those that are not given keep the method's."""
    help: Any = option.help
    kind: Any = Literal[option.choices] if option.choices else option.word_type
    if option.kind is Parameter.KEYWORD_ONLY:
        text = f"{help.text} Repeat for more." if help.repeats else help.text
        info = typer.Option(
            *_flags(option, help), help=text, metavar=help.metavar, envvar=help.envvar, show_default=False
        )
    else:
        name = help.metavar or "|".join(option.choices) or option.name.upper()
        info = typer.Argument(help=help.text, metavar=name, show_default=False)
    annotation: Any = (list[kind] if help.repeats else kind) | None
    default = Parameter.empty if option.default is Parameter.empty else None
    return Parameter(
        option.name, Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[annotation, info]
    )


def _flags(option: Option, help: Help) -> list[str]:
    long = flag(option.name)
    if option.word_type is bool and option.default is None:  # it is remembered, so it can be turned off too
        long += "/" + flag(option.name[3:] if option.name.startswith("no_") else f"no_{option.name}")
    return [long, help.short] if help.short else [long]


def _given(options: list[Option], words: dict[str, Any]) -> dict[str, Any]:
    given = {}
    for option in options:
        value = words[option.name]
        if value is None or value == []:
            continue
        if option.name == "storage_options":
            value = dict(map(_storage_option, value))
        elif get_origin(option.types[0]) is Mapping:
            value = _pairs(option.name, value)
        given[option.name] = value
    return given


def _pairs(name: str, words: list[str]) -> dict[str, str]:
    pairs = dict(word.partition("=")[::2] for word in words)
    if len(pairs) < len(words):
        raise UsageError(f"{flag(name)} names a column twice")
    return pairs


def _storage_option(text: str) -> tuple[str, object]:
    """Numbers stay text, as a password may be one. No error repeats the value."""
    key, equals, value = text.partition("=")
    if not (equals and key.isidentifier()):
        raise UsageError("--storage-option takes KEY=VALUE")
    if value.lower() in ("true", "false"):
        return key, value.lower() == "true"
    try:
        return key, json.loads(value) if value.startswith('{"') else value
    except (ValueError, RecursionError):
        raise UsageError('a --storage-option value that starts with {" must be a JSON object') from None


class _Strict(TyperCommand):
    validated: list[str]

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Refuse an option that is given twice. The parser would silently keep the last value."""
        for parameter, count in Counter(self.make_parser(ctx).parse_args(list(args))[2]).items():
            takes_one = isinstance(parameter, TyperOption) and not (parameter.multiple or parameter.is_flag)
            if takes_one and count > 1:
                raise UsageError(f"{parameter.opts[0]} takes one value, and was given {count} times")
        startup.validate_only(self.get_params(ctx), self.validated)
        return super().parse_args(ctx, args)
