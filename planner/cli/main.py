"""Find the command, run it, and turn its errors into exit statuses."""

import argparse
import atexit
import gc
import re
import sys
from collections.abc import Sequence

from planner import __version__
from planner.cli import data, planning, play, results, rules
from planner.cli.command import add_commands
from planner.errors import InputError
from planner.files.urls import without_secrets

# `cli/planning.py` has the commands that compute with a model, and `cli/results.py` those that read a run.
COMMANDS = {
    "run": planning.run,
    "train": planning.train,
    "learn": planning.learn,
    "sweep": planning.sweep,
    "stress": planning.stress,
    "risk": planning.risk,
    "replay": results.replay,
    "compare": results.compare,
    "report": results.report,
    "export": results.export,
    "cookbook": rules.cookbook,
    "check": rules.check,
    "score": planning.score,
    "play": play.play,  # `run`, with the flags of the paper's play.py
    "table": planning.table,
    "data": data.data,
    "airport": data.airport,
}


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="planner", description="Plan flights into and out of an airport, under STL rules."
    )
    parser.add_argument("--version", action="version", version=f"planner {__version__}")
    add_commands(parser, COMMANDS, "COMMAND")
    return parser


def _with_negative_values(argv: Sequence[str]) -> list[str]:
    """Write `--wind -5,0` as `--wind=-5,0`, or argparse would take the value for a flag."""
    words: list[str] = []
    for word in argv:
        if words and re.fullmatch(r"--[\w-]+", words[-1]) and re.match(r"-[\d.]+,", word):
            words[-1] += f"={word}"
        else:
            words.append(word)
    return words


def main(argv: Sequence[str] | None = None) -> int:
    """Returns the exit status: 2 if the request cannot be met, 1 if the work failed, 130 after Ctrl-C."""
    if argv is None:
        # The process is ours, so collect garbage less often: imports make many objects that each
        # collection would have to search.
        gc.set_threshold(10_000)
        atexit.register(gc.freeze)  # the exit then skips a last collection
    try:
        return _execute(
            build_parser().parse_args(_with_negative_values(sys.argv[1:] if argv is None else argv))
        )
    except KeyboardInterrupt:
        print("planner: interrupted", file=sys.stderr)
        return 130


def _execute(arguments: argparse.Namespace) -> int:
    """Run the command that `add_commands` put into `arguments`, and print an expected error as one line."""
    from cluster import CrewError, ResourceError  # after --help, because it imports NumPy

    try:
        return arguments.execute(arguments) or 0
    except (InputError, ResourceError) as error:
        print(f"planner: {without_secrets(str(error))}", file=sys.stderr)
        return 2
    except (
        OSError,
        CrewError,
        FloatingPointError,
    ) as error:  # the last is a loss or a value that is not finite
        print(f"planner: {without_secrets(str(error))}", file=sys.stderr)
        return 1
