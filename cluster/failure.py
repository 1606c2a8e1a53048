"""Carry a job's exception to the driver with its type and message intact.

Ray would wrap it in a type and a message of its own, and pickle alone breaks on an exception whose
constructor takes other arguments than its message.
"""

from __future__ import annotations

import pickle
import traceback
from contextlib import suppress
from typing import Any

from cluster.errors import CrewError


class JobTraceback(Exception):
    """Shows where in the job the exception came from."""


class Failure:
    """A picklable record of an exception."""

    def __init__(self, error: Exception) -> None:
        self._traceback = "".join(traceback.format_exception(error))
        self._pickled = _pickle_faithfully(error)

    def error(self) -> Exception:
        error = pickle.loads(self._pickled)
        error.__cause__ = JobTraceback(f"\n{self._traceback}")
        return error


def _pickle_faithfully(error: Exception) -> bytes:
    from ray import cloudpickle

    for form in error, _WithoutConstructor(error):
        with suppress(Exception):
            pickled = cloudpickle.dumps(form)
            if str(pickle.loads(pickled)) == str(error):
                return pickled
    return pickle.dumps(CrewError(f"a job failed: {type(error).__name__}: {error}"))


class _WithoutConstructor:
    def __init__(self, error: Exception) -> None:
        self._error = error

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, (type(self._error), self._error.args), vars(self._error)


def _rebuild(kind: type[Exception], args: tuple[Any, ...]) -> Exception:
    error = kind.__new__(kind)
    error.args = args
    return error
