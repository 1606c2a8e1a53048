"""One network for every kind of path model: it encodes the situation, and then decodes accelerations.

A track is encoded as a vector of about unit size, in the aircraft's own frame. That is done by fixed
features, or by a temporal convolutional network (TCN; Bai et al., arXiv 1803.01271).
"""

from __future__ import annotations

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from models.network import Network
from models.paths.design import OBSERVED, Design, Situations
from models.weights import Arrays, PathPredictor, Weights

_STANDING_KM_S = 1e-4
DROPOUT = 0.05

SUMMARY = 7
HEADS, HEAD_WIDTH, LEAK = 4, 8, 0.2
_WAVES = 16

WIND_CODE = 9
ACCELERATIONS = (5e-4, 5e-4, 5e-5)
"""The accelerations that an output of 1 stands for, in km/s^2: ahead, to the left and up."""


class OwnFrame:
    """An aircraft's own axes: ahead, to its left and up. They move on as it moved while it was observed.

    A track is (B, OBSERVED, 3). Points and vectors are (B, ..., 3), or (B, ..., 2) without a height.
    """

    def __init__(self, track: Tensor) -> None:
        self.now, self.velocity = track[:, -1], (track[:, -1] - track[:, 0]) / (OBSERVED - 1)
        self.speed = self.velocity[:, :2].square().sum(dim=1, keepdim=True).sqrt()
        moving = self.velocity[:, :2] / self.speed.clamp(min=_STANDING_KM_S)
        self.ahead = torch.where(self.speed > _STANDING_KM_S, moving, moving.new_tensor([1.0, 0.0]))

    def turned(self, vectors: Tensor, back: bool = False) -> Tensor:
        """Turn vectors from the airport's axes to the aircraft's, or with `back` the other way."""
        cos, sin = self.ahead.T.reshape(2, -1, *[1] * (vectors.dim() - 1))
        x, y, sin = vectors[..., :1], vectors[..., 1:2], -sin if back else sin
        return torch.cat([x * cos + y * sin, y * cos - x * sin, vectors[..., 2:]], dim=-1)

    def offsets(self, path: Tensor, seconds: Tensor) -> Tensor:
        """How far `path` (B, P, 3) lies from flying straight and level for `seconds` (P,)."""
        return self.turned(path - self._straight_on(seconds))

    def paths(self, offsets: Tensor, seconds: Tensor) -> Tensor:
        """The reverse, for several futures (B, K, P, 3)."""
        return self.turned(offsets, back=True) + self._straight_on(seconds)[:, None]

    def _straight_on(self, seconds: Tensor) -> Tensor:
        level = self.velocity * self.velocity.new_tensor([1.0, 1.0, 0.0])
        return self.now[:, None] + level[:, None] * seconds[:, None]


class CausalConvolution(nn.Module):
    """Maps (T, B, inputs) to (T, B, outputs). Each tap is one matrix product, which skips the padding."""

    def __init__(self, inputs: int, outputs: int, kernel: int, dilation: int) -> None:
        super().__init__()
        bound = (inputs * kernel) ** -0.5
        taps = (torch.empty(inputs, outputs).uniform_(-bound, bound) for _ in range(kernel))
        self.taps, self.bias = nn.ParameterList(taps), nn.Parameter(torch.zeros(outputs))
        self._dilation = dilation

    def forward(self, samples: Tensor) -> Tensor:
        total = samples @ self.taps[0] + self.bias
        for tap in range(1, len(self.taps)):
            if (lag := tap * self._dilation) < len(samples):
                total = total + functional.pad(samples[:-lag] @ self.taps[tap], (0, 0, 0, 0, lag, 0))
        return total


class Level(nn.Module):
    def __init__(self, inputs: int, outputs: int, kernel: int, dilation: int) -> None:
        super().__init__()
        self.first = CausalConvolution(inputs, outputs, kernel, dilation)
        self.second = CausalConvolution(outputs, outputs, kernel, dilation)
        # Not a Linear: at a few channels its rounding depends on a row's place in the batch.
        self.shortcut = nn.Identity() if inputs == outputs else CausalConvolution(inputs, outputs, 1, 1)

    def forward(self, samples: Tensor) -> Tensor:
        hidden = functional.dropout(self.first(samples).relu(), DROPOUT, self.training)
        return self.second(hidden) + self.shortcut(samples)


class Tcn(nn.Module):
    """(B, T, widths[0]) to (B, T, widths[-1]), by levels whose dilations are 1, 2, 4 and so on."""

    def __init__(self, widths: tuple[int, ...], kernel: int) -> None:
        super().__init__()
        levels = (Level(*pair, kernel, 2**index) for index, pair in enumerate(pairwise(widths)))
        self.levels = nn.ModuleList(levels)

    def forward(self, samples: Tensor) -> Tensor:
        samples = samples.transpose(0, 1).contiguous()
        *hidden, output = self.levels
        for level in hidden:
            samples = level(samples).relu()
        # A ReLU here would soon leave many of the output level's few channels dead.
        return output(samples).transpose(0, 1)


