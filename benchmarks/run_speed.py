"""The whole `planner run` command beside mctx's `muzero_policy`: simulations a second, and memory.

    pip install mctx          # here, or for the interpreter given as --peer-python
    python benchmarks/run_speed.py

Our time is the command's, from launch to exit: starting Ray, flying, scoring and writing Parquet.
mctx's is that of its compiled search alone, on a toy world, at its best batch size. Both may use
every core, so run this on a quiet machine. The run with a tenth of the episodes goes first, and
fills numba's cache if that is empty.

Memory is the peak over all of the command's processes, sampled once a second. PSS counts a shared
page once; summed RSS counts it for each process that maps it. Linux only.
Exits with status 1 if the larger run misses a target.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import psutil

SIMULATIONS = 50
LEAST_RATIO, MOST_GB = 3, 3
SAMPLE_SECONDS = 1.0  # reading PSS walks the page tables, which takes time from the run
PEER = Path(__file__).with_name("mctx_speed.py")


class Measurement(NamedTuple):
    seconds: float
    rate: float
    """Simulations a second, over the whole command."""
    iteration_rate: float
    pss_gb: float
    rss_gb: float


def measure_peer(python, batch):
    done = subprocess.run([python, PEER, str(batch), str(SIMULATIONS)], capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{done.stderr}\nmctx did not run; --peer-python names an interpreter that has it")
    return float(done.stdout)


def measure_run(episodes, model):
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "run"
        command = [sys.executable, "-m", "planner", "run", "--scenarios", "random", "--out", out]
        command += ["--sims", str(SIMULATIONS), "--episodes", str(episodes)]
        seconds, pss, rss = watch(command + (["--model", model] if model else []))
        iteration = pd.read_parquet(out / "iterations").iloc[0]
    rates = iteration["simulations"] / seconds, iteration["simulations_per_second"]
    return Measurement(seconds, *rates, pss / 1e9, rss / 1e9)


def watch(command):
    """Run a command. Returns its seconds, and the peak PSS and RSS of its process tree in bytes."""
    start, samples = time.perf_counter(), []
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        root = psutil.Process(process.pid)
        while process.returncode is None:
            samples.append(tree_memory(root))
            with suppress(subprocess.TimeoutExpired):
                process.wait(SAMPLE_SECONDS)
    if process.returncode:
        sys.exit(f"planner run exited with status {process.returncode}")
    return time.perf_counter() - start, *map(max, zip(*samples, strict=True))


def tree_memory(root):
    pss = rss = 0
    for process in [root, *root.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            memory = process.memory_full_info()
            pss, rss = pss + memory.pss, rss + memory.rss
    return pss, rss


def print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def print_header(*cells):
    print_row(*cells)
    print_row(*["---"] * len(cells))


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--episodes", type=int, default=20_000, help="of the larger run (default: 20000)")
    parser.add_argument("--model", help="a model file (default: the shipped one)")
    parser.add_argument("--peer-python", default=sys.executable, help="an interpreter that has mctx")
    parser.add_argument(
        "--peer-batches", type=int, nargs="+", default=[1, 4, 16, 64, 256, 1024], help="mctx's batch sizes"
    )
    arguments = parser.parse_args()
    if arguments.episodes < 10:
        parser.error("--episodes must be at least 10")
    return arguments


def main():
    arguments, peer = parse_arguments(), 0.0
    print_header("mctx's batch", "Simulations a second")
    for batch in arguments.peer_batches:
        rate = measure_peer(arguments.peer_python, batch)
        peer = max(peer, rate)
        print_row(f"{batch:,}", f"{rate:,.0f}")

    sizes = arguments.episodes // 10, arguments.episodes
    small, large = (measure_run(episodes, arguments.model) for episodes in sizes)
    print()
    print_header(
        "Episodes",
        "Seconds",
        "Simulations a second",
        "times mctx",
        "Within the iteration",
        "PSS",
        "Summed RSS",
    )
    for episodes, run in zip(sizes, (small, large), strict=True):
        speeds = f"{run.rate:,.0f}", f"{run.rate / peer:.2f}", f"{run.iteration_rate:,.0f}"
        print_row(
            f"{episodes:,}", f"{run.seconds:.1f}", *speeds, f"{run.pss_gb:.2f} GB", f"{run.rss_gb:.2f} GB"
        )
    print(f"\nTen times the episodes took {large.pss_gb / small.pss_gb:.2f} times the memory (PSS).")
    return int(large.rate < LEAST_RATIO * peer or large.pss_gb > MOST_GB)


if __name__ == "__main__":
    sys.exit(main())
