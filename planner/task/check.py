"""Try a user's task on a few random episodes, so that a mistake in it is one message and not a wrong plan."""

import inspect
import re
from collections.abc import Mapping
from contextlib import suppress
from copy import deepcopy
from difflib import get_close_matches
from io import BytesIO
from numbers import Integral, Real
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from planner import stl
from planner.errors import InputError
from planner.stl.formula import Formula
from planner.task.actions import ActionSpace
from planner.task.user_code import UserClass, described, load_class, users_line

EPISODES, MOST_MOVES = 23, 100  # a batch that is unlikely to be as long as a state is wide
LONGEST_EPISODE = 10_000
MOST_NOISE = 100_000  # numbers in one episode
COLUMNS = ("episode", "aircraft", "iteration", "t", "action")
"""The tables' own, which no signal may be called. Vector actions add `action_0` and so on."""
REQUIRED = ("actions", "max_moves", "starts", "step", "signals")
OPTIONAL = ("goal", "legal", "noises", "dt", "cost", "policy")
MEMBERS = REQUIRED + OPTIONAL
OTHER_NAMES = {
    "action_space": "actions",
    "max_steps": "max_moves",
    "timestep": "dt",
    "time_step": "dt",
    "d_t": "dt",
}
"""What other libraries call some of the members."""


def check_task(task: Any) -> None:
    """Raise an `InputError`, with the file and the line, at the first mistake that is found in `task`.

    It is the class, an instance of it, `FILE.py:CLASS` or `module:CLASS`.
    """
    check_sendable(*tried_task(task))


def tried_task(task: Any) -> tuple[UserClass, Any]:
    """The class of a `task` as `check_task` takes it, and an instance that has passed the trial."""
    is_class = isinstance(task, str | type)
    code = load_class(task if is_class else type(task), "the task")
    return code, tried_problem(code, None if is_class else task)


def tried_problem(code: UserClass, problem: Any = None) -> Any:
    """`problem`, or else a new instance of the user's class, once it has passed the trial."""
    with code.blamed("__init__"):
        problem = code.cls() if problem is None else problem
    with code.blamed(), np.errstate(all="ignore"):
        _Trial(code, problem).run()
    return problem


def check_sendable(code: UserClass, thing: object) -> None:
    """Refuse an object of the user's that cannot be pickled for Ray's workers."""
    import cloudpickle  # type: ignore[import-untyped]

    try:
        cloudpickle.dump(thing, BytesIO())
    except Exception as error:
        cause = f"{code.name} cannot be sent to the workers: {described(error)}"
        raise InputError(f"{code.where('__init__')}: {cause}") from error


