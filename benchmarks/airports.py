"""Pass rates of the shipped model at other airports, by the examiner.

python benchmarks/airports.py [--episodes N] [--seed N] [--sims N] [--only NAME...]
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
from grading import SHARED

from planner.airports import read_airport

RUNWAYS_CSV = SHARED / "data" / "formats" / "ourairports_runways_excerpt.csv"
FROM_OURAIRPORTS = {"KGON": "05", "KAGC": "10"}
# Made up, in the southern hemisphere. Each starts 300 m west of the 180th meridian, and crosses it.
EAST_END = {"600m-right": -179.99719, "200m": 179.99906, "5km": -179.95600}
STRIP = """
elevation_ft = 60
[R1]
latitude = -16.7
longitude = 179.99718
pattern = "{side}"
[R2]
latitude = -16.7
longitude = {longitude}
pattern = "{side}"
"""


def python(*words):
    return subprocess.check_output([sys.executable, *map(str, words)], text=True)


def write_airport(name, file):
    if name in FROM_OURAIRPORTS:
        source = "--runways", RUNWAYS_CSV, "--runway", FROM_OURAIRPORTS[name]
        python("-m", "planner", "airport", name, *source, "--out", file)
    else:
        file.write_text(STRIP.format(longitude=EAST_END[name], side="right" if "right" in name else "left"))


def graded(name, folder, flags):
    file, run = folder / f"{name}.toml", folder / name
    write_airport(name, file)
    python("-m", "planner", "run", "--airport", file, "--scenarios", "random", "--out", run, *flags)
    airport = read_airport(file)
    sides = ["--right-hand", *airport.right_hand] if airport.right_hand else []
    examiner = SHARED / "tools" / "examiner.py"
    totals = json.loads(python(examiner, run, "--json", "--runway-km", airport.runway_km, *sides))
    shown = "flights", "distinct_starts", "passed", "overclaimed", "pilot_like"
    return {"airport": name, "runway_km": airport.runway_km} | {key: totals[key] for key in shown}


def main():
    names = [*FROM_OURAIRPORTS, *EAST_END]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--sims", type=int, default=50)
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    arguments = parser.parse_args()
    if not RUNWAYS_CSV.exists():
        raise SystemExit(f"skipped: this benchmark needs {SHARED}")
    flags = [f"--{name}={getattr(arguments, name)}" for name in ("episodes", "seed", "sims")]
    with tempfile.TemporaryDirectory() as folder:
        rows = [graded(name, Path(folder), flags) for name in arguments.only]
    print(pd.DataFrame(rows).to_string(index=False))


if __name__ == "__main__":
    main()
