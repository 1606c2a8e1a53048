"""Which job runs next, and what becomes of one that fails. Knows nothing of Ray."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

from cluster.errors import CrewError
from cluster.link import Predict

Job = Callable[[Predict], Iterable[Any]]

DIVIDE_AFTER = 2  # failures in a row; one is more likely the machine's fault than the job's
GIVE_UP_AFTER = 4
MOST_BLAMELESS_DEATHS = 40  # in a row, of actors that had not begun the job


class Divisible(ABC):
    """A job that can be cut up, so that the part which always fails is found and the rest is still done."""

    @abstractmethod
    def __call__(self, predict: Predict) -> Iterable[Any]: ...

    def rehearse(self, predict: Predict) -> None:  # noqa: B027
        """Before another try, do a little work that is known to be safe, and that loads all the job needs."""

    @abstractmethod
    def after(self, items: int) -> Self | None:
        """The work that is left once the first `items` have been yielded, if any."""

    @abstractmethod
    def parts(self) -> Sequence[Self]:
        """Smaller jobs that together do this one's work, or none if it is the smallest."""

    @abstractmethod
    def abandoned(self, error: Exception) -> Any:
        """The item that stands for this smallest job. Raise to end the run instead."""


class Begun:
    """Sent when a job that has failed before is about to run. Only from then on is a death its fault."""


@dataclass(frozen=True)
class Progress:
    """A `Divisible` job may yield these at any time. Each reaches the caller, and counts as `items` items."""

    items: int


@dataclass(eq=False)
class Ticket:
    """A job, and how its tries have gone."""

    job: Job
    delivered: int = 0
    """Items that the caller has, and that another try must not yield again."""
    failures: int = 0
    """How often the job has failed since it last delivered an item."""
    failed_on: str | None = None
    """The node of its last failure, which the next try avoids if it can."""
    begun: bool = False
    blameless_deaths: int = 0
    """How many actors in a row died before they had `begun` this try."""

    def deliver(self, items: int = 1) -> None:
        if items:
            self.delivered, self.failures = self.delivered + items, 0


class Backlog:
    """The jobs to start. Those that have failed come first, and others are drawn only when needed."""

    def __init__(self, jobs: Iterable[Job]) -> None:
        self._fresh, self._tickets = iter(jobs), deque[Ticket]()

    def first(self) -> Ticket | None:
        if not self._tickets and (job := next(self._fresh, None)) is not None:
            self._tickets.append(Ticket(job))
        return self._tickets[0] if self._tickets else None

    def take(self) -> Ticket:
        return self._tickets.popleft()

    def take_back(self, ticket: Ticket, error: Exception, node: str, died: bool) -> Iterator[Any]:
        """Queue the rest of a job whose actor `died` or which raised `error`, or yield what stands for it."""
        job, failures = ticket.job, ticket.failures + 1
        if not died and (isinstance(error, CrewError) or not isinstance(job, Divisible)):
            raise error
        if died and ticket.failures and not ticket.begun:
            if ticket.blameless_deaths >= MOST_BLAMELESS_DEATHS:
                raise CrewError(f"{MOST_BLAMELESS_DEATHS} workers in a row were lost before they began a job")
            ticket.failed_on, ticket.blameless_deaths = node, ticket.blameless_deaths + 1
            self._tickets.appendleft(ticket)
        elif not isinstance(job, Divisible):
            if failures >= GIVE_UP_AFTER:
                raise CrewError(f"a job failed {failures} times in a row: {error}") from error
            self._tickets.appendleft(Ticket(job, ticket.delivered, failures, node))
        elif rest := job.after(ticket.delivered):
            if failures >= DIVIDE_AFTER and (parts := rest.parts()):
                self._tickets.extendleft(Ticket(part, 0, DIVIDE_AFTER - 1, node) for part in reversed(parts))
            elif failures < GIVE_UP_AFTER:
                self._tickets.appendleft(Ticket(rest, 0, failures, node))
            else:
                yield rest.abandoned(error)
