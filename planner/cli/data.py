"""Describe a data set, or download one of TrajAir's."""

from __future__ import annotations

import argparse
import json
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")

    info = actions.add_parser("info", help="count a data set's scenes and flights", allow_abbrev=False)
    info.add_argument("path", type=Path, metavar="PATH", help="a data set, a split, a file, or a zip of any")
    info.add_argument("--json", action="store_true", help="print one JSON object")

    fetch = actions.add_parser("fetch", help="download a TrajAir data set", allow_abbrev=False)
    fetch.add_argument("name", metavar="NAME", help="7days1, 7days2, 7days3, 7days4 or 111_days")
    fetch.add_argument("--out", type=Path, required=True, metavar="DIR", help="unpack into DIR/NAME")
    fetch.add_argument("--url", help="the address of NAME.zip on a mirror")
    fetch.add_argument("--md5", help="the zip's checksum, if the mirror packed it differently")


def execute(arguments: argparse.Namespace) -> int:
    {"info": _info, "fetch": _fetch}[arguments.action](arguments)
    return 0


def _info(arguments: argparse.Namespace) -> None:
    from planner.data.census import census
    from planner.data.dataset import load_dataset

    counts = census(load_dataset(arguments.path).scenes)
    if arguments.json:
        print(json.dumps(counts))
        return
    for name, count in counts.items():
        print(f"{name.replace('_', ' '):<22}{count:>11,}")


def _fetch(arguments: argparse.Namespace) -> None:
    from planner.data.fetch import CREDIT, fetch_dataset

    folder = fetch_dataset(arguments.name, arguments.out, arguments.url, arguments.md5)
    print(f"{arguments.name} is in {folder}\n{CREDIT}")
