"""The one place where settings become a task and a policy."""

from dataclasses import replace

from planner.flight.piloted.dynamics import PilotedDynamics
from planner.flight.returns import Payoff
from planner.flight.state import LONGEST_FLIGHT_S
from planner.flight.task import FlightTask
from planner.flight.world import FlightWorld
from planner.policies.model import AnyModel, Model, shipped_pilots
from planner.policies.network import NetworkPolicy
from planner.policies.own_model import OwnModel
from planner.policies.paper import PaperPolicy
from planner.run.inputs import EncounterInputs, FlightInputs, Inputs, OwnInputs
from planner.search import SearchSettings
from planner.settings import LearnSettings
from planner.settings.run import HowToSearch
from planner.simulator.task import SimulatedTask
from planner.task.expert_iteration import ExpertIterationTask
from planner.task.own_task import OwnTask
from planner.task.player import Policy
from planner.task.seams import Task
from planner.task.setup import Setup

# A cloned network's values are unsure off the pilots' paths, so its search trusts the prior more, and
# counts the legs that are left. After self-play, that would only hurry it into too tight a pattern.
CLONED_CPUCT, CLONED_LEG_PRICE = 2.5, 0.3
PATH_LEG_PRICE = 2.0
STATES_A_SIMULATION = 2  # in the frontier of a plan that teaches


def assemble(
    inputs: Inputs, model: AnyModel, search: SearchSettings | None = None, keep_played: bool = False
) -> Setup:
    """By default the search is that of the flights that a run reports."""
    settings = inputs.settings
    search = search or SearchSettings(simulations=settings.sims, root=settings.root)
    task: Task
    policy: Policy
    match inputs, model:
        case OwnInputs() as own, OwnModel() as learned:
            task, policy = OwnTask(own.world, learned.view, own.rules), learned.policy
        case FlightInputs() as flights, Model() as pilot:
            task, (policy, search) = _task(flights, pilot), _policy(pilot, settings, search)
    if settings.cpuct is not None:
        search = replace(search, cpuct=settings.cpuct)
    guidance = 0.0 if settings.blind or settings.search == "paper" else settings.guidance
    return Setup(task, policy, search, model.digest, keep_played, guidance)


def assemble_self_play(inputs: Inputs, model: AnyModel, settings: LearnSettings) -> Setup:
    """Its pieces keep the episodes that are to be learned from."""
    if isinstance(inputs, FlightInputs):
        search = SearchSettings(simulations=settings.play_sims)
        return assemble(inputs, replace(model, self_played=True), search, keep_played=True)
    search = SearchSettings(
        simulations=settings.play_sims,
        root=settings.play_root,
        explore_moves=settings.explore_moves,
        noise=settings.noise,
        detours=settings.detours,
    )
    # Played as if it had learned, or the help that a cloned network gets would be learned too.
    setup = assemble(inputs, replace(model, self_played=True), search, keep_played=True)
    # A tree's visits are to the places of a menu, which tell a network nothing of a vector's axes.
    if isinstance(inputs, OwnInputs) and (setup.guidance or inputs.world.mechanics.space.is_vector):
        width = STATES_A_SIMULATION * settings.play_sims
        corrected = ExpertIterationTask(**vars(setup.task), margin=inputs.expert_margin, width=width)
        return replace(setup, task=corrected, search=SearchSettings(simulations=0))
    return setup


def _task(inputs: FlightInputs, model: Model) -> FlightTask:
    settings = inputs.settings
    payoff = Payoff.BLIND if settings.blind else Payoff.STANDARD
    dynamics = model.dynamics(inputs.airport, inputs.types, settings.typical_pilot)
    inputs.check_flyable(dynamics)
    world = FlightWorld(
        inputs.airport,
        dynamics,
        inputs.rulebook,
        Payoff.PAPER if settings.search == "paper" else payoff,
        settings.time_limit or LONGEST_FLIGHT_S,
    )
    kind = SimulatedTask if settings.simulator else FlightTask
    pilots = dynamics if isinstance(dynamics, PilotedDynamics) else shipped_pilots(inputs.airport)
    practised = model.self_played and model.features == dynamics.feature_count
    trusts_values = practised and inputs.rulebook.owes_nothing and not inputs.airport.terrain
    task = kind(world, None if settings.ignore_traffic else pilots, trusts_values)
    return inputs.task(task) if isinstance(inputs, EncounterInputs) else task


def _policy(model: Model, settings: HowToSearch, search: SearchSettings) -> tuple[Policy, SearchSettings]:
    """The policy for `model`, and `search` as it suits that policy."""
    sees_rules = not settings.blind
    if settings.search == "paper":
        huct = settings.huct if search.simulations and sees_rules else 0.0
        # Each action is drawn from the visit counts. Without a search, the likeliest is flown.
        search = replace(search, raw_q=True, explore_moves=LONGEST_FLIGHT_S if search.simulations else 0)
        return PaperPolicy(NetworkPolicy(model.features, design=model.design), model.cost_map, huct), search
    if model.design:
        return NetworkPolicy(leg_price=sees_rules * PATH_LEG_PRICE, design=model.design), search
    if model.self_played:
        return NetworkPolicy(model.features), search
    return NetworkPolicy(model.features, sees_rules * CLONED_LEG_PRICE), replace(search, cpuct=CLONED_CPUCT)
