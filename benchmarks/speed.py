"""Measure the search and the whole `planner run` beside mctx, and print the figures as Markdown.

    pip install mctx          # here, or for the interpreter given as --peer-python
    python benchmarks/speed.py [search] [run] [start] [growth] [techniques]

Run it on a quiet Linux machine. It exits with status 1 if a figure misses its target.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path
from types import SimpleNamespace

from timing.report import table

# The root, the simulations, the factor on the network's logits, and the least ratio to mctx.
SEARCHES = {
    "PUCT, 50 simulations": ("puct", 50, 1, 15),
    "Gumbel, 50 simulations": ("gumbel", 50, 1, 3),
    "PUCT, 400, flat priors": ("puct", 400, 0, 15),
    "PUCT, 400, sharp priors": ("puct", 400, 20, 15),
}
RUN_OVER_MCTX, RUN_OVER_ONE_PROCESS = 10, 1.3
ONE_PROCESS_EPISODES = 8192  # as many as a worker gets at once
GROWTH_EPISODES = 512


def measure(module, *arguments, python=sys.executable, one_core=True, compiled_code=None):
    """Run one of timing/'s modules. `compiled_code` names another folder for that cache."""
    print("measuring", module, *arguments, file=sys.stderr)
    done = subprocess.run(
        [python, "-m", f"timing.{module}", *map(str, arguments)],
        cwd=Path(__file__).parent,
        env=os.environ | ({"NUMBA_CACHE_DIR": compiled_code} if compiled_code else {}),
        preexec_fn=(lambda: os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])) if one_core else None,
        stdout=subprocess.PIPE,
        text=True,
    )
    if done.returncode:
        sys.exit(f"{module} did not run with {python}")
    return SimpleNamespace(**json.loads(done.stdout))


@cache
def command(episodes):
    return measure("command", "--episodes", episodes, one_core=False)


@cache
def mctx(python, *case):
    return measure("toy_mctx", *case, python=python)


class Report:
    """Each section is a method, which yields its blocks of Markdown."""

    def __init__(self, peer_python, episodes):
        self._peer_python, self._episodes, self.missed = peer_python, episodes, False

    def search(self):
        yield "### The search alone"
        limit, rows = measure("toy_planner").rate, []
        for name, (*case, target) in SEARCHES.items():
            peer = mctx(self._peer_python, *case)
            sides = {name: measure("toy_planner", *case)}
            if case[0] == "puct":
                sides["The same, with deep trees"] = measure("toy_planner", *case, "deep")
            for label, ours in sides.items():
                rates = [f"{side.rate:,.0f} ({side.batch:,})" for side in (ours, peer)]
                shape = f"{ours.depth:.1f}, {peer.depth:.1f}", f"{ours.rate / limit:.0%}"
                rows.append([label, *rates, *self._ratio(ours.rate, peer.rate, target), *shape])
        rates = "Simulations a second (best batch)", "mctx's"
        yield table(["On one core", *rates, "Times", "Target", "Mean depth, mctx's", "Of the limit"], rows)
        yield f"The limit is the forward pass alone: {limit:,.0f} rows a second."

    def run(self):
        yield "### The whole run"
        alone = measure("flights", ONE_PROCESS_EPISODES, 50, 0)  # first, since it fills an empty cache
        whole, toy = command(self._episodes), mctx(self._peer_python, "puct", 50, 1)
        yield (
            f"`planner run --episodes {self._episodes}` took {whole.seconds:.0f} s on "
            f"{len(os.sched_getaffinity(0))} cores, and {whole.passed:.2%} of its flights passed.\n"
            f"The flights' trees have a mean depth of {alone.depth:.1f}. Of their simulations, "
            f"{alone.evaluated:.0%} step and evaluate a new state.\n"
            f"The forward pass takes {alone.network_share:.0%} of the search's time."
        )
        pairs = [
            ("Simulations", whole.rate, "mctx, as in the first row above", toy.rate, RUN_OVER_MCTX),
            ("Simulations", whole.rate, "Our search alone, on one core", alone.rate, RUN_OVER_ONE_PROCESS),
            ("New states only", whole.rate * alone.evaluated, "mctx", toy.rate, None),
        ]
        rows = [
            [counted, f"{ours:,.0f}", name, f"{peer:,.0f}", *self._ratio(ours, peer, target)]
            for counted, ours, name, peer, target in pairs
        ]
        yield table(["Counting", "A second", "Beside", "A second", "Times", "Target"], rows)

    def start(self):
        yield "### Time to the first result"
        with tempfile.TemporaryDirectory() as empty:
            cold, *warm = (
                measure("command", "--episodes", 1, one_core=False, compiled_code=empty).seconds
                for _ in range(3)
            )
        rows = [["Cold: nothing is compiled", f"{cold:.1f}"], ["Warm", f"{min(warm):.1f}"]]
        yield table(["`planner run --episodes 1`", "Seconds from launch to exit"], rows)

    def growth(self):
        yield "### Growth"
        tenth = self._episodes // 10
        pairs = {
            "Simulations: 50 to 500": [measure("flights", GROWTH_EPISODES, count, 0) for count in (50, 500)],
            "Own rules: 2 to 20": [measure("flights", GROWTH_EPISODES, 50, count) for count in (2, 20)],
            f"Episodes: {tenth:,} to {self._episodes:,}": [command(tenth), command(self._episodes)],
        }
        rows = [
            [
                name,
                *_growth(small.seconds, large.seconds, ".1f"),
                *_growth(small.megabytes, large.megabytes, ",.0f"),
            ]
            for name, (small, large) in pairs.items()
        ]
        yield table(["Ten times the", "Seconds", "Times", "Megabytes", "Times"], rows)

    def techniques(self):
        yield "### What each technique gains"
        rows = [
            [name, f"{without:,.2f}", f"{with_it:,.2f}", f"{without / with_it:.2f}"]
            for name, (without, with_it) in measure("techniques").microseconds.items()
        ]
        yield table(["Technique; what is timed", "CPU microseconds without", "With", "Times"], rows)

    def _ratio(self, ours, peer, target):
        missed = target is not None and ours < target * peer
        self.missed |= missed
        return f"{ours / peer:,.2f}", f"{target}, **missed**" if missed else str(target or "")


def _growth(small, large, style):
    return f"{small:{style}} to {large:{style}}", f"{large / small:.1f}"


def main():
    sections = ["search", "run", "start", "growth", "techniques"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(sections)} (default: all)")
    parser.add_argument("--episodes", type=int, default=50_000, help="of the whole run (default: 50000)")
    parser.add_argument("--peer-python", default=sys.executable, help="an interpreter that has mctx")
    parser.add_argument("--out", type=Path, help="a file that also gets the Markdown")
    arguments = parser.parse_args()
    peer_python = shutil.which(arguments.peer_python)
    if not peer_python or arguments.episodes < 10 or not set(arguments.sections) <= set(sections):
        parser.error(
            f"it takes a --peer-python that exists, at least 10 --episodes, and the sections {sections}"
        )

    report, blocks = Report(Path(peer_python).absolute(), arguments.episodes), []
    for section in arguments.sections or sections:
        for block in getattr(report, section)():
            print(block, end="\n\n", flush=True)
            blocks.append(block)
            if arguments.out:
                arguments.out.write_text("\n\n".join(blocks) + "\n", encoding="utf-8")
    return int(report.missed)


if __name__ == "__main__":
    sys.exit(main())
