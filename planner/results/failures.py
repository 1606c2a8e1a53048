"""What `planner stress` found: the file `stress.json`, and the same in words."""

import math
import shlex
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

from planner.errors import InputError
from planner.results.intervals import TAIL
from planner.results.layout import FAILURES_FILE, read_json
from planner.results.location import Place, locate
from planner.results.reader import finished_iteration

FORMAT = 2
FEWEST = 6
"""The effective number of samples from which a search concludes anything."""
_MOST_LISTED = 10


@dataclass(frozen=True)
class Cause:
    """One way to fail, with its rate. Its intervals and its count `found` are as in `Failures`."""

    rule: str
    """The rule that was broken, or `goal` if the goal was missed."""
    cause: str
    """The predicate that decided the rule, or how the goal was missed."""
    rate: float
    low: float
    high: float
    steered_low: float
    steered_high: float
    found: int
    saved: int
    episode: int
    """The first of the `saved` failures that have this cause."""
    aircraft: int

    def rate_or_bound(self) -> str:
        return odds(self.rate) if is_informative(self.rate, self.steered_high) else f"under {odds(self.high)}"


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
    """The 95% interval that assumes nothing."""
    steered_low: float
    steered_high: float
    """The narrower one, which takes failures to give warning. It is the same if steering gained nothing."""
    method: str
    flights: int
    found: int
    """How many of the flights failed."""
    plain_episodes: int
    """How many episodes were not steered. `low` and `high` rest on these."""
    causes: list[Cause]
    close_calls: list[CloseCall]

    @property
    def plain_high(self) -> float:
        """The upper bound that assumes nothing."""
        return self.high

    @property
    def gained(self) -> bool:
        """Whether steering narrowed any interval."""
        rates: list[Failures | Cause] = [self, *self.causes]
        return any((each.steered_low, each.steered_high) != (each.low, each.high) for each in rates)

    def record(self) -> dict[str, Any]:
        return {"format": FORMAT, **asdict(self), "plain_high": self.plain_high}

    def verdict(self) -> list[str]:
        def stated(low: float, high: float) -> str:
            if is_informative(self.failure_rate, high):
                return f"{odds(self.failure_rate)} (95% interval: {odds_between(low, high)})"
            return f"{odds_between(low, high)}, with 95% confidence"

        lines = [f"The rate of failure is {stated(self.low, self.high)}."]
        if self.gained:
            steered = stated(self.steered_low, self.steered_high)
            lines.append(f"Steered estimate, if no failure comes without warning: {steered}.")
        searched = f"The search flew {self.flights:,} flights, of which {self.found:,} failed."
        return [*lines, f"{searched} Unsteered episodes: {self.plain_episodes:,}."]

    def listing(self) -> list[str]:
        """The likeliest causes, or else the closest calls."""
        rows: list[tuple[str, Cause | CloseCall]]
        rows = [(each.rate_or_bound(), each) for each in self.causes]
        rows = rows or [(f"kept by {each.margin:.3g}", each) for each in self.close_calls]
        lines = [f"{head:>20}  {each.rule}: {each.cause} (episode {each.episode})" for head, each in rows]
        if len(lines) > _MOST_LISTED:
            lines[_MOST_LISTED:] = [f"{'':>20}  and {len(lines) - _MOST_LISTED:,} more"]
        return [f"By cause{', as steered' * self.gained}:", *lines] if self.causes else lines


def is_informative(rate: float, high: float) -> bool:
    """Whether to state a rate, and not only its bound. One that may be ten times too low would mislead.

    A single failure among plain flights has a bound of about six times its rate, so it is stated.
    """
    return high < 10 * rate


def odds(rate: float) -> str:
    """A rate in words, such as `12.5%` or `1 in 3,400`."""
    return f"{100 * rate:.3g}%" if rate >= 0.01 or not rate else f"1 in {float(f'{1 / rate:.3g}'):,.0f}"


def odds_between(low: float, high: float) -> str:
    return f"{odds(low)} to {odds(high)}" if low else f"under {odds(high)}"


def replay_command(run: Place, settings: dict[str, Any], episode: int | str = 0) -> str:
    words = ["planner", "replay", str(run), "--episode", str(episode)]
    for name in filter(settings.get, ("task", "network")):
        words += [f"--{name}", str(settings[name])]
    return shlex.join(words)


def read_failures(run: str | Place) -> Failures:
    """What the search in this folder found."""
    finished_iteration(run := locate(run), None)
    if not (file := run / FAILURES_FILE).is_file():
        raise InputError(f"{run}: it has no {FAILURES_FILE}, which `planner stress` writes")
    match read_json(file, FORMAT):
        case {"format": int(version), "causes": list(), "close_calls": list()} as stored:
            with suppress(TypeError, KeyError, ValueError):
                record = _from_format_1(stored) if version == 1 else stored
                figures = {name: record[name] for name in record.keys() - {"format", "plain_high"}}
                figures["causes"] = [Cause(**each) for each in record["causes"]]
                figures["close_calls"] = [CloseCall(**each) for each in record["close_calls"]]
                failures = Failures(**figures)
                failures.verdict(), failures.listing()  # these raise if a value has the wrong type
                return failures
    raise InputError(f"{file}: damaged: not as planner wrote it")


def _from_format_1(record: dict[str, Any]) -> dict[str, Any]:
    """Convert a result of format 1. Its only interval was steered, and its bound for no failure one-sided.

    It also trusted the weights of a cause that it had met only a few times, perhaps by luck.
    """
    episodes, ceiling = record["plain_episodes"], record["plain_high"]
    if math.isclose(ceiling, 1 - (2 * TAIL) ** (1 / episodes)):
        ceiling = 1 - TAIL ** (1 / episodes)

    def widened(row: dict[str, Any], causes: list[dict[str, Any]]) -> dict[str, Any]:
        is_steered = record["method"] != "plain"
        is_bound = row["high"] == record["plain_high"]
        is_lucky = is_steered and any(cause["found"] < FEWEST for cause in causes)
        high = max(ceiling, row["high"]) if is_bound or is_lucky else row["high"]
        headline = {"low": 0.0, "high": max(ceiling, high)} if is_steered else {"high": high}
        return row | {"steered_low": row["low"], "steered_high": high} | headline

    return widened(record, record["causes"]) | {"causes": [widened(row, [row]) for row in record["causes"]]}
