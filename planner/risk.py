"""A safety study: fly the same encounters with an avoidance logic and without it."""

import json
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain, pairwise

import pyarrow as pa

from cluster import connect
from planner.errors import InputError
from planner.ownship.task import with_twins
from planner.policies.model import AnyModel
from planner.results.iteration import IterationWriter
from planner.results.location import children, locate, save
from planner.results.measures import WITH, WITHOUT
from planner.results.risk import RISK_FILE, Study, read_study
from planner.run.assembly import assemble
from planner.run.dealer import DistinctStarts, ProgressCounter
from planner.run.inputs import Inputs, read_inputs
from planner.run.runner import open_run, under_way
from planner.settings import RiskSettings
from planner.settings.run import PLANNED
from planner.task.seams import Piece


def risk(settings: RiskSettings) -> Study:
    """Fly all that the folder lacks of its two runs, and return what they show."""
    out = locate(settings.out)
    if out.exists() and not out.is_dir():
        raise InputError(f"{out}: this is a file; --out needs a new or empty folder")
    names = {path.name for path in children(out) if not path.name.startswith(".")}
    if names and not names & {WITH, WITHOUT}:
        raise InputError(f"{out}: holds other files; --out needs a new or empty folder")
    equipped = read_inputs(replace(settings, out=str(out / WITH)))
    bare = read_inputs(replace(settings, out=str(out / WITHOUT), ownship=PLANNED, sensor="perfect"))
    with connect(settings.address, early=True), ExitStack() as stack:
        model = equipped.starting_model()
        assemble(equipped, model)  # so that what it refuses leaves no folder behind
        runs = [stack.enter_context(open_run(inputs, model.digest)) for inputs in (equipped, bare)]
        lacking = [side for side, run in enumerate(runs) if run.damaged() or not run.finished]
        if lacking:
            _fly(equipped, model, {side: stack.enter_context(runs[side].iteration(0)) for side in lacking})
    study = read_study(out)
    save(out / RISK_FILE, json.dumps(study.record(), indent=2).encode() + b"\n")
    return study


def _fly(inputs: Inputs, model: AnyModel, sides: dict[int, IterationWriter]) -> None:
    """Fly each encounter that one of the `sides` lacks beside its twin. Side 0 has the logic."""
    missing = {side: tables.missing(inputs.episodes) for side, tables in sides.items()}

    def lacking(position: int) -> list[int]:
        return [side for side in sides if any(position in stretch for stretch in missing[side])]

    # Cut wherever a side's need changes, so that it needs all of a piece or none.
    edges = sorted({edge for each in chain(*missing.values()) for edge in (each.start, each.stop)})
    wanted = [range(2 * start, 2 * stop) for start, stop in pairwise(edges) if lacking(start)]
    done, starts = inputs.episodes - sum(map(len, wanted)) // 2, DistinctStarts()
    with under_way(inputs, model, inputs.episodes, done, "encounter") as (dealer, bar):
        blocks = map(with_twins, map(starts.note, inputs.blocks(0)))
        progress = ProgressCounter(lambda _: bar.update(done + progress.played // 2 - bar.n))
        for piece in dealer.results(model, assemble(inputs, model), blocks, wanted, progress):
            for side in lacking(piece.first // 2):
                _add(piece, side, sides[side])
        for tables in sides.values():
            tables.add_skipped(inputs.skipped)
            tables.finish(dealer.about(model, starts))


def _add(piece: Piece, side: int, writer: IterationWriter) -> None:
    """Store the episodes of this `side` under the numbers of their encounters."""
    first, end = ((position + 1 - side) // 2 for position in (piece.first, piece.first + piece.episodes))
    tables = {}
    for name, table in piece.tables.items():
        encounters, sides = divmod(table["episode"].to_numpy(), 2)
        table = table.set_column(table.schema.get_field_index("episode"), "episode", pa.array(encounters))
        tables[name] = table.filter(sides == side)
    if end > first:
        writer.add(tables, first, end - first)
