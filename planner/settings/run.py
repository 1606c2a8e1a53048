"""The settings of the commands that fly: what is flown, how it is searched, and where the work is done."""

import builtins
from collections.abc import Sequence
from dataclasses import MISSING, dataclass, fields
from pathlib import Path

from planner.errors import InputError
from planner.settings.fields import CLASS, POSITIVE, Checked, flag, setting

MOST_SIMULATIONS = 100_000
SIMULATIONS = (0, MOST_SIMULATIONS)
ROOTS = ("puct", "gumbel")
PAPER_HUCT = 4000.0
MOST_EPISODES = 10**7
MOST_AIRCRAFT = 16
DAY_HOURS, DAY_RATE = 2, 30
MOST_HOURS, MOST_RATE = 168, 600
_FOR_ANY_TASK = {"out", "episodes", "iterations", "model", "rules", "watch", "seed", "task", "network"}
_FOR_ANY_TASK |= {"sims", "root", "guidance", "margin", "cpuct", "blind"}

PLANNER, PLANNED = "planner", "planned"
"""The two ownships that need no file: our own planner, and a pilot with no logic at all."""
MISSIONS = ("arrival", "departure", "circuit", "crossing")
ENCOUNTERS = 1000


@dataclass(frozen=True, kw_only=True)
class WhereToRun(Checked):
    """On one kind of CPU, none of these settings but `half` changes a result."""

    workers: int | None = setting(None, int, "episode actors (default: one a free core)", within=POSITIVE)
    gpus: int | None = setting(
        None, int, "model actors, with a GPU each (default: 1 if it pays); 0 trains on the CPU too"
    )
    resume: bool = setting(False, bool, "go on from where the run in --out stopped")
    address: str | None = setting(None, str, "a Ray cluster's HOST:PORT, or auto (default: a local Ray)")
    wait: float | None = setting(
        None, float, "for nodes to join (default: 600 if `ray up` promised them, else 0)", metavar="SECONDS"
    )
    inference: str = setting(
        "auto",
        str,
        "who runs the network; auto is a model actor for a large one on a GPU, else each worker",
        choices=("auto", "actor", "worker"),
    )
    half: bool = setting(False, bool, "run the network in 16 bits, for a GPU; it changes the flights")


