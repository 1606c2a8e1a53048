"""Make flags from a dataclass of settings, and the settings from the flags."""

from __future__ import annotations

import argparse
from dataclasses import MISSING, fields
from typing import Any, TypeVar

from planner.settings.fields import flag

Settings = TypeVar("Settings")


def add_flags(parser: argparse.ArgumentParser, settings: Any) -> None:
    for entry in fields(settings):
        about, kind = entry.metadata, entry.metadata["kind"]
        options = {"help": about["help"], "default": argparse.SUPPRESS, "required": entry.default is MISSING}
        if kind is bool:
            options["action"] = "store_true"
        elif kind is list:
            options |= {"action": "append", "metavar": about["metavar"]}
        else:
            usual = {int: "N", float: "X"}.get(kind) or "|".join(about["choices"]) or None
            options |= {"type": kind, "metavar": about["metavar"] or usual}
            if entry.default not in (None, MISSING):
                options["help"] += f" (default: {entry.default})"
        parser.add_argument(flag(entry.name), **options)


def settings_from(arguments: argparse.Namespace, settings: type[Settings]) -> Settings:
    names = {entry.name for entry in fields(settings)}  # type: ignore[arg-type]
    return settings(**{name: value for name, value in vars(arguments).items() if name in names})
