"""Gymnasium's two interfaces to the same episodes. Both take the keywords of `Episodes`."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from planner.errors import InputError
from planner.flight import state as s
from planner.flight.state import Outcome
from planner.gym.aircraft import Deck, observation_of
from planner.gym.episodes import Episodes
from planner.gym.spaces import single_spaces

Info = dict[str, Any]

_OUTCOMES = np.array([outcome.name.lower() for outcome in Outcome], object)
_RENDERING = {"render_modes": ["rgb_array"], "render_fps": 20}


class PatternEnv(gymnasium.Env):
    """One flight at a time. A copy, deep or pickled, goes on exactly as the original would."""

    metadata = _RENDERING

    def __init__(self, render_mode: str | None = None, **settings: Any) -> None:
        self.render_mode, self._episodes = _checked_mode(render_mode), Episodes(1, **settings)
        self.observation_space, self.action_space = single_spaces()
        self._deck = self._episodes.deck(self.np_random)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[NDArray, Info]:
        super().reset(seed=seed)
        if self._deck.rng is not self.np_random:
            self._deck = self._episodes.deck(self.np_random)
        self._episodes.begin(0, self._deck)
        return self._episodes.observe()[0], self._info()

    def step(self, action: NDArray) -> tuple[NDArray, float, bool, bool, Info]:
        episodes = self._episodes
        if not episodes.learners or episodes.ended[0]:
            raise gymnasium.error.ResetNeeded("there is no flight under way; call reset")
        (reward,) = episodes.step([action], np.zeros(1, int)).tolist()
        return episodes.observe()[0], reward, bool(episodes.ended[0]), False, self._info()

    def render(self) -> Any:
        """Return a map of the episode as an RGB array, or None without a `render_mode`."""
        return self._episodes.picture(0) if self.render_mode else None

    def baseline(self) -> NDArray:
        """The action that the planner would take. Ask at every step, for it learns the flight from that."""
        return self._episodes.baseline()[0]

    def _info(self) -> Info:
        episodes, learner = self._episodes, self._episodes.learners[0]
        return {
            "margins": {name: float(own[0]) for name, (own, _) in episodes.margins(episodes.states).items()},
            "outcome": _OUTCOMES[int(learner.state[s.OUTCOME])],
            "is_success": bool(_successes(episodes.states)[0]),
            "goal": learner.start.goal,
            "own": observation_of(learner.state),
            "traffic": list(map(observation_of, learner.others)),
        }


class PatternVectorEnv(VectorEnv):
    """All flights advance in one batch. One that has ended begins again at the next step."""

    metadata = _RENDERING | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        num_envs: int = 1,
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        **settings: Any,
    ) -> None:
        self.render_mode, self._episodes = _checked_mode(render_mode), Episodes(num_envs, **settings)
        # As in `gymnasium.make`, -1 means no limit.
        self._most_steps = np.inf if max_episode_steps in (None, -1) else max_episode_steps or 0
        if self._most_steps < 1:
            raise InputError(f"max_episode_steps must be at least 1, not {max_episode_steps}")
        self.num_envs, self._decks = num_envs, [self._episodes.deck(self.np_random)] * num_envs
        self.single_observation_space, self.single_action_space = spaces = single_spaces()
        self.observation_space, self.action_space = (batch_space(space, num_envs) for space in spaces)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Info | None = None
    ) -> tuple[NDArray, Info]:
        """Begin new flights: everywhere, or where `options["reset_mask"]` is true.

        With one `seed`, they draw their episodes in turn from one sequence. With a list of seeds, each meets
        the episodes that a single environment with its seed would.
        """
        mask = np.asarray((options or {}).get("reset_mask", np.ones(self.num_envs, bool)))
        if mask.shape != (self.num_envs,) or mask.dtype != bool:
            raise InputError(f"reset_mask must be {self.num_envs} booleans, not {mask}")
        if not (mask.all() or self._episodes.learners):
            raise gymnasium.error.ResetNeeded("the first reset must begin every flight")
        rows = np.flatnonzero(mask).tolist()
        if seed is not None:
            self._seed(rows, seed)
        for row in rows:
            self._episodes.begin(row, self._decks[row])
        return self._episodes.observe(), self._info(mask)

    def step(self, actions: NDArray) -> tuple[NDArray, NDArray, NDArray, NDArray, Info]:
        episodes, rewards = self._episodes, np.zeros(self.num_envs)
        if not episodes.learners:
            raise gymnasium.error.ResetNeeded("there are no flights under way; call reset")
        over = episodes.ended | self._truncated()
        if not over.all():
            rewards[~over] = episodes.step(actions, np.flatnonzero(~over))
        for row in np.flatnonzero(over).tolist():
            episodes.begin(row, self._decks[row])
        info = self._info(np.ones(self.num_envs, bool))
        return episodes.observe(), rewards, episodes.ended, self._truncated(), info

    def render(self) -> Any:
        """Return a map of each episode as an RGB array, or None without a `render_mode`."""
        return tuple(map(self._episodes.picture, range(self.num_envs))) if self.render_mode else None

    def baseline(self) -> NDArray:
        """The action that the planner would take in each flight. Ask at every step."""
        return self._episodes.baseline()

    def _seed(self, rows: list[int], seed: int | Sequence[int | None]) -> None:
        if not isinstance(seed, Sequence | np.ndarray):
            super().reset(seed=seed)
            shared = self._episodes.deck(self.np_random)
            decks: dict[int, Deck] = dict.fromkeys(rows, shared)
        elif len(seed) == self.num_envs:
            seeds = {row: int(own) for row in rows if (own := seed[row]) is not None}
            decks = {row: self._episodes.deck(seeding.np_random(own)[0]) for row, own in seeds.items()}
        else:
            raise InputError(f"there are {self.num_envs} environments, but {len(seed)} seeds")
        self._decks = [decks.get(row, deck) for row, deck in enumerate(self._decks)]

    def _truncated(self) -> NDArray[np.bool_]:
        return self._episodes.states[:, s.ELAPSED] >= self._most_steps

    def _info(self, present: NDArray[np.bool_]) -> Info:
        """Gymnasium marks where a key is `present` with a second key, which begins with an underscore."""
        states, margins = self._episodes.states, {}
        for name, (values, in_force) in self._episodes.margins(states).items():
            margins[name], margins[f"_{name}"] = values, in_force & present
        outcomes = _OUTCOMES[states[:, s.OUTCOME].astype(int)]
        info = {"margins": margins, "outcome": outcomes, "is_success": _successes(states)}
        return info | {f"_{name}": present.copy() for name in info}


def _checked_mode(render_mode: str | None) -> str | None:
    if render_mode not in (None, "rgb_array"):
        raise InputError(f"render_mode must be 'rgb_array' or None, not {render_mode!r}")
    return render_mode


def _successes(states: NDArray) -> NDArray:
    return (states[:, s.OUTCOME] == Outcome.REACHED) & (states[:, s.UNMET] == 0)