@dataclass(frozen=True, kw_only=True)
class HowToSearch(Checked):
    sims: int = setting(
        50, int, "simulations in a round of search; 0 flies the policy alone", within=SIMULATIONS
    )
    root: str = setting("puct", str, "how a plain tree's root shares out its simulations", choices=ROOTS)
    guidance: float = setting(
        1.0, float, "0 makes no plan, and grows a plain tree for each move", within=(0, 10)
    )
    margin: float = setting(
        0.0, float, "with --task, the robustness to keep the rules by before the cost or the time is lowered"
    )
    search: str = setting(
        "standard", str, "whose leaf values, return and STL guidance to use", choices=("standard", "paper")
    )
    cpuct: float | None = setting(
        None, float, "the weight of the prior (default: 1, or 2.5 for a cloned model)", within=(0, 10**6)
    )
    huct: float = setting(PAPER_HUCT, float, "the weight of the paper's STL term", within=(0, 10**6))
    blind: bool = setting(False, bool, "hide the rules from the search; flights are still scored by them")
    time_limit: int | None = setting(
        None, int, "seconds after which a flight begins no new move (default: 620)", within=(1, 620)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.search == "paper" and (self.root != "puct" or self.guidance != 1):
            raise InputError("--search paper takes no --root or --guidance; --huct weighs its STL term")
        if self.search != "paper" and self.huct != PAPER_HUCT:
            raise InputError("--huct needs --search paper")


@dataclass(frozen=True, kw_only=True)
class WhatToFly(Checked):
    out: str | Path = setting(MISSING, str, "the folder for the results", metavar="RUN")
    data: str | Path | None = setting(
        None, str, "a data set, a split, a file, or a zip of any", metavar="DIR"
    )
    scenarios: str | Path | None = setting(
        None,
        str,
        "dataset, paper, random, circuits, day or a CSV file (default: dataset with --data, else random)",
    )
    episodes: int | None = setting(
        None,
        int,
        "for each iteration (default: each scenario once, one day, or 256 drawn)",
        within=(1, MOST_EPISODES),
    )
    iterations: int = setting(1, int, "how many times to fly and write results", within=POSITIVE)
    model: str | Path | None = setting(
        None, str, "a model file, or instant (default: the shipped one)", metavar="FILE"
    )
    rules: Sequence[str | Path] = setting((), list, "a file of STL rules to keep too", metavar="FILE")
    replace_rules: bool = setting(False, bool, "keep only the --rules, and not the airport's own")
    watch: Sequence[str | Path] = setting(
        (), list, "a file of rules that are scored, but never planned for", metavar="FILE"
    )
    zones: Sequence[str | Path] = setting(
        (), list, "GeoJSON, KML, OpenAir or FAA obstacles, for rules to name", metavar="FILE"
    )
    airport: str | Path | None = setting(None, str, "an airport file (default: KBTP)", metavar="FILE")
    terrain: Sequence[str | Path] = setting(
        (),
        list,
        "the ground around the airport: an SRTM .hgt tile or a GeoTIFF (default: flat)",
        metavar="FILE",
    )
    type: str | Path | None = setting(
        None, str, "the aircraft: c172 (the default), cub, twin, mixed, or a TOML file", metavar="TYPE"
    )
    typical_pilot: bool = setting(False, bool, "give every flight the median style, and not one of its own")
    wind: str | None = setting(
        None,
        str,
        "calm, recorded, or the air's velocity in m/s (default: a scenario file's, or calm)",
        metavar="X,Y",
    )
    gust: float = setting(
        0.0, float, "the gusts' standard deviation on each axis", within=(0, 5), metavar="M_PER_S"
    )
    simulator: str | None = setting(
        None, str, "fly on this simulator's aircraft, and not on our own", choices=("jsbsim",)
    )
    aircraft: int = setting(1, int, "planned aircraft in each episode", within=(1, MOST_AIRCRAFT))
    hours: float | None = setting(
        None, float, f"the length of a day (default: {DAY_HOURS})", within=(0.01, MOST_HOURS), metavar="H"
    )
    rate: float | None = setting(
        None,
        float,
        f"a day's flights an hour (default: {DAY_RATE})",
        within=(0.01, MOST_RATE),
        metavar="PER_HOUR",
    )
    population: str | Path = setting(
        "planned", str, "who flies: planned, recorded (fitted to --data, if given) or a TOML file of groups"
    )
    traffic: str = setting(
        "none",
        str,
        "replay: take a recorded pilot's seat, among the scene's other aircraft",
        choices=("none", "replay"),
    )
    ignore_traffic: bool = setting(False, bool, "plan as if alone; separation is still scored")
    seed: int = setting(0, int, "of every random choice", within=(0, 2**63))
    task: str | builtins.type | None = setting(
        None, str, "your own problem, in place of flights", metavar=CLASS
    )
    network: str | builtins.type | None = setting(None, str, "your own torch module", metavar=CLASS)


@dataclass(frozen=True, kw_only=True)
class RunSettings(WhereToRun, HowToSearch, WhatToFly):
    """The flags of `planner run`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.margin and not self.task:
            raise InputError("--margin is for --task, and means nothing for flights")
        for entry in (*fields(WhatToFly), *fields(HowToSearch)) if self.task else ():
            if entry.name not in _FOR_ANY_TASK and getattr(self, entry.name) != entry.default:
                raise InputError(f"{flag(entry.name)} is for flights, and means nothing with --task")


@dataclass(frozen=True, kw_only=True)
class StressSettings(RunSettings):
    """The flags of `planner stress`. Those of a run describe the flights whose rate of failure is wanted."""

    budget: int = setting(MISSING, int, "the most flights to fly", within=(1, MOST_EPISODES))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.iterations != 1:
            raise InputError("planner stress takes no --iterations; --budget says how much it flies")


@dataclass(frozen=True, kw_only=True)
class LearnSettings(RunSettings):
    """The flags of `planner learn`. Those of a run describe the test flights that end each iteration."""

    iterations: int = setting(20, int, "rounds of play, training, arena and test", within=POSITIVE)
    sims: int = setting(
        None, int, "simulations a decision in the test (default: 50, or 0 with --task)", within=SIMULATIONS
    )
    play_episodes: int = setting(1024, int, "episodes with a search, an iteration", within=(1, 10**6))
    practice: int = setting(8, int, "flights by the network alone, for each of those", within=(1, 10**4))
    width: int = setting(
        0, int, "widen a flight network's hidden layers to this many units", within=(0, 8192)
    )
    play_sims: int = setting(16, int, "simulations a decision in self-play", within=(1, MOST_SIMULATIONS))
    play_root: str = setting("gumbel", str, "with --task and --guidance 0: the root's rule", choices=ROOTS)
    explore_moves: int = setting(20, int, "moves drawn at random before the temperature drops to zero")
    noise: float = setting(
        0.25,
        float,
        "the share of moves that practice draws at random; with --task, Dirichlet noise's",
        within=(0, 1),
    )
    detours: float = setting(0.05, float, "the chance a move of holding a random manoeuvre", within=(0, 1))
    buffer: int = setting(100_000, int, "the most examples that the replay buffer holds", within=(1, 10**7))
    train_steps: int = setting(500, int, "gradient steps an iteration", within=POSITIVE)
    learning_rate: float = setting(0.002, float, "Adam's, at first; it falls as iterations pass")
    weight_decay: float = setting(0.01, float, "Adam's, decoupled")
    value_weight: float = setting(4.0, float, "of the value loss beside the policy's")
    arena_games: int = setting(128, int, "between candidate and incumbent; 0 is no gate", within=(0, 10**6))
    arena_sims: int = setting(
        None, int, "the same in the arena (default: 16, or 0 with --task)", within=SIMULATIONS
    )
    arena_threshold: float = setting(0.55, float, "the score that a candidate needs", within=(0, 1))

    def __post_init__(self) -> None:
        # With a plan, any network would solve a user's task, and the figures would not show what it learns.
        for name, usual in ("sims", RunSettings.sims), ("arena_sims", 16):
            if getattr(self, name) is None:
                object.__setattr__(self, name, 0 if self.task else usual)
        super().__post_init__()
        if not (self.noise or self.task):
            raise InputError("--noise must be above 0, or practice would try nothing new")
        if self.search == "paper":
            raise InputError("planner learn needs the standard search: the paper's values are not returns")


@dataclass(frozen=True, kw_only=True)
class RiskSettings(RunSettings):
    """The flags of `planner risk`. Those of a run describe the traffic and the weather."""

    out: str | Path = setting(MISSING, str, "the folder for the two runs and the result", metavar="DIR")
    ownship: str | type = setting(MISSING, str, f"the logic to test, or {PLANNER} for ours", metavar=CLASS)
    scenarios: str | Path | None = setting(
        None, str, "what flights are drawn from, as in a run, or a CSV file of encounters (default: day)"
    )
    episodes: int | None = setting(
        None,
        int,
        f"encounters (default: {ENCOUNTERS:,} drawn, or each listed one once)",
        within=(1, MOST_EPISODES),
    )
    aircraft: int = setting(3, int, "in each drawn encounter, with the ownship", within=(2, MOST_AIRCRAFT))
    population: str | Path = setting("recorded", str, "who flies the other aircraft, as in a run")
    ignore_traffic: bool = setting(False, bool, "the other aircraft see nothing, and never give way")
    mission: str | None = setting(
        None, str, "what the ownship flies (default: as --scenarios draws)", choices=MISSIONS
    )
    sensor: str | Path = setting(
        "perfect", str, "what the logic sees through: perfect, adsb or a TOML file", metavar="SENSOR"
    )
    well_clear: str = setting("1500ft,450ft", str, "the outer cylinder", metavar="RADIUS,HEIGHT")
    near_collision: str = setting("500ft,100ft", str, "the inner cylinder", metavar="RADIUS,HEIGHT")
    spread: int = setting(
        20, int, "how far an encounter may be from a meeting, in whole 10 s", within=(0, 600), metavar="S"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.iterations != 1:
            raise InputError("planner risk takes no --iterations; --episodes says how many encounters")
        if self.hours or self.rate:
            raise InputError("planner risk flies encounters, not days; --aircraft says how busy they are")
        for name in filter(vars(self).get, ("task", "simulator")):
            raise InputError(f"planner risk flies our own aircraft, so it takes no {flag(name)}")


@dataclass(frozen=True, kw_only=True)
class TableSettings(WhereToRun):
    """The flags of `planner table`, which compares the paper's methods with ours."""

    out: str | Path = setting(MISSING, str, "the folder for the models, runs and table", metavar="DIR")
    data: str | Path | None = setting(None, str, "a data set to train the paper's models on", metavar="DIR")
    tcn: str | Path | None = setting(None, str, "a TCN model (default: train one)", metavar="FILE")
    goalgail: str | Path | None = setting(None, str, "a GoalGAIL model (default: train one)", metavar="FILE")
    model: str | Path | None = setting(None, str, "our model (default: the shipped one)", metavar="FILE")
    scenarios: str | Path = setting("paper", str, "the starts: paper, random, dataset or a CSV file")
    episodes: int = setting(160, int, "for each row of the table", within=(1, 100_000))
    sims: int = setting(50, int, "simulations a decision", within=(1, MOST_SIMULATIONS))
    seed: int = setting(5765, int, "of the training, the starts and the flights", within=(0, 2**63))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.data is None and not (self.tcn and self.goalgail):
            raise InputError("--data must be given, unless both --tcn and --goalgail are")