def place(points: Tensor, design: Design) -> Tensor:
    """(..., 3): where `points` (..., 3) lie in the recorded area."""
    x, y, z = points[..., :1] - design.middle_km, points[..., 1:2], points[..., 2:] - design.level_km
    scale = design.reach_km / (x * x + y * y).sqrt().clamp(min=design.reach_km) / 2
    return torch.cat([x * scale, y * scale, (4 * z - 1).clamp(-3, 5)], dim=-1)


def summary(frame: OwnFrame, design: Design) -> Tensor:
    """(B, SUMMARY): the place, direction, speed and climb."""
    climb = _squash(500 * frame.velocity[:, 2:])
    return torch.cat([place(frame.now, design), frame.ahead, _squash(50 * frame.speed) - 1.5, climb], dim=1)


class TrackFeatures(nn.Module):
    """Tracks (B, OBSERVED, 3) to fixed features (B, width)."""

    width = SUMMARY + 1 + 2 * _WAVES + 3 * (OBSERVED - 1)
    waves: Tensor

    def __init__(self, design: Design) -> None:
        super().__init__()
        self._design = design
        self.register_buffer("waves", 2 * torch.randn(2, _WAVES))

    def forward(self, track: Tensor) -> Tensor:
        frame = OwnFrame(track)
        about = summary(frame, self._design)
        # Waves across the map, and the distance from the centreline, tell places apart finely.
        phases, aside = about[:, :2] @ self.waves, 0.4 * _squash(20 * frame.now[:, 1:2])
        earlier = torch.arange(1 - OBSERVED, 0, device=track.device)[:, None]
        bends = frame.turned(track[:, :-1] - frame.now[:, None] - frame.velocity[:, None] * earlier)
        bends = 0.5 * _squash(bends * bends.new_tensor([20.0, 80.0, 60.0]))
        return torch.cat([about, aside, phases.sin(), phases.cos(), bends.flatten(1)], dim=1)


class TrackTcn(nn.Module):
    """Paths (B, samples, 3), with `step_s` between samples, to the TCN's outputs at every sample."""

    def __init__(self, design: Design, samples: int = OBSERVED, step_s: int = 1) -> None:
        super().__init__()
        self._design, self._step_s, points = design, step_s, len(design.seconds)
        self.tcn = Tcn((6, *[design.channels] * design.levels, points), design.kernel)
        self.width = samples * points

    def forward(self, path: Tensor) -> Tensor:
        # The first convolution could take these differences itself, but would need far longer to learn to.
        moves = path.diff(dim=1, prepend=path[:, :1]) / self._step_s
        velocity = (moves * moves.new_tensor([25.0, 25.0, 200.0])).clamp(-4, 4)
        return self.tcn(torch.cat([place(path, self._design), velocity], dim=2)).flatten(1)


class GraphAttention(nn.Module):
    """What an aircraft takes from the others (B, width), by GATv2 (Brody et al., arXiv 2105.14491)."""

    width = HEADS * HEAD_WIDTH

    def __init__(self, own: int, other: int) -> None:
        super().__init__()
        self.own, self.other = nn.Linear(own, self.width), nn.Linear(other + 3, self.width)
        self.judge = nn.Parameter(torch.randn(HEADS, HEAD_WIDTH) / HEAD_WIDTH)

    def forward(self, own: Tensor, others: Tensor, seen: Situations, frame: OwnFrame) -> Tensor:
        """`own` is (B, own) and `others` (B, N, other): the codes of the tracks that are `seen`."""
        apart = frame.turned(seen.others[:, :, -1] - frame.now[:, None]) * own.new_tensor([0.5, 0.5, 4.0])
        messages = self.other(torch.cat([others, apart.clamp(-5, 5)], dim=2))
        pairs = functional.leaky_relu(messages + self.own(own)[:, None], LEAK).unflatten(2, (HEADS, -1))
        scores = (pairs * self.judge).sum(dim=3).masked_fill(seen.present[..., None] == 0, -1e4)
        # An extra score of 0 stands for heeding nobody.
        shares = functional.pad(scores, (0, 0, 0, 1)).softmax(dim=1)[:, :-1]
        return (shares[..., None] * pairs).sum(dim=1).flatten(1)


def _squash(values: Tensor) -> Tensor:
    """Linear near 0, and logarithmic far from it."""
    return values.sign() * values.abs().log1p() * 1.3


