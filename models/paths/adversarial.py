"""The learner of goalGAIL (Ding et al., arXiv 1906.05838): a discriminator, a critic, and the policy.

The policy starts as a predictor that was *cloned*, that is, trained to imitate recorded pilots. Its action
is a *hop*: the first seconds of the path that it predicts. A hop earns 1 for meeting the goal, and loses a
little for each nat by which the discriminator doubts that a pilot flew it. The critic learns the return of
those rewards, and the policy climbs the critic, as in DDPG. The encoder stays as it was cloned, so each
situation is encoded once, and an update costs little.
"""

from copy import deepcopy
from typing import NamedTuple

import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from models.paths.network import SUMMARY, OwnFrame, Predictor, summary
from models.paths.training import Recorded, adam, descend, mean_errors, tensors

DISCOUNT, DOUBT_COST, MOST_DOUBT = 0.92, 0.03, 4.0
# A crash is worth the most doubt for ever. If it were worth more, it would be a way to escape the doubt.
CRASH_WORTH = -DOUBT_COST * MOST_DOUBT / (1 - DISCOUNT)
POLICY_RATE, JUDGE_RATE = 2e-4, 1e-3  # learning rates; the *judges* are the discriminator and the critic
TARGET_SHARE = 0.05  # of the way to the critic that its slow copy moves at each update (Polyak averaging)
CRITIC_WEIGHT = 0.15  # against the cloning loss in km, which holds the policy near what the critic has seen
CRITIC_HEAD_START = 200  # updates before the policy heeds the critic
HOP_KM = (0.1, 0.2, 0.04)  # how far a hop of 20 s usually ends from straight flight: ahead, aside and up
EXPLORATION = 0.5  # the noise at a hop's end, as a share of HOP_KM
_WIDTH = 128


class Hops(NamedTuple):
    rows: NDArray
    """(..., inputs): the situation before each hop, as one flat vector."""
    codes: NDArray
    """(..., code_width): its encoding."""
    offsets: NDArray
    """(..., points, 3): the hop, as offsets from straight flight in the aircraft's own frame."""


class _Examples(NamedTuple):
    """What pilots flew, as in `Hops` but for the whole horizon. The points of a hop are always recorded."""

    rows: Tensor
    codes: Tensor
    offsets: Tensor
    weights: Tensor
    """(B, points): 0 for a point after the end of the recording."""


