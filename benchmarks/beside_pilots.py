"""Whether two classifiers can tell planned flights from recorded ones, and the traits of both.

python benchmarks/beside_pilots.py DATA

It flies the case `recorded` of passing.py. The forest needs scikit-learn.
"""

import sys
import tempfile
from pathlib import Path

from grading import shared_tool
from passing import RECORDED, SEED

from planner.results import Run
from planner.results.pilots import realism, recorded_flights, sides_of
from planner.run import run
from planner.settings import RunSettings


def main(data):
    forest = shared_tool("likeness")
    with tempfile.TemporaryDirectory() as scratch:
        out = run(RunSettings(out=Path(scratch) / "run", data=data, seed=SEED, **RECORDED["recorded"]))
        ours, theirs = (
            forest.measure(forest.planned(out), 1),
            forest.measure(forest.recorded(forest.PILOTS), 2),
        )
        for kind in ours:
            quartiles = theirs[kind].quantile([0.25, 0.5, 0.75]).T
            print(f"The forest's AUC for {kind} is {forest.auc(ours[kind], theirs[kind]):.2f}")
            print(quartiles.assign(planned_median=ours[kind].median()).round(3).to_string())
        stored = Run(out)
        traits = realism(sides_of(stored, recorded_flights(data, stored)), stored.airport)
        print("The report's discriminant, and each trait:", traits.round(3).to_string(index=False), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