class Predictor(nn.Module):
    """One member of a network. It predicts *offsets* (B, K, P, 3) from straight on, in the own frame."""

    draws: Tensor
    integrals: Tensor

    def __init__(self, design: Design) -> None:
        super().__init__()
        self.design, points = design, len(design.seconds)
        self.track = TrackTcn(design) if design.channels else TrackFeatures(design)
        self.wind = nn.Sequential(nn.Linear(4, WIND_CODE), nn.ReLU())
        self.code_width = self.track.width + WIND_CODE + 1
        if design.others:
            other = self.track.width if design.channels else SUMMARY
            self.attention = GraphAttention(self.track.width, other)
            self.code_width += self.attention.width
        heads = 1 if design.latent else design.futures
        inputs = self.code_width + design.goals + design.latent
        self.decoder = _decoder(inputs, heads * (1 + 3 * points), design)
        # A CVAE's samples are drawn once, so that an answer depends on its question alone.
        self.register_buffer("draws", torch.randn(design.futures, design.latent))
        # Verlet's rule, p[t+1] = 2 p[t] - p[t-1] + a[t] dt^2, is linear: one matrix applies all its steps.
        steps = (torch.arange(points) - torch.arange(points)[:, None] + 1).clamp(min=0) * design.step_s**2
        self.register_buffer("integrals", torch.kron(steps, torch.diag(torch.tensor(ACCELERATIONS))))

    def encode(self, seen: Situations) -> Tensor:
        """(B, code_width): everything but the goal."""
        frame, own = OwnFrame(seen.track), self.track(seen.track)
        wind = self.wind(torch.cat([seen.wind, frame.turned(seen.wind)], dim=1) / 3)
        company = [self.attention(own, self._others(seen), seen, frame)] if self.design.others else []
        return torch.cat([own, wind, seen.turned, *company], dim=1)

    def decode(self, code: Tensor, goal: Tensor, latent: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Offsets, and their logits (B, K). A CVAE decodes `latent` (B, K, latent), or else its own draws."""
        inputs = torch.cat([code, goal], dim=1)
        if self.design.latent:
            latent = self.draws.expand(len(code), -1, -1) if latent is None else latent
            inputs = torch.cat([inputs[:, None].expand(-1, latent.shape[1], -1), latent], dim=2)
        outputs = self.decoder(inputs).view(len(code), -1, 1 + len(self.integrals))
        logits = outputs[..., 0] * (not self.design.latent)  # draws are equally likely
        return (outputs[..., 1:] @ self.integrals).unflatten(2, (-1, 3)), logits

    def _others(self, seen: Situations) -> Tensor:
        tracks, present = seen.others.reshape(-1, OBSERVED, 3), seen.present.flatten() > 0
        if not self.design.channels:
            codes = summary(OwnFrame(tracks), self.design)
        elif self.training:  # most places are empty; but an answer's rounding must not depend on how many
            codes = tracks.new_zeros(len(tracks), self.track.width)
            codes[present] = self.track(tracks[present])
        else:
            codes = self.track(tracks)
        return codes.unflatten(0, seen.present.shape)


class PathNetwork(Network):
    """Rows of `Situations` (B, inputs) to rows of predictions (B, outputs), as `Design` lays them out."""

    def __init__(self, design: Design, members: list[Predictor]) -> None:
        super().__init__(PathPredictor(), design.inputs, design.outputs)
        self.design, self.members = design, nn.ModuleList(members)
        self._members = members

    def forward(self, rows: Tensor) -> Tensor:
        seen = self.design.situations(rows)
        offsets, logits = zip(*(m.decode(m.encode(seen), seen.goal) for m in self._members), strict=True)
        chances = torch.cat([each.softmax(dim=1) for each in logits], dim=1) / len(logits)
        paths = OwnFrame(seen.track).paths(torch.cat(offsets, dim=1), rows.new_tensor(self.design.seconds))
        return torch.cat([chances, paths.flatten(1)], dim=1)

    def weights(self) -> Weights:
        return super().weights() | self.design.to_weights()

    @classmethod
    def from_weights(cls, weights: Arrays) -> PathNetwork:
        design = Design.from_weights(weights)
        # Nothing is allocated until the parameters are seen to fit the design, however large it claims to be.
        with torch.device("meta"):
            network = cls(design, [Predictor(design) for _ in range(design.members)])
        network.load_state_dict(
            {name: torch.tensor(weights[name]) for name in network.state_dict()}, assign=True
        )
        return network.eval()


class _Block(nn.Sequential):
    def __init__(self, width: int) -> None:
        super().__init__(nn.LayerNorm(width), nn.Linear(width, width), nn.SiLU(), nn.Linear(width, width))

    def forward(self, input: Tensor) -> Tensor:
        return input + super().forward(input)


def _decoder(inputs: int, outputs: int, design: Design) -> nn.Sequential:
    hidden = [nn.Linear(inputs, design.width), *(_Block(design.width) for _ in range(design.depth))]
    last = nn.Linear(design.width if design.depth else inputs, outputs)
    with torch.no_grad():
        last.weight.mul_(0.3)
    return nn.Sequential(*(hidden if design.depth else []), last)