class Adversarial:
    """Trains the decoder of a cloned `predictor`, whose hops last `hop_s` seconds."""

    def __init__(self, predictor: Predictor, hop_s: int) -> None:
        self._policy, self._design = predictor.eval(), predictor.design
        self._seconds = torch.arange(self._design.step_s, hop_s + 1, self._design.step_s)
        inputs = SUMMARY + 1 + self._design.goals + 3  # as in `_describe`: summary, side, goal, end
        self._discriminator, self._critic = _judge(inputs), _judge(inputs)
        self._slow_critic = deepcopy(self._critic).requires_grad_(False)
        self._optimisers = {
            "discriminator": adam(self._discriminator, JUDGE_RATE),
            "critic": adam(self._critic, JUDGE_RATE),
            "policy": adam(predictor.decoder, POLICY_RATE),
        }
        self._watched: _Examples | None = None
        self._updates = 0

    @torch.no_grad()
    def watch(self, pilots: Recorded) -> None:
        """Add to the examples of what pilots do. Each must be recorded for a whole hop."""
        seen, _, offsets, weights = tensors(pilots, self._design)
        new = _Examples(torch.from_numpy(pilots.rows), self._policy.encode(seen), offsets, weights)
        self._watched = (
            _Examples(*map(torch.cat, zip(self._watched, new, strict=True))) if self._watched else new
        )

    @torch.no_grad()
    def act(self, rows: NDArray, explore: bool) -> tuple[Hops, NDArray]:
        """The policy's hops from `rows` (B, inputs), and their points (B, points, 3) over the ground."""
        seen = self._design.situations(torch.from_numpy(rows))
        codes = self._policy.encode(seen)
        offsets = self._hop(torch.from_numpy(rows), codes)
        if explore:  # the noise grows as a steady acceleration would
            growth = (self._seconds / self._seconds[-1]).square()[:, None]
            offsets = offsets + EXPLORATION * torch.tensor(HOP_KM) * torch.randn(len(rows), 1, 3) * growth
        points = OwnFrame(seen.track).paths(offsets[:, None], self._seconds)[:, 0]
        return Hops(rows, codes.numpy(), offsets.numpy()), points.numpy()

    def update(self, hops: Hops, following: Hops, met_goal: NDArray, crashed: NDArray) -> float:
        """Train each network for one step on B of the policy's `hops`. Returns the discriminator's accuracy.

        `following` has the situations that they led to. `met_goal` and `crashed` are Booleans (B,).
        """
        assert self._watched, "`watch` must come first"
        rows, codes, offsets = map(torch.from_numpy, hops)
        chosen = torch.randint(len(self._watched.rows), (len(rows),))
        pilot_rows, pilot_codes, pilot_offsets, pilot_weights = (part[chosen] for part in self._watched)
        pilot_goals, ours = self._design.situations(pilot_rows).goal, self._describe(rows, offsets)

        # The policy always has a goal, so an example without one would give itself away as a pilot's.
        real = self._discriminator(self._describe(pilot_rows, pilot_offsets)[pilot_goals.any(dim=1)])
        fake = self._discriminator(ours)
        doubt = functional.softplus(-fake.detach()).clamp(max=MOST_DOUBT)
        loss = functional.softplus(torch.cat([-real, fake])).mean()
        descend(self._optimisers["discriminator"], loss)

        with torch.no_grad():
            next_rows, next_codes = torch.from_numpy(following.rows), torch.from_numpy(following.codes)
            onward = self._slow_critic(self._describe(next_rows, self._hop(next_rows, next_codes)))
            # The goal pays 1 once, so no true return is higher.
            onward = torch.where(torch.from_numpy(crashed), CRASH_WORTH, DISCOUNT * onward.clamp(max=1))
            target = torch.where(torch.from_numpy(met_goal), 1, onward) - DOUBT_COST * doubt
        descend(self._optimisers["critic"], functional.mse_loss(self._critic(ours), target))
        for slow, fast in zip(self._slow_critic.parameters(), self._critic.parameters(), strict=True):
            slow.lerp_(fast.detach(), TARGET_SHARE)

        predicted, _ = self._policy.decode(pilot_codes, pilot_goals)
        loss = mean_errors(predicted, pilot_offsets, pilot_weights).mean()
        self._updates += 1
        if self._updates > CRITIC_HEAD_START:
            loss = loss - CRITIC_WEIGHT * self._critic(self._describe(rows, self._hop(rows, codes))).mean()
        descend(self._optimisers["policy"], loss)
        return torch.cat([real > 0, fake < 0]).float().mean().item()

    def _hop(self, rows: Tensor, codes: Tensor) -> Tensor:
        """(B, points, 3): the policy's hops. A predictor that is told its goal predicts only one future."""
        futures, _ = self._policy.decode(codes, self._design.situations(rows).goal)
        return futures[:, 0, : len(self._seconds)]

    def _describe(self, rows: Tensor, offsets: Tensor) -> Tensor:
        """The place, the goal and the hop's end. Anything finer would betray a recording by its jitter."""
        seen = self._design.situations(rows)
        frame, end = OwnFrame(seen.track), offsets[:, len(self._seconds) - 1] / torch.tensor(HOP_KM)
        side = (
            3 * frame.now[:, 1:2]
        ).tanh()  # of the runway's line: 0 on it, and nearly 1 or -1 from 1 km off
        return torch.cat([summary(frame, self._design), side, seen.goal, end], dim=1)


def _judge(inputs: int) -> nn.Module:
    """A small network that gives one score (B,) for each row (B, inputs)."""
    hidden = [nn.Linear(inputs, _WIDTH), nn.SiLU(), nn.Linear(_WIDTH, _WIDTH), nn.SiLU()]
    return nn.Sequential(*hidden, nn.Linear(_WIDTH, 1), nn.Flatten(0))
