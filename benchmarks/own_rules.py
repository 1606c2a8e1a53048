"""How often a new rule is kept: untold, told, and told after learning with it.

python benchmarks/own_rules.py ../shared/rules/*.stl --scenarios ../shared/scenarios/arrivals.csv
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from grading import examine

from cluster import connect
from planner.flight.airport import KBTP
from planner.flight.rulebook import explain, read_rulebook
from planner.flight.scenario_file import read_scenarios
from planner.flight.signals import named_signals
from planner.flight.state import start_states
from planner.learn import learn
from planner.results.reader import read_table
from planner.run import run
from planner.settings import LearnSettings, RunSettings


def keeps(folder, rule_file, scenarios):
    """Whether each flight of a run keeps the file's rules, judged from its positions."""
    rulebook = read_rulebook(KBTP, [rule_file], replace=False)
    starts = start_states(scenarios, KBTP, rulebook.width)
    paths = read_table(folder, "trajectories").groupby("episode")[["x", "y", "height"]]
    traces = (named_signals(path.to_numpy(), start) for (_, path), start in zip(paths, starts, strict=True))
    return np.array(
        [min(v.robustness for v in explain(rulebook.own, trace).values()) >= 0 for trace in traces]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rules", nargs="+", type=Path)
    parser.add_argument("--scenarios", required=True)
    parser.add_argument("--sims", type=int, default=100)
    parser.add_argument("--learn-iterations", type=int, default=0, help="of planner learn --rules")
    arguments = parser.parse_args()
    scenarios = read_scenarios(arguments.scenarios, KBTP)

    with tempfile.TemporaryDirectory() as scratch, connect():

        def fly(**settings):
            out = tempfile.mkdtemp(dir=scratch)
            return run(RunSettings(out=out, scenarios=arguments.scenarios, sims=arguments.sims, **settings))

        untold = fly()
        for rule_file in arguments.rules:
            broke, model, learned = ~keeps(untold, rule_file, scenarios), None, ""
            if arguments.learn_iterations:
                started, out = time.perf_counter(), tempfile.mkdtemp(dir=scratch)
                learn(LearnSettings(out=out, rules=[rule_file], iterations=arguments.learn_iterations))
                model, learned = (
                    Path(out) / "model.pt",
                    f" after {time.perf_counter() - started:.0f} s of learning",
                )
            told = fly(rules=[rule_file], model=model)
            grades = examine(told)
            good = keeps(told, rule_file, scenarios) & grades["passed"].to_numpy()
            print(
                f"{rule_file.stem}: {broke.sum()} of {len(broke)} break it untold. Told{learned}, "
                f"{good[broke].sum()} of those keep it and pass, and {good.sum()} of all. "
                f"Overclaimed: {grades['overclaimed'].sum()}. Pilot-like: {grades['pilot_like'].mean():.0%}.",
                flush=True,
            )


if __name__ == "__main__":
    main()