class _Trial:
    """Plays random episodes, and checks each answer of the user's code on the way."""

    def __init__(self, code: UserClass, problem: Any) -> None:
        self._code, self._problem, self._rng = code, problem, np.random.default_rng(0)
        self._names: list[str] = []
        """The signals' names, from the first call."""

    def run(self) -> None:
        self._check_spelling()
        self._space = self._check_members()
        self._starts(1)
        states = self._starts(EPISODES)
        signals = self._signals(states)
        goal = self._goal()
        for _ in range(min(self._problem.max_moves, MOST_MOVES)):
            legal = self._legal(states)
            playing = legal.any(axis=1)
            if goal:  # what lies beyond it is never played
                playing &= ~goal.holds({name: v[:, np.newaxis] for name, v in signals.items()})[:, 0]
            if not playing.any():
                break
            states, legal, space = states[playing], legal[playing], self._space
            chosen = space.menu[(self._rng.random(legal.shape) + legal).argmax(axis=1)]
            actions = space.as_actions(space.draw(len(states), self._rng) if space.is_vector else chosen)
            if self._has("cost"):
                self._answer("cost", "one number a row, of shape", states.shape[:1], states, actions)
            if self._has("policy"):
                self._policy(states)
            states = self._step(states, actions)
            signals = self._signals(states)

    def _check_spelling(self) -> None:
        """Refuse a name that is nearly that of a missing member, unless the task's own code uses it."""
        missing = [name for name in MEMBERS if not hasattr(self._problem, name)]
        unused = set(dir(self._problem)) - set(MEMBERS) - self._code.names_read()
        for name in sorted(name for name in unused if not name.startswith("_")):
            meant = get_close_matches(OTHER_NAMES.get(name.lower(), name.lower()), missing, 1, cutoff=0.75)
            if meant:
                self._refuse(name, f"is never used; did you mean `{meant[0]}`? If not, rename it `_{name}`")

    def _check_members(self) -> ActionSpace:
        try:
            space = ActionSpace.of(actions := getattr(self._problem, "actions", None))
        except ValueError as error:
            self._refuse("actions", f"{error}, {_found(actions)}")
        moves: Any = getattr(self._problem, "max_moves", None)
        dt = getattr(self._problem, "dt", 1)
        is_whole = isinstance(moves, Integral) and not isinstance(moves, bool)
        if not is_whole or not 1 <= moves <= LONGEST_EPISODE:
            self._refuse(
                "max_moves", f"must be a whole number from 1 to {LONGEST_EPISODE:,}, {_found(moves)}"
            )
        if not isinstance(dt, Real) or not 0 < float(dt) < np.inf:
            self._refuse("dt", f"must be a positive number of seconds, not {_shown(dt)}")
        if space.is_vector and self._has("legal"):
            advice = "for vectors, write a rule or clip in `step`"
            self._refuse("legal", f"needs actions that are one integer; {advice}")
        noises, most = getattr(self._problem, "noises", 0), MOST_NOISE // int(moves)
        if not isinstance(noises, Integral) or not 0 <= int(noises) <= most:
            self._refuse("noises", f"must be a whole number from 0 to {most:,}, not {_shown(noises)}")
        for name, arguments in ("starts", "count, rng"), ("step", "states, actions"), ("signals", "states"):
            if not self._has(name):
                self._refuse(name, f"is missing; write `def {name}(self, {arguments})`")
        try:
            inspect.signature(self._problem.step).bind(*range(3 if noises else 2))
        except TypeError:
            usage = "`def step(self, states, actions, noise)` goes with `noises = N`"
            self._refuse("step", f"must take {'noise too' if noises else 'states and actions'}; {usage}")
        return space

    def _goal(self) -> Formula | None:
        if (text := getattr(self._problem, "goal", None)) is None:
            return None
        if not isinstance(text, str):
            self._refuse("goal", f'must be text such as "{self._names[0]} > 1", not {_shown(text)}')
        source = f"{self._code.where('goal')}: {self._code.name}.goal"
        goal, *others = stl.parse_rules(text, source, self._names).rules.values()
        if others or not goal.is_timeless:
            self._refuse("goal", "must be one condition on the present state; put the rest in --rules")
        return goal

    def _starts(self, count: int) -> NDArray:
        with self._code.blamed("starts"):
            first, again = (deepcopy(self._problem.starts(count, np.random.default_rng(1))) for _ in range(2))
        if not isinstance(first, tuple | list) or len(first) != 2:
            self._refuse("starts", f"must return the states and a key for each, not {_shown(first)}")
        states, keys = self._numbers("starts", first[0]), first[1]
        if states.ndim != 2 or len(states) != count or not states.size:
            self._refuse("starts", f"must return states of shape ({count}, S), not {states.shape}")
        if np.shape(keys) != (count,):
            self._refuse("starts", f"must return a list of {count} keys, not {_shown(keys)}")
        if not np.isfinite(states).all():
            self._refuse("starts", f"returned the state {_listed(states[~np.isfinite(states).all(1)][0])}")
        if not np.array_equal(states, again[0]) or list(keys) != list(again[1]):
            self._refuse("starts", "is not repeatable; take all chance from its `rng`")
        return states

    def _step(self, states: NDArray, actions: NDArray) -> NDArray:
        noises = getattr(self._problem, "noises", 0)
        given = states, actions, *[self._rng.standard_normal((len(states), noises))] * bool(noises)
        return self._answer("step", "states of shape", states.shape, *given)

    def _signals(self, states: NDArray) -> dict[str, NDArray]:
        answer = self._call("signals", states)
        if not isinstance(answer, Mapping) or not answer:
            self._refuse("signals", f"must return a dict of arrays by their names, not {_shown(answer)}")
        self._names = self._names or list(answer)
        if answer.keys() != set(self._names):
            self._refuse("signals", f"returned {self._names} at first, and later {list(answer)}")
        signals = {name: self._numbers("signals", values) for name, values in answer.items()}
        for name, values in signals.items():
            if not isinstance(name, str) or not name.isidentifier():
                self._refuse("signals", f"returned {name!r}, which a rule cannot name; use letters and _")
            if name in COLUMNS or (self._space.is_vector and re.fullmatch(r"action_\d+", name)):
                self._refuse("signals", f"returned {name!r}, which the result tables need; rename it")
            if values.shape != states.shape[:1]:
                self._refuse("signals", f"must give {name} the shape {states.shape[:1]}, not {values.shape}")
            if len(rows := np.flatnonzero(np.isnan(values))):
                self._refuse_nan("signals", f"{name} = nan", states[rows[:1]])
        self._check_pure("signals", signals, states)
        return signals

    def _legal(self, states: NDArray) -> NDArray:
        shape = len(states), len(self._space.menu)
        if not self._has("legal"):
            return np.ones(shape, bool)
        legal = self._numbers("legal", self._call("legal", states))
        if legal.shape != shape or not np.isin(legal, (0, 1)).all():
            self._refuse("legal", f"must return booleans of shape {shape}, not {legal.dtype} {legal.shape}")
        self._check_pure("legal", legal, states)
        return legal.astype(bool)

    def _policy(self, states: NDArray) -> None:
        space = self._space
        shape = (len(states), space.axes) if space.is_vector else (len(states),)
        actions = self._answer("policy", "actions of shape", shape, states)
        if not space.is_continuous and (space.as_actions(space.as_controls(actions)) != actions).any():
            self._refuse("policy", "must return only actions that `actions` allows")

    def _has(self, method: str) -> bool:
        return callable(getattr(self._problem, method, None))

    def _answer(self, method: str, what: str, shape: tuple[int, ...], *arrays: NDArray) -> NDArray:
        """Call a method that must give finite numbers of this `shape`. Messages call them `what`."""
        answer = self._numbers(method, self._call(method, *arrays))
        if answer.shape != shape:
            self._refuse(method, f"must return {what} {shape}, not {answer.shape}")
        for row in np.flatnonzero(~np.isfinite(answer.reshape(len(answer), -1)).all(axis=1)):
            self._refuse_nan(method, _listed(answer[row]), *(each[[row]] for each in arrays))
        self._check_pure(method, answer, *arrays)
        return answer

    def _call(self, method: str, *arrays: NDArray) -> Any:
        """Call a method on copies, and refuse it if it changes them."""
        given = [array.copy() for array in arrays]
        with self._code.blamed(method):
            answer = deepcopy(getattr(self._problem, method)(*given))
        if not all(map(np.array_equal, arrays, given)):
            frozen = (np.broadcast_to(array, array.shape) for array in arrays)
            self._refuse(method, "changes its input; work on a copy", self._failing_line(method, *frozen))
        return answer

    def _check_pure(self, method: str, answer: Any, *arrays: NDArray) -> None:
        """Refuse a method whose `answer` differs at a second call, or in a smaller batch."""
        if not np.array_equal(_table(answer), _table(self._call(method, *arrays))):
            remedy = "; to take chance, set `noises = N` and give it a third argument" * (method == "step")
            self._refuse(method, f"is not repeatable: called twice alike, it gave two answers{remedy}")
        rows = self._rng.permutation(len(arrays[0]))[: self._rng.choice([1, len(arrays[0]) // 2 + 1])]
        alone, together = _table(self._call(method, *(array[rows] for array in arrays))), _table(answer)[rows]
        # Matrix products round differently in a batch of another size.
        if alone.shape != together.shape or not np.allclose(alone, together, rtol=1e-4, atol=1e-5):
            self._refuse(method, "must treat each row by itself, but its answer changed with the batch")

    def _numbers(self, method: str, answer: Any) -> NDArray:
        array = np.array(None)
        with suppress(ValueError, TypeError, RuntimeError):
            array = np.asarray(answer)
        if array.dtype.kind not in "biuf":
            self._refuse(method, f"must return arrays of real numbers, not {_shown(answer)}")
        return array

    def _refuse_nan(self, method: str, answer: str, state: NDArray, *more: NDArray) -> NoReturn:
        with np.errstate(invalid="raise", divide="raise", over="raise"):
            line = self._failing_line(method, state, *more)
        given = f"the state {_listed(state[0])}" + "".join(
            f" and {name} {each[0]}" for name, each in zip(("action", "noise"), more, strict=False)
        )
        self._refuse(method, f"returned {answer} for {given}", line)

    def _failing_line(self, method: str, *arrays: NDArray) -> str | None:
        """The user's line at which a call raises. Callers make the mistake raise, in order to find it."""
        try:
            getattr(self._problem, method)(*arrays)
        except Exception as error:
            return users_line(error)
        return None

    def _refuse(self, member: str, cause: str, line: str | None = None) -> NoReturn:
        raise InputError(f"{line or self._code.where(member)}: {self._code.name}.{member} {cause}")


def _table(answer: Any) -> NDArray:
    columns = [answer[name] for name in sorted(answer)] if isinstance(answer, Mapping) else [answer]
    return np.column_stack(columns).astype(float)


def _listed(state: NDArray) -> str:
    return np.array2string(state, 10**6, 4, separator=", ", threshold=12)


def _found(value: object) -> str:
    return "and is missing" if value is None else f"not {_shown(value)}"


def _shown(value: object) -> str:
    if isinstance(value, np.ndarray):
        return f"an array {value.shape} of {value.dtype}"
    return text if len(text := repr(value)) < 40 and "\n" not in text else f"a {type(value).__name__}"
