"""Whole-trace robustness beside sentil and rtamt, in million samples a second on one core.

    pip install sentil==0.3.1 rtamt==0.4.10
    python benchmarks/stl_speed.py

Each monitor gives the robustness at every sample, and the values must be equal. Parsing is not
timed, nor is copying the signals into the peers' own types; our time starts from NumPy arrays.
Exits with status 1 if a ratio misses its target.
"""

import sys
import time

import numpy as np
import rtamt
import sentil

from planner import stl

TARGETS = {"sentil": 3, "rtamt": 100}
SHAPES = [(100_000,), (1_000, 600)]


def box(low, high):
    return " and ".join(f"({axis} > {low}) and ({axis} < {high})" for axis in "xyz")


FORMULAS = {
    "three nested boxes": f"F({box(0.1, 0.5)} and F({box(0.4, 0.9)} and F({box(0.8, 1.3)})))",
    "bounded response": "G((z < 0.5) -> F[0,30](y > 0.1))",
    "until": "(z < 1.2) U (y > 1.1)",
}


def prepare_planner(text, signals):
    formula = stl.parse(text)
    return lambda: formula.robustness(signals)


def prepare_sentil(text, signals):
    formula = sentil.Formula.parse(text)
    traces = [sentil.Trace(np.arange(len(trace["x"]), dtype=float), trace) for trace in split(signals)]
    return lambda: [formula.robustness_signal(trace) for trace in traces]


def prepare_rtamt(text, signals):
    specification = rtamt.StlDiscreteTimeOfflineSpecification()
    for name in [*signals, "out"]:
        specification.declare_var(name, "float")
    specification.spec = text
    specification.parse()
    traces = [
        {"time": list(range(len(trace["x"])))} | {name: row.tolist() for name, row in trace.items()}
        for trace in split(signals)
    ]
    return lambda: [specification.evaluate(trace) for trace in traces]


def split(signals):
    rows = zip(*map(np.atleast_2d, signals.values()), strict=True)
    return [dict(zip(signals, trace, strict=True)) for trace in rows]


def median_seconds(call, repeats):
    """In processor time, which other work on the machine disturbs less than the clock."""
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        call()
        seconds.append(time.process_time() - start)
    return float(np.median(seconds))


def compare(text, signals):
    """Million samples a second, by monitor."""
    calls = {
        "planner": prepare_planner(text, signals),
        "sentil": prepare_sentil(text, signals),
        "rtamt": prepare_rtamt(text, signals),
    }
    ours = np.atleast_2d(calls["planner"]())
    np.testing.assert_array_equal(ours, calls["sentil"]())
    np.testing.assert_array_equal(ours, np.array(calls["rtamt"]())[..., 1])
    return {
        name: ours.size / 1e6 / median_seconds(call, repeats=1 if name == "rtamt" else 21)
        for name, call in calls.items()
    }


def draw(shape):
    return dict(zip("xyz", np.random.default_rng(0).uniform(0, 1.5, (3, *shape)), strict=True))


def print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def main():
    missed = False
    print_row("Formula", "Samples", "planner", "sentil", "rtamt", "times sentil", "times rtamt")
    print_row(*["---"] * 7)
    for name, text in FORMULAS.items():
        for shape in SHAPES:
            speeds = compare(text, draw(shape))
            ratios = {peer: speeds["planner"] / speeds[peer] for peer in TARGETS}
            missed |= any(ratios[peer] < target for peer, target in TARGETS.items())
            figures = [
                *(f"{speed:.3g}" for speed in speeds.values()),
                "{sentil:.1f} | {rtamt:,.0f}".format(**ratios),
            ]
            print_row(name, " x ".join(f"{size:,}" for size in shape), *figures)

    widths, signals = [1, 10, 1_000, 50_000], draw((100_000,))
    print()
    print_row("Window w, of 100,000 samples", *(f"{width:,}" for width in widths))
    print_row(*["---"] * (1 + len(widths)))
    for text in ["F[0,w](y > 1.1)", "(z < 1.2) U[1,w] (y > 1.1)", "(z < 1.2) S[1,w] (y > 1.1)"]:
        calls = [prepare_planner(f"const float w = {width}; {text}", signals) for width in widths]
        print_row(f"`{text}`", *(f"{0.1 / median_seconds(call, 21):.3g}" for call in calls))
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
