"""Where things lie in a run's folder, for its writer and its readers alike."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any

from planner.errors import InputError
from planner.files.text import read_text

FORMAT = 1
RUN_FILE = "run.json"
# Folders are renamed one at a time. This table's comes last and goes first, so an iteration that it
# holds is whole in every table.
COMMIT_TABLE = "episodes"


def partition(run: Path, table: str, iteration: int) -> Path:
    return run / table / f"iteration={iteration}"


def iterations_in(table_folder: Path) -> list[int]:
    names = (re.fullmatch(r"iteration=(\d+)", path.name) for path in table_folder.glob("iteration=*"))
    return sorted(int(name[1]) for name in names if name)


def tables_in(run: Path) -> list[str]:
    return sorted({path.parent.name for path in run.glob("*/iteration=*")})


def read_run_file(run: Path) -> dict[str, Any]:
    """The content of `run.json`, if it is ours and of a format that this version knows."""
    path = run / RUN_FILE
    if not run.exists():
        raise InputError(f"{run}: no such folder")
    if not path.is_file():
        raise InputError(f"{run}: not a run's folder; it has no {RUN_FILE}")
    try:
        record = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: damaged: {error.msg}") from None
    except RecursionError:
        raise InputError(f"{path}: damaged: nested too deeply") from None
    match record:
        case {"format": int(version)} if version > FORMAT:
            raise InputError(f"{path}: format {version} is newer than this planner's {FORMAT}; upgrade it")
        case {"format": int(), "versions": {"planner": _}}:
            return record
    raise InputError(f"{path}: not written by planner")
