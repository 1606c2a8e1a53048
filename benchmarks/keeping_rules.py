"""How often rules that can be kept are kept, with the default settings, and at what cost.

python benchmarks/keeping_rules.py drawn runs/drawn-1 --seed 1 [--gust 1] [--more-kinds]
python benchmarks/keeping_rules.py cookbook runs/cookbook
python benchmarks/keeping_rules.py learned runs/learned [--only RULE...]

Flights are planned in this process, so that their CPU time can be read, and graded by the shared tools.
"""

import argparse
import tempfile
import time
from importlib.resources import files
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from grading import shared_tool

from models.serving import ModelServer
from planner.learn import learn
from planner.policies.model import load_model
from planner.run.assembly import assemble
from planner.run.inputs import read_inputs
from planner.settings import LearnSettings, RunSettings


def fly(out, **settings):
    """Write the tables that graders read. Returns the episodes, and the CPU-seconds of each flight."""
    model, inputs = load_model(settings.get("model")), read_inputs(RunSettings(out=out, **settings))
    setup, predict = assemble(inputs, model), ModelServer(model.weights, gpu=False).predict
    started = time.process_time()
    pieces = list(setup.play(inputs.scenarios(0), predict))
    seconds = time.process_time() - started
    for name in ("trajectories", "episodes"):
        (folder := out / name / "iteration=0").mkdir(parents=True, exist_ok=True)
        pq.write_table(
            table := pa.concat_tables(piece.tables[name] for piece in pieces), folder / "0.parquet"
        )
    return table.to_pandas(), seconds / len(table)


def drawn(arguments):
    tool, folder = shared_tool("rule_tasks"), arguments.folder
    if arguments.more_kinds and not folder.exists():
        from rule_families import FAMILIES

        tool.make(folder, arguments.seed, len(FAMILIES), FAMILIES)
    elif not folder.exists():
        tool.make(folder, arguments.seed, 2 * len(tool.FAMILIES))
    rows = {}
    for task in sorted(path.parent for path in folder.glob("*/rule.stl")):
        starts, rules = str(task / "starts.csv"), [task / "rule.stl"]
        episodes, seconds = fly(task / "run", scenarios=starts, rules=rules, gust=arguments.gust)
        rows[task.name] = {
            "claimed": (episodes["success"] & episodes["stl_satisfied"]).mean(),
            "cpu": seconds,
        }
    return tool.grade(folder).join(pd.DataFrame.from_dict(rows, "index"))


def recipes(arguments):
    found = sorted(Path(str(files("planner") / "flight" / "cookbook")).glob("*.stl"))
    lone = [recipe for recipe in found if recipe.stem != "base_behind_traffic"]  # that one needs company
    return [recipe for recipe in lone if not arguments.only or recipe.stem in arguments.only]


def zones_of(recipe):
    return [file for file in recipe.parent.glob(f"{recipe.stem}.*") if file != recipe]


def learned(arguments):
    """Before and after `planner learn` with its defaults."""
    rows = {}
    for recipe in recipes(arguments):
        out, zones = arguments.folder / recipe.stem, zones_of(recipe)
        rules = {"rules": [recipe], "zones": zones, "replace_rules": "--replace-rules" in recipe.read_text()}
        model = Path(str(learn(LearnSettings(out=out / "learning", resume=True, **rules)))) / "model.pt"
        flown = {"before": {}, "alone": {"model": model, "sims": 0}, "after": {"model": model}}
        rows[recipe.stem] = {}
        for name, settings in flown.items():
            episodes, seconds = fly(
                out / name, episodes=arguments.episodes, seed=arguments.seed, **rules, **settings
            )
            rows[recipe.stem] |= {
                name: (episodes["success"] & episodes["stl_satisfied"]).mean(),
                f"cpu_{name}": seconds,
            }
    return pd.DataFrame.from_dict(rows, "index")


def cookbook(arguments):
    examiner, airmanship, rows = shared_tool("examiner"), shared_tool("airmanship"), {}
    for recipe in recipes(arguments):
        out, alone = arguments.folder / recipe.stem, "--replace-rules" in recipe.read_text()
        zones = zones_of(recipe)
        settings = {"episodes": arguments.episodes, "seed": arguments.seed, "gust": arguments.gust}
        untold, _ = fly(out, watch=[recipe], zones=zones, **settings)
        episodes, seconds = fly(out, rules=[recipe], zones=zones, replace_rules=alone, **settings)
        grades = examiner.grade_run(out, standard=examiner.Standard(landing_kt=70, smooth=True))
        passed = grades["reached"] & grades["flyable"] if alone else grades["passed"]
        kept = (passed & episodes["stl_satisfied"]).mean()
        sound = airmanship.grade(airmanship.planned(out))["sound"].mean()
        rows[recipe.stem] = {
            "untold": untold["stl_satisfied"].mean(),
            "kept": kept,
            "sound": sound,
            "cpu": seconds,
        }
    return pd.DataFrame.from_dict(rows, "index")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=["drawn", "cookbook", "learned"])
    parser.add_argument(
        "folder", type=Path, help="for the tasks and their runs; tasks that are there are kept"
    )
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--gust", type=float, default=0.0)
    parser.add_argument("--more-kinds", action="store_true", help="draw those of rule_families.py")
    parser.add_argument("--episodes", type=int, default=128, help="for each rule of the cookbook")
    parser.add_argument("--only", nargs="+", help="these rules of the cookbook")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:  # so that no loading of compiled code is timed
        (rule := Path(scratch) / "high.stl").write_text("F(height > 0.8) and F(height < 0.1 and t < 200)")
        fly(Path(scratch), rules=[rule], episodes=2, sims=1, gust=arguments.gust)
    table = {"drawn": drawn, "cookbook": cookbook, "learned": learned}[arguments.what](arguments)
    print(pd.concat([table, table.agg(["mean", "min", "max"])]).round(3).to_string())


if __name__ == "__main__":
    main()
