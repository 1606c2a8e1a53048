"""Measure the planner beside its last release and beside mctx, and print the figures as Markdown.

    pip install mctx          # here, or for the interpreter given as --peer-python
    python benchmarks/speed.py [release] [search] [techniques]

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
RELEASE = "fb9c13b"
ROOT = Path(__file__).parents[1]
# The flags, and the least ratio to that release's flights a second.
FLIGHTS = {
    "Calm flights a second": (("--episodes", 16384), 2),
    "In gusts": (("--episodes", 2048, "--wind", "3,4", "--gust", 2), 2),
    "Under `go_around`": (("--episodes", 128, "--rules", ROOT / "planner/flight/cookbook/go_around.stl"), 2),
    "Among four aircraft": (("--episodes", 512, "--aircraft", 4), 1),
}
START_OVER_RELEASE = 1
TRIES = 3  # the two sides take turns, and each one's quickest counts, since other load only ever slows it


def measure(module, *arguments, python=sys.executable, one_core=True, source=ROOT):
    """Run one of timing/'s modules, with the planner in the folder `source`."""
    print("measuring", module, *arguments, file=sys.stderr)
    done = subprocess.run(
        [python, "-m", f"timing.{module}", *map(str, arguments)],
        cwd=Path(__file__).parent,
        env=os.environ | {"PYTHONPATH": str(source)},
        preexec_fn=(lambda: os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])) if one_core else None,
        stdout=subprocess.PIPE,
        text=True,
    )
    if done.returncode:
        sys.exit(f"{module} did not run with {python}")
    return SimpleNamespace(**json.loads(done.stdout))


def command(*flags, source=ROOT):
    return measure("command", *flags, one_core=False, source=source)


def quickest(sources, *flags):
    """The quickest run of the command from each of `sources`."""
    tries = [[command(*flags, source=source) for source in sources] for _ in range(TRIES)]
    return [min(runs, key=lambda run: run.seconds) for runs in zip(*tries, strict=True)]


@cache
def mctx(python, *case):
    return measure("toy_mctx", *case, python=python)


class Report:
    """Each section is a method, which yields its blocks of Markdown."""

    def __init__(self, peer_python):
        self._peer_python, self.missed = peer_python, False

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

    def release(self):
        yield f"### Beside release {RELEASE}"
        with tempfile.TemporaryDirectory() as released:
            archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
            subprocess.run(["tar", "-x", "-C", released], input=archive, check=True)
            sides = ROOT, released
            for source in sides:
                for flags, _ in FLIGHTS.values():
                    command(*flags, "--episodes", 8, source=source)  # compiles
            ours, theirs = (run.seconds for run in quickest(sides, "--episodes", 1))
            ratio = self._ratio(theirs, ours, START_OVER_RELEASE)
            rows = [["Seconds to a first result, warm", f"{ours:.1f}", f"{theirs:.1f}", *ratio]]
            for name, (flags, target) in FLIGHTS.items():
                runs = quickest(sides, *flags)
                cells = (f"{run.flights_a_second:,.0f} ({run.passed:.2%} pass)" for run in runs)
                rows.append([name, *cells, *self._ratio(*(run.flights_a_second for run in runs), target)])
        yield table(["", "Today", "Then", "Times as fast", "Target"], rows)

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


def main():
    sections = ["release", "search", "techniques"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(sections)} (default: all)")
    parser.add_argument("--peer-python", default=sys.executable, help="an interpreter that has mctx")
    parser.add_argument("--out", type=Path, help="a file that also gets the Markdown")
    arguments = parser.parse_args()
    peer_python = shutil.which(arguments.peer_python)
    if not peer_python or not set(arguments.sections) <= set(sections):
        parser.error(f"it takes a --peer-python that exists, and the sections {sections}")

    report, blocks = Report(Path(peer_python).absolute()), []
    for section in arguments.sections or sections:
        for block in getattr(report, section)():
            print(block, end="\n\n", flush=True)
            blocks.append(block)
            if arguments.out:
                arguments.out.write_text("\n\n".join(blocks) + "\n", encoding="utf-8")
    return int(report.missed)


if __name__ == "__main__":
    sys.exit(main())
