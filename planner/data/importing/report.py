"""What the user says of their tracks, and the report that an import gives back."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from planner.data.importing.formats import ROLES
from planner.errors import InputError, did_you_mean
from planner.files.dates import DateOrder

LONGEST_GAP_S = 300


@dataclass(frozen=True)
class ImportOptions:
    altitude_unit: Literal["ft", "m"] | None = None
    """The unit of the altitudes in files that do not state it themselves."""
    dates: DateOrder | None = None
    """How to read 01/02/2024."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """The name of the column for a role, such as `{"aircraft": "Glider"}`."""
    metar: Path | None = None
    """A table of times and METARs."""
    max_gap_s: float | None = None
    """A longer silence in flight is not bridged. None is 20, or more where a format thins its samples."""
    altitude_datum: Literal["sea", "ellipsoid", "pressure", "field"] | None = None
    """What altitudes are measured from, whatever their column's name says."""
    station: str | None = None
    """Whose reports to take from `metar`, if it holds several stations' and none is the airport's."""

    def check(self) -> None:
        if self.max_gap_s is not None and not 1 <= self.max_gap_s <= LONGEST_GAP_S:
            limits = f"from 1 to {LONGEST_GAP_S} seconds"
            raise InputError(f"--max-gap is {self.max_gap_s:g}, but must be {limits}")
        for role in self.columns:
            if role not in ROLES:
                raise InputError(f"--column: there is no role {role!r}; {did_you_mean(role, ROLES)}")


@dataclass
class ImportReport:
    """What an import kept, dropped and guessed."""

    kept: dict[str, int] = field(default_factory=dict)
    dropped: Counter[str] = field(default_factory=Counter)
    """How many of each kind, such as `rows without a position`."""
    first_dropped: dict[str, str] = field(default_factory=dict)
    """Where the first of each kind is."""
    read: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """The files that were read in each way."""
    guessed: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def drop(self, what: str, count: int, first: str = "") -> None:
        if count:
            self.dropped[what] += int(count)
            self.first_dropped.setdefault(what, first)

    def guess(self, what: str) -> None:
        if what not in self.guessed:
            self.guessed.append(what)

    def as_json(self) -> dict[str, Any]:
        account = {"read": self.read, "dropped": self.dropped, "guessed": self.guessed, "notes": self.notes}
        return {**self.kept, **account}

    def dropped_lines(self) -> list[str]:
        firsts = {what: f" (first: {first})" if first else "" for what, first in self.first_dropped.items()}
        return [f"{what}: {count:,}{firsts[what]}" for what, count in self.dropped.items()]

    def __str__(self) -> str:
        read = [
            f"{files[0] if len(files) == 1 else f'{len(files):,} files'}: {how}"
            for how, files in self.read.items()
        ]
        kept = [f"{what.replace('_', ' ')}: {count:,}" for what, count in self.kept.items()]
        sections = {
            "Read": read,
            "Kept": kept,
            "Dropped": self.dropped_lines() or ["nothing"],
            "Guessed": self.guessed or ["nothing"],
            "Notes": self.notes,
        }
        return "\n".join("\n  ".join([title, *lines]) for title, lines in sections.items() if lines)
