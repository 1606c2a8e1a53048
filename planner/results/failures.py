"""What `planner stress` found: the file `stress.json`, and the same in words."""

from __future__ import annotations

import json
import shlex
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from planner.errors import InputError
from planner.files.atomic import replacing
from planner.results.layout import read_json
from planner.results.location import Place, locate
from planner.results.reader import finished_iteration

__all__ = ["read_failures"]

FORMAT, FAILURES_FILE = 1, "stress.json"
METHODS = {"plain": "plain sampling", "importance": "importance sampling", "splitting": "adaptive splitting"}
_MOST_LISTED = 10


@dataclass(frozen=True)
class Cause:
    rule: str
    """Or `goal`."""
    cause: str
    """The predicate that decided the rule, or how the goal was missed."""
    rate: float
    low: float
    high: float
    found: int
    saved: int
    episode: int
    """The first of those that are saved."""
    aircraft: int


@dataclass(frozen=True)
class CloseCall:
    """The least margin of a way to fail that no flight took."""

    rule: str
    cause: str
    margin: float
    episode: int
    aircraft: int


@dataclass(frozen=True)
class Failures:
    failure_rate: float
    low: float
    high: float
    method: str
    flights: int
    found: int
    """Of the flights, those that failed."""
    plain_episodes: int
    plain_high: float
    """The upper bound from these unsteered episodes alone, which needs no margin to give warning."""
    causes: list[Cause]
    close_calls: list[CloseCall]

    def record(self) -> dict[str, Any]:
        return {"format": FORMAT, **asdict(self)}

    def write(self, file: Path) -> None:
        with replacing(file) as temporary:
            temporary.write_text(json.dumps(self.record(), indent=2) + "\n", encoding="utf-8")

    def verdict(self) -> list[str]:
        searched = f"The search flew {self.flights:,} flights, of which {self.found:,} failed."
        if not self.failure_rate:
            bound = f"With 95% confidence, the rate of failure is under {odds(self.high)}"
            few = "Too few of them were found to weigh. " * bool(self.found)
            return [searched, f"{few}{bound}, as none of {self.plain_episodes:,} unsteered episodes failed."]
        interval = f"95% interval {odds(self.low)} to {odds(self.high)}"
        if not is_telling(self.failure_rate, self.high):
            return [searched, f"Too few of them were found to weigh, so the rate has only a {interval}."]
        lines = [
            f"The rate of failure is {odds(self.failure_rate)} ({interval}), by {METHODS[self.method]}.",
            searched,
        ]
        if self.method != "plain":
            lines.append(
                "A failure of which no margin gives warning may have been missed. The "
                f"{self.plain_episodes:,} unsteered episodes put the rate under {odds(self.plain_high)}."
            )
        return lines

    def listing(self) -> list[str]:
        """The likeliest causes, or else the closest calls."""
        rows: list[tuple[str, Cause | CloseCall]]
        rows = [
            (odds(each.rate) if is_telling(each.rate, each.high) else "rare", each) for each in self.causes
        ]
        rows = rows or [(f"kept by {each.margin:.3g}", each) for each in self.close_calls]
        lines = [f"{head:>18}  {each.rule}: {each.cause} (episode {each.episode})" for head, each in rows]
        more = len(lines) - _MOST_LISTED
        return lines[:_MOST_LISTED] + [f"{'':>18}  and {more:,} more"] * (more > 0)


def is_telling(rate: float, high: float) -> bool:
    """An estimate that may be ten times too low would mislead. One plain failure gives about six."""
    return high < 10 * rate


def odds(rate: float) -> str:
    """Such as `12.5%` or `1 in 3,400`."""
    return f"{100 * rate:.3g}%" if rate >= 0.01 or not rate else f"1 in {float(f'{1 / rate:.3g}'):,.0f}"


def replay_command(run: Place, settings: dict[str, Any], episode: int | str = 0) -> str:
    classes = [
        word for name in ("task", "network") if settings.get(name) for word in (f"--{name}", settings[name])
    ]
    return shlex.join(["planner", "replay", str(run), "--episode", str(episode), *map(str, classes)])


def read_failures(run: str | Place) -> Failures:
    """What the search in this folder found."""
    finished_iteration(run := locate(run), None)
    if not (file := run / FAILURES_FILE).is_file():
        raise InputError(f"{run}: it has no {FAILURES_FILE}, which `planner stress` writes")
    match read_json(file):
        case {"format": int(version)} if version > FORMAT:
            raise InputError(f"{file}: format {version} is newer than this planner's {FORMAT}; upgrade it")
        case {"format": int(), "causes": list(causes), "close_calls": list(calls), **rest}:
            with suppress(TypeError, KeyError, ValueError):
                lists = [Cause(**each) for each in causes], [CloseCall(**each) for each in calls]
                figures: dict[Any, Any] = rest
                failures = Failures(**figures, causes=lists[0], close_calls=lists[1])
                if failures.verdict() + failures.listing():  # which fails on a value of the wrong kind
                    return failures
    raise InputError(f"{file}: damaged: not as planner wrote it")
