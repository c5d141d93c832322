"""Declaring an option once: as a method's parameter, or as a field of a dataclass that the method takes.

    def du(self, *, depth: Annotated[int, Help("Levels to show.", "N", "-d")] = 1, rules: Rules) -> Result

Python's keywords, the command line, `config` and the references all come from that. A parameter without a `Help`
is for Python only. A module that declares options does without `from __future__ import annotations`.
"""

import dataclasses
import difflib
import inspect
from collections.abc import Callable, Iterable, Mapping
from functools import cache, wraps
from inspect import Parameter
from types import UnionType
from typing import Annotated, Any, Literal, NamedTuple, TypeVar, Union, cast, get_args, get_origin

from fsarchive.errors import UsageError, option

F = TypeVar("F", bound=Callable[..., Any])
R = TypeVar("R")


class Help(NamedTuple):
    text: str
    metavar: str | None = None
    short: str | None = None  # a flag of one letter
    repeats: bool = False  # whether the command line takes it several times
    envvar: str | None = None  # where the command line looks if it is not given
    parse: Callable[[Any], Any] | None = None  # from what a user gives to a field's value


class ChangesTo(NamedTuple):
    """Marks a dict with just those fields of a dataclass that the user gave."""

    kind: type


class Only(NamedTuple):
    """Marks a dataclass of which a method takes just some options."""

    names: tuple[str, ...]


class Option(NamedTuple):
    name: str
    accepts: Any  # a type
    default: Any
    help: Help | None
    kind: inspect._ParameterKind = Parameter.KEYWORD_ONLY

    @property
    def types(self) -> tuple[Any, ...]:
        is_union = get_origin(self.accepts) in (Union, UnionType)
        return get_args(self.accepts) if is_union else (self.accepts,)

    @property
    def choices(self) -> tuple[str, ...]:
        return next((get_args(each) for each in self.types if get_origin(each) is Literal), ())

    @property
    def word_type(self) -> type:
        """What a word of the command line or of `config` is read as."""
        if bool in self.types:
            return bool
        return int if int in self.types and str not in self.types else str

    def parsed(self, value: Any) -> Any:
        if self.choices and value not in self.choices:
            raise UsageError(f"{option(self.name)} is one of {', '.join(self.choices)}, not '{value}'")
        return self.help.parse(value) if self.help and self.help.parse else value


@cache
def fields_of(group: type) -> list[Option]:
    """A dataclass's options. One with a parser accepts whatever that does."""
    options = []
    for field in dataclasses.fields(group):
        accepts, help = _split(field.type)
        if not isinstance(help, Help):
            continue
        if help.parse:
            accepts = next(iter(help.parse.__annotations__.values()))
        default = None if field.default is dataclasses.MISSING else field.default
        options.append(Option(field.name, accepts | None if default is None else accepts, default, help))
    return options


def options_of(function: Callable[..., Any]) -> list[Option]:
    """A function's parameters, with the options of a dataclass in its place."""
    return [
        each for parameter in _parameters(function) for each in _members(parameter) or [_single(parameter)]
    ]


def parsed(options: list[Option], given: Mapping[str, Any]) -> dict[str, Any]:
    """The values of those options that were given. None stands for an option that was not given."""
    return {o.name: o.parsed(given[o.name]) for o in options if given.get(o.name) is not None}


def gathered(function: Callable[..., Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """The function's own keywords, from those of `options_of`."""
    keywords = dict(given)
    for parameter in _parameters(function):
        if members := _members(parameter):
            accepts, mark = _split(parameter.annotation)
            values = parsed(members, {each.name: keywords.pop(each.name, None) for each in members})
            keywords[parameter.name] = values if isinstance(mark, ChangesTo) else accepts(**values)
    return keywords


def takes_groups(function: Callable[..., R]) -> Callable[..., R]:
    """Lets callers give the options of a dataclass as keywords, and shows every option in `help()`."""
    options = options_of(function)
    names = [each.name for each in options]
    takes_any = any(each.kind is Parameter.VAR_KEYWORD for each in options)

    @wraps(function)
    def call(*arguments: Any, **given: Any) -> R:
        for name in given:
            if name not in names and not takes_any:
                raise TypeError(f"{function.__name__}() has no option '{name}'; {hint(name, names)}")
        return function(*arguments, **gathered(function, given))

    shown = [Parameter(o.name, o.kind, default=o.default, annotation=o.accepts) for o in options]
    call.__signature__ = inspect.signature(function).replace(parameters=shown)  # type: ignore[attr-defined]
    meanings = [f"- `{each.name}`: {each.help.text}" for each in options if each.help]
    call.__doc__ = "\n".join([inspect.getdoc(function) or "", "", *meanings]).strip()
    return call


def takes_options(function: F) -> F:
    """The same for a function without a dataclass, whose keywords a type checker can still see."""
    return cast(F, takes_groups(function))


def with_more_help(more: Callable[[], str]) -> Callable[[F], F]:
    """Adds to a method's `help()` when the method is first looked up, so that other commands do not pay for it."""

    def decorate(method: F) -> F:
        return cast(F, _LateHelp(method, more))

    return decorate


class _LateHelp:
    def __init__(self, method: Callable[..., Any], more: Callable[[], str]) -> None:
        self._method, self._more, self._own = method, more, method.__doc__

    def __set_name__(self, owner: type, name: str) -> None:
        self._owner, self._name = owner, name

    def __get__(self, instance: object, owner: type) -> Any:
        self._method.__doc__ = f"{self._own}\n\n{self._more()}"
        setattr(self._owner, self._name, self._method)
        return self._method.__get__(instance, owner)


def hint(misspelt: str, names: Iterable[str]) -> str:
    names = [name for name in names if name != "self"]
    close = difflib.get_close_matches(misspelt, names, 1)
    return f"did you mean '{close[0]}'?" if close else f"choose from {', '.join(names)}"


def _parameters(function: Callable[..., Any]) -> list[Parameter]:
    return list(inspect.signature(inspect.unwrap(function)).parameters.values())


def _split(annotation: Any) -> tuple[Any, Any]:
    """A type, and what it is annotated with."""
    if get_origin(annotation) is Annotated:
        return annotation.__origin__, annotation.__metadata__[-1]
    return annotation, None


def _single(parameter: Parameter) -> Option:
    accepts, help = _split(parameter.annotation)
    return Option(parameter.name, accepts, parameter.default, help, parameter.kind)


def _members(parameter: Parameter) -> list[Option]:
    """The options that a parameter stands for, if it takes a dataclass."""
    accepts, mark = _split(parameter.annotation)
    if isinstance(mark, ChangesTo):
        return [each._replace(accepts=each.accepts | None, default=None) for each in fields_of(mark.kind)]
    if not (isinstance(accepts, type) and dataclasses.is_dataclass(accepts)):
        return []
    return [each for each in fields_of(accepts) if not isinstance(mark, Only) or each.name in mark.names]
