"""The command that takes the flags of the paper's play.py, and translates them into a run's settings."""

from __future__ import annotations

import argparse
import re
import sys
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from planner.cli.command import JSON, command
from planner.cli.ending import show_ending
from planner.errors import InputError
from planner.settings import RunSettings
from planner.settings.fields import POSITIVE, checked, setting

if TYPE_CHECKING:
    from planner.policies.model import Model

STEP_S = 20  # the paper's primitives last this long

# Each flag's default, which also gives its type, and its help.
FLAGS: dict[str, tuple[Any, str]] = {
    "base_path": (".", "the folder that holds the next three"),
    "dataset_folder": ("/dataset/", "the folder of data sets"),
    "models_folder": ("/saved_models/", "the folder of model files"),
    "checkpoint": ("/episodes/", "the folder for the run"),
    "dataset_name": ("111days", "the data set"),
    "model_weights": ("model_111_days_4.pt", "a model file; without the default one, the shipped model"),
    "algo": ("BC", "BC or GAIL, which must be the model's kind"),
    "use_trajair": (False, "fly the data set's recorded starts, and not the paper's 16"),
    "load_episodes": (False, "go on with the run in --checkpoint"),
    "numMCTS": (50, "simulations a decision"),
    "cpuct": (1.0, "the weight of the prior"),
    "huct": (4000.0, "the weight of the STL term"),
    "numEpisodeSteps": (30, f"the most steps of {STEP_S} s in a flight"),
    "numEps": (100, "episodes an iteration"),
    "numIters": (1, "iterations"),
    "parallel": (False, "use several cores"),
    "num_process": (1000, "the most cores to use with --parallel"),
    "plot": (False, "save a picture of the flights"),
    "seed": (5765, "of every random choice"),
}
SAME_AS = {
    "numMCTS": "sims",
    "cpuct": "cpuct",
    "huct": "huct",
    "numEps": "episodes",
    "numIters": "iterations",
    "seed": "seed",
}
# The flags that are accepted and change nothing, with their defaults, by the reason.
IDLE: dict[str, dict[str, Any]] = {
    "play only flies; `planner learn` trains": {"maxlenOfQueue": 25600, "numEpsTest": 100, "epochs": 15},
    "a data file's separator is detected": {"delim": " "},
    "a model file holds its network's shape, which `planner train` sets": {
        **{"obs": 11, "preds": 120, "preds_step": 5, "input_channels": 3, "dropout": 0.05},
        **{"tcn_channel_size": 512, "tcn_layers": 2, "tcn_kernels": 4, "mlp_layer": 91},
        **{"num_context_input_c": 2, "num_context_output_c": 9, "cnn_kernels": 2},
        **{"gat_heads": 4, "graph_hidden": 256, "alpha": 0.2},
        **{"cvae_hidden": 128, "cvae_channel_size": 128, "cvae_layers": 2},
    },
}
_THEIR_FLAGS = {"--out": "--checkpoint", "--resume": "--load_episodes True"}


def _add_flags(parser: argparse.ArgumentParser) -> None:
    for name, (default, help) in FLAGS.items():
        _add_flag(parser, name, default, f"{help} (default: {default})")
    JSON(parser)
    for reason, defaults in IDLE.items():
        group = parser.add_argument_group(f"no effect, because {reason}")
        for name, default in defaults.items():
            _add_flag(group, name, default, f"(default: {default!r})")


@command("plan flights with the flags of the paper's play.py", _add_flags)
def play(arguments: argparse.Namespace) -> None:
    """Plan flights with the flags of the paper's play.py. This is `planner run --search paper`."""
    settings, notes = translate(arguments)
    from planner.run import run

    for note in notes:
        print(f"Note: {note}.", file=sys.stderr)
    try:
        out = run(settings)
    except InputError as error:
        in_their_words = re.sub(r"--(out|resume)\b", lambda flag: _THEIR_FLAGS[flag[0]], str(error))
        raise InputError(in_their_words) from None
    show_ending(out, getattr(arguments, "plot", False), arguments.json)


