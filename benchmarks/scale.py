"""Where the CPU time of `planner run` goes, and whether the driver's memory stays flat.

    python benchmarks/scale.py --episodes 4096 --inference actor --out runs/scale
    python benchmarks/scale.py --episodes 1000000 --sims 0 --out runs/million

The flags are those of `planner run`. Times are of CPU, from the first flight to the last, so other work on
the machine hardly changes them. Then pandas and DuckDB read the tables.
"""

import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import psutil

ROLES = {"ray::EpisodeActor": "workers", "ray::ModelActor": "model actor"}
SAMPLE_SECONDS = 0.2


def watch(command, staging):
    """CPU seconds by role while `staging` exists, and the driver's megabytes over that time."""
    driver, first, last, memory = psutil.Popen(command, stderr=subprocess.DEVNULL), {}, {}, []
    while driver.poll() is None:
        time.sleep(SAMPLE_SECONDS)
        with suppress(psutil.Error):
            if staging.exists():
                memory.append(driver.memory_info().rss / 1e6)
                for process in driver, *driver.children(recursive=True):
                    role = (
                        "driver"
                        if process is driver
                        else ROLES.get(process.cmdline()[0].split(".")[0], "Ray")
                    )
                    last[role, process.pid] = sum(process.cpu_times()[:2])
                    first.setdefault((role, process.pid), last[role, process.pid])
    if driver.returncode:
        sys.exit(f"planner run ended with status {driver.returncode}")
    seconds = Counter()
    for role, pid in last:
        seconds[role] += last[role, pid] - first[role, pid]
    return seconds, memory


def timed(read):
    start = time.process_time()
    return f"{read():,} rows in {time.process_time() - start:.1f} s of CPU"


def main():
    out = Path(sys.argv[sys.argv.index("--out") + 1])
    seconds, memory = watch([sys.executable, "-m", "planner", "run", *sys.argv[1:]], out / ".staging")
    episodes, simulations = pd.read_parquet(out / "iterations")[["episodes", "simulations"]].sum()
    print()
    for role, spent in seconds.most_common():
        each = f", {spent / simulations * 1e6:.3f} us a simulation" if simulations else ""
        print(f"{role}: {spent:.1f} s, {spent / episodes * 1e3:.3f} ms an episode{each}")
    peaks = [round(part.max()) for part in np.array_split(np.array(memory), min(10, len(memory)))]
    print(f"The driver's peak RSS in each tenth of the time, MB: {peaks}")
    for table in "episodes", "trajectories":
        sizes = [file.stat().st_size / 1e6 for file in out.glob(f"{table}/*/*.parquet")]
        print(f"{table}: {len(sizes)} files, {sum(sizes):,.0f} MB, the largest {max(sizes):.1f} MB")
    print("pandas, all episodes:", timed(lambda: len(pd.read_parquet(out / "episodes"))))
    paths = duckdb.read_parquet(str(out / "trajectories/*/*.parquet"))
    print("DuckDB, all heights:", timed(lambda: paths.aggregate("count(*), avg(height)").fetchall()[0][0]))
    print("DuckDB, one flight:", timed(lambda: len(paths.filter(f"episode = {episodes // 2}").fetchall())))


if __name__ == "__main__":
    main()
