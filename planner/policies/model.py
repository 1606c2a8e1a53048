"""A model: the network's weights, and what it has learned of how pilots fly."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, astuple, dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

import numpy as np
from numpy.typing import NDArray

from models import checkpoint
from models.paths.design import Design, design_of
from models.weights import OwnModule, Weights
from planner.errors import InputError
from planner.files.atomic import replacing
from planner.flight.airport import GOALS, KBTP, Airport
from planner.flight.dynamics import Dynamics
from planner.flight.instant import InstantDynamics
from planner.flight.piloted.dynamics import PilotedDynamics
from planner.flight.piloted.styles import Styles
from planner.flight.piloted.types import TypeChoice, choose_types
from planner.flight.primitives import Primitives
from planner.policies.paper import CostMap, check_cost_map

if TYPE_CHECKING:
    import torch


KIND, FORMAT = "planner model", 4
SHIPPED_FOLDER = Path(__file__).parents[1] / "shipped"
"""It holds every release's default model, as a stored run resumes with the one that it began with."""
SHIPPED, INSTANT = SHIPPED_FOLDER / "piloted.npz", SHIPPED_FOLDER / "instant.npz"
"""Today's default, and the first release's, which `--model instant` names."""
FORMER_FEATURES = 32, 48
"""The features that a network of formats 1 to 3 reads, if it flies by primitives and if by pilots."""
OWN_TASK = "own_task"
"""The entry that only the file of an `OwnModel` has."""


class AnyModel(Protocol):
    """What runs and self-play need of a model, whatever its task. It is a frozen dataclass."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    @property
    def weights(self) -> Weights: ...

    @property
    def card(self) -> dict[str, Any]: ...

    @property
    def digest(self) -> str: ...

    def to_content(self) -> dict[str, Any]: ...


@dataclass(frozen=True, eq=False)
class Model:
    weights: Weights
    flying: Styles | InstantDynamics
    """What its actions mean: manoeuvres of pilots with these styles, or primitives."""
    self_played: bool
    """False for a cloned network, whose values have never met a failure."""
    card: dict[str, Any]
    """How it was made."""
    cost_map: CostMap | None = None
    """For the paper's search."""

    @cached_property
    def design(self) -> Design | None:
        """The design of a network that predicts paths, or None for a policy and value network."""
        return design_of(self.weights)

    @property
    def features(self) -> int:
        """How many features its network reads. An older network reads only the first of today's."""
        if isinstance(self.weights.architecture, OwnModule):
            return self.weights.architecture.features
        return 0 if self.design else self.weights["layers.0.weight"].shape[1]

    def dynamics(
        self, airport: Airport = KBTP, types: TypeChoice | None = None, typical: bool = False
    ) -> Dynamics:
        if isinstance(self.flying, InstantDynamics):
            return self.flying
        return PilotedDynamics(self.flying, (types or choose_types()).at(airport), airport.runway_km, typical)

    @cached_property
    def digest(self) -> str:
        """A hash of all that it flies by, but for the cost map, which comes from its tables' data."""
        flying = self.flying
        primitives = astuple(flying.primitives) if isinstance(flying, InstantDynamics) else None
        parts = [json.dumps([primitives, self.self_played]).encode()]
        parts += [table.tobytes() for table in self._tables().values()]
        if isinstance(self.weights.architecture, OwnModule):  # ours differ in their weights alone
            parts.append(json.dumps(self.weights.architecture.statement).encode())
        return digest_of(parts, self.weights)

    def to_content(self) -> dict[str, Any]:
        import torch  # takes seconds, and the shipped model is read without it

        tables = self._tables() | ({} if self.cost_map is None else {"cost_map": self.cost_map})
        content: dict[str, Any] = {name: torch.tensor(table) for name, table in tables.items()}
        content |= checkpoint.pack(self.weights) | {"self_played": self.self_played, "card": self.card}
        if isinstance(self.flying, InstantDynamics):
            content["primitives"] = asdict(self.flying.primitives)
        return content

    def _tables(self) -> dict[str, NDArray]:
        if isinstance(self.flying, InstantDynamics):
            return {"habits": self.flying.habits}
        return {"style_values": self.flying.values, "style_mixing": self.flying.mixing}

    @classmethod
    def from_content(cls, content: dict[str, Any], module: type[torch.nn.Module] | None = None) -> Model:
        """The inverse of `to_content`. Call it inside `blaming`, as a missing part may raise any error."""
        if OWN_TASK in content:
            raise checkpoint.CheckpointError("it is a model of your own task: name that with --task")
        model = cls._unchecked(content, module)
        model._check()
        return model

    @classmethod
    def _unchecked(cls, content: dict[str, Any], module: type[torch.nn.Module] | None) -> Model:
        weights = checkpoint.unpack(content, module)
        flying: Styles | InstantDynamics
        if "primitives" in content:
            flying = InstantDynamics(Primitives(**content["primitives"]), np.asarray(content["habits"]))
        else:
            flying = Styles(*(np.asarray(content[name], float) for name in ("style_values", "style_mixing")))
        cost_map = np.asarray(content["cost_map"]) if "cost_map" in content else None
        return cls(weights, flying, bool(content["self_played"]), dict(content["card"]), cost_map)

    def _check(self) -> None:
        import torch

        from models.inference import build_any

        network, dynamics = build_any(self.weights), self.dynamics()
        if self.design:
            if self.design.goals not in (0, len(GOALS)) or self.cost_map is None:
                raise ValueError("the network's goals are unknown ones, or its cost map is missing")
            fits = isinstance(dynamics, InstantDynamics) and self.design.step_s <= dynamics.seconds
        else:
            actions = network.eval()(torch.ones(1, self.features)).shape[1] - 1
            former = FORMER_FEATURES[isinstance(dynamics, PilotedDynamics)]
            # The last action is to wait, which only a network that has practised has.
            fits = self.features in (former, dynamics.feature_count) and actions - len(dynamics) in (0, 1)
        if not fits:
            raise ValueError("the network does not fit its actions")
        if self.cost_map is not None:
            check_cost_map(self.cost_map)