def translate(arguments: argparse.Namespace) -> tuple[RunSettings, list[str]]:
    """The run that the flags ask for, and what the user should know of it."""
    from cluster.resources import local_cores
    from planner.flight.state import LONGEST_FLIGHT_S

    flags = argparse.Namespace(**{name: default for name, (default, _) in FLAGS.items()} | vars(arguments))
    ours = {entry.name: entry.metadata for entry in fields(RunSettings)}
    same = {to: checked(f"--{name}", getattr(flags, name), ours[to]) for name, to in SAME_AS.items()}
    for name in ("numEpisodeSteps", "num_process"):
        checked(f"--{name}", getattr(flags, name), setting(1, int, "", within=POSITIVE).metadata)
    checked("--algo", flags.algo.upper(), setting("", str, "", choices=("BC", "GAIL")).metadata)

    weights = _under_base(flags, flags.models_folder, flags.model_weights)
    shipped = flags.model_weights == FLAGS["model_weights"][0] and not weights.exists()
    settings = RunSettings(
        out=_under_base(flags, flags.checkpoint),
        resume=flags.load_episodes,
        model=None if shipped else weights,
        data=_data_set(flags) if flags.use_trajair else None,
        scenarios="dataset" if flags.use_trajair else "paper",
        search="paper",
        time_limit=min(STEP_S * flags.numEpisodeSteps, LONGEST_FLIGHT_S),
        workers=min(flags.num_process, local_cores()) if flags.parallel else 1,
        **same,
    )
    model, idle = _model(settings.model), dict(IDLE)
    notes = [f"there is no {weights}, so the shipped model flies"] if shipped else []
    if shipped:
        idle["the shipped model flies"] = {"algo": None}
    elif "algo" in arguments and (flags.algo.upper() == "GAIL") != (model.card.get("algo") == "goalgail"):
        raise InputError(f"{weights}: --algo {flags.algo} does not fit a {model.card.get('algo')} model")
    if not flags.use_trajair:
        idle["--use_trajair is False"] = dict.fromkeys(["dataset_folder", "dataset_name"])
    if not flags.parallel:
        idle["--parallel is False"] = {"num_process": None}
    if not flags.numMCTS:
        idle["--numMCTS is 0"] = dict.fromkeys(["cpuct", "huct"])
    for reason, names in idle.items():
        if given := [f"--{name}" for name in names if name in arguments]:
            notes.append(f"{', '.join(given)} {'have' if given[1:] else 'has'} no effect, because {reason}")
    return settings, notes + _departures_from_the_paper(flags, settings, model)


def _model(file: str | Path | None) -> Model:
    from planner.policies.model import load_model

    try:
        return load_model(file)
    except InputError as error:
        hint = "play needs a file from `planner train --algo tcn` or `goalgail`, not the paper's own weights"
        raise InputError(f"{error}; {hint}") from None


def _departures_from_the_paper(flags: argparse.Namespace, settings: RunSettings, model: Model) -> list[str]:
    seconds, notes = model.dynamics().seconds, []
    if model.cost_map is None:
        notes.append("this model has no cost map, so its network gives a leaf's value")
    if seconds != STEP_S:
        notes.append(f"this model's moves last {seconds} s, and --numEpisodeSteps counts steps of {STEP_S} s")
    if settings.time_limit != STEP_S * flags.numEpisodeSteps:
        notes.append(f"--numEpisodeSteps is cut short, because no flight lasts over {settings.time_limit} s")
    return notes


def _data_set(flags: argparse.Namespace) -> Path:
    spellings = ["111days", "111_days"] if flags.dataset_name in ("111days", "111_days") else []
    folders = [_under_base(flags, flags.dataset_folder, name) for name in [flags.dataset_name, *spellings]]
    if found := next(filter(Path.exists, folders), None):
        return found
    raise InputError(f"{folders[0]}: no such data set; `planner data fetch` downloads TrajAir's")


def _under_base(flags: argparse.Namespace, *parts: str) -> Path:
    """The paper's folders are written with a leading slash, and are relative all the same."""
    return Path(flags.base_path, *(part.lstrip("/") for part in parts))


def _add_flag(parser: Any, name: str, default: Any, help: str) -> None:
    if isinstance(default, bool):
        options = {"type": _boolean, "nargs": "?", "const": True, "metavar": "True|False"}
    else:
        options = {"type": type(default), "metavar": {int: "N", float: "X", str: "TEXT"}[type(default)]}
    parser.add_argument(f"--{name}", default=argparse.SUPPRESS, help=help, **options)


def _boolean(word: str) -> bool:
    if word.lower() not in ("true", "1", "false", "0"):
        raise argparse.ArgumentTypeError(f"must be True or False, not {word!r}")
    return word.lower() in ("true", "1")
