"""How a command is declared, and how its flags become a dataclass of settings."""

from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Callable, Mapping, Sequence
from dataclasses import MISSING, fields
from functools import partial
from typing import Any, NamedTuple, TypeVar

from planner.errors import InputError
from planner.settings.fields import flag

Settings = TypeVar("Settings")
Arguments = Callable[[ArgumentParser], object]
"""A function that adds one or more arguments to a parser."""


class Command(NamedTuple):
    summary: str
    """Its line in the list of commands."""
    arguments: Sequence[Arguments]
    execute: Callable[[Namespace], int | None] | None = None
    """It may return an exit status, and its docstring opens the command's help."""


def command(summary: str, *arguments: Arguments) -> Callable[[Callable], Command]:
    """Decorate a function that takes the parsed arguments, to make a command of it."""
    return partial(Command, summary, arguments)


def add_commands(parser: ArgumentParser, commands: Mapping[str, Command], metavar: str) -> None:
    """Let `parser` choose among `commands`. The parsed arguments then hold the chosen one's `execute`."""
    choices = parser.add_subparsers(required=True, metavar=metavar)
    for name, (summary, arguments, execute) in commands.items():
        description = execute.__doc__ if execute else None
        choice = choices.add_parser(name, help=summary, description=description, allow_abbrev=False)
        choice.set_defaults(execute=execute)
        for add in arguments:
            add(choice)


def argument(name: str, metavar: str | None, help: str, **options: Any) -> Arguments:
    """A positional argument, or a flag that takes a value. The `options` are argparse's."""
    return lambda parser: parser.add_argument(name, metavar=metavar, help=help, **options)


def switch(name: str, help: str) -> Arguments:
    """A flag that takes no value."""
    return lambda parser: parser.add_argument(name, action="store_true", help=help)


JSON = switch("--json", "print one JSON object")
ZONES = argument("--zones", "FILE", "as for run", action="append", default=[])
TERRAIN = argument("--terrain", "FILE", "as for run", action="append", default=[])


def flags_of(settings: Any) -> Arguments:
    """A flag for each field of the dataclass `settings`, and `--config` to read them from a file."""

    def add(parser: ArgumentParser) -> None:
        parser.add_argument(
            "--config", metavar="FILE.toml", help="a file of these settings; flags override it"
        )
        for entry in fields(settings):
            about, kind = entry.metadata, entry.metadata["kind"]
            options = {"help": about["help"], "default": SUPPRESS}
            if kind is bool:
                options["action"] = "store_true"
            elif kind is list:
                options |= {"action": "append", "metavar": about["metavar"]}
            else:
                usual = {int: "N", float: "X"}.get(kind) or "|".join(about["choices"]) or None
                options |= {"type": kind, "metavar": about["metavar"] or usual}
                if entry.default is MISSING:
                    options["help"] += " (required)"
                elif entry.default is not None:
                    options["help"] += f" (default: {entry.default})"
            parser.add_argument(flag(entry.name), **options)

    return add


def given_settings(arguments: Namespace, settings: Any) -> dict[str, Any]:
    """The values that the flags and the `--config` file give to fields of the dataclass `settings`."""
    flags = {
        entry.name: getattr(arguments, entry.name) for entry in fields(settings) if entry.name in arguments
    }
    if not arguments.config:
        return flags
    from planner.files.toml import read_toml
    from planner.settings.config import values_in

    table = read_toml(arguments.config)
    for name in "plot", "json":  # these are no settings, but a file may turn them on too
        if name in arguments and isinstance(table.get(name), bool):
            setattr(arguments, name, table.pop(name) or getattr(arguments, name))
    return values_in(table, settings, arguments.config) | flags


def settings_from(arguments: Namespace, settings: type[Settings]) -> Settings:
    values = given_settings(arguments, settings)
    required = [entry.name for entry in fields(settings) if entry.default is MISSING]  # type: ignore[arg-type]
    if missing := [flag(name) for name in required if name not in values]:
        raise InputError(f"{' and '.join(missing)} must be given")
    return settings(**values)