def load_model(path: str | Path | None = None, module: type[torch.nn.Module] | None = None) -> Model:
    """The model in a file, or the one that ships with the package. `module` is a user's own network."""
    path = SHIPPED if path is None else Path(path)
    if str(path) == "instant" and not path.exists():
        path = INSTANT
    with blaming(path):
        content = checkpoint.load(path, KIND, FORMAT)
        if path.parent == SHIPPED_FOLDER:  # `ship` has checked it, which takes torch
            return Model._unchecked(content, module)
        return Model.from_content(content, module)


def shipped_model(digest: str | None) -> Model:
    """The model with this digest, if it ships; else the default one."""
    models = map(load_model, SHIPPED_FOLDER.glob("*.npz"))
    return next((model for model in models if model.digest == digest), load_model())


def ship(file: str | Path, target: Path = SHIPPED) -> None:
    """Make the model in `file` the package's default. `make model` ends with this."""
    with replacing(target) as temporary:
        checkpoint.save_for_numpy(temporary, KIND, FORMAT, load_model(file).to_content())


def digest_of(parts: list[bytes], weights: Weights) -> str:
    """A model's digest, by which a stored run knows the model that it began with."""
    arrays = [weights[name].tobytes() for name in sorted(weights)]
    return hashlib.sha256(b"".join(parts + arrays)).hexdigest()[:16]


def shipped_pilots(airport: Airport) -> PilotedDynamics:
    """The default model's pilots. A model that has none of its own forecasts other aircraft by them."""
    pilots = load_model().dynamics(airport)
    assert isinstance(pilots, PilotedDynamics)
    return pilots


@contextmanager
def blaming(path: str | Path) -> Iterator[None]:
    """Turn whatever goes wrong in unpacking a checkpoint into one message about its file."""
    try:
        yield
    except InputError:
        raise
    except checkpoint.CheckpointError as error:
        raise InputError(f"{path}: {error}") from None
    except (ValueError, LookupError, TypeError, AttributeError, RuntimeError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{path}: the model is damaged: {cause}") from None


def save_model(model: AnyModel, path: str | Path) -> None:
    with replacing(path) as temporary:
        checkpoint.save(temporary, KIND, FORMAT, model.to_content())
