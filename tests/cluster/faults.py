"""Kill parts of a run on two nodes at random, and compare its tables with an unbroken run's.

python -m tests.cluster.faults [KILLS] [SEED]
"""

import random
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil

from tests.cli.harness import contents
from tests.cluster.hosts import HEAD, eventually, hosts

EPISODES = 1200
RUN = f"python -m planner run --address auto --episodes {EPISODES} --sims 2 --seed 3"
NODE = "--num-cpus=1 --object-store-memory=100000000 --disable-usage-stats"
START_WORKER = f"ray start --address={HEAD} {NODE}"
KINDS = {"episode actor": 5, "model actor": 3, "node": 1, "driver": 1}  # and how often each is killed


class Victim:
    """A run with no end, on the head."""

    def __init__(self, cluster):
        self._cluster, self.folder = cluster, cluster.head.home / "broken"
        self._start()

    @property
    def finished(self):
        return len(list(self.folder.glob("episodes/iteration=*")))

    def kill(self, kind, rng):
        """Wait until the run is at work, and a little longer, and kill one thing of this kind."""
        head, worker = self._cluster.head, self._cluster.worker
        hosts = [worker] if kind == "node" else [head, worker]
        title = "ray::ModelActor" if kind == "model actor" else "ray::EpisodeActor"
        self.wait(lambda: any(host.processes("ray::EpisodeActor.work") for host in hosts))
        time.sleep(rng.uniform(0, 2))
        if kind == "driver":
            kill_all(head.processes("planner run"))
            self._driver.wait()
            self._start()
        elif kind == "node":
            worker.run("ip link set eth0 down")  # so that nobody is told, as when the power fails
            kill_all(worker.processes())
            worker.run(f"ip link set eth0 up && {START_WORKER}")
        else:
            kill_all([rng.choice(self.wait(lambda: head.processes(title) + worker.processes(title)))])

    def wait(self, condition):
        def check():
            assert self._driver.poll() is None, self.log()
            return condition()

        return eventually(check)

    def stop(self):
        """Let it finish the iteration that the last kill struck."""
        struck = self.finished
        self.wait(lambda: self.finished > struck)
        kill_all(self._cluster.head.processes("planner run"))
        self._driver.wait()

    def log(self):
        return (self._cluster.head.home / "broken.log").read_text()

    def _start(self):
        flags = "--inference actor --iterations 9999 --resume --out broken"
        self._driver = self._cluster.head.start(f"exec {RUN} {flags} >> broken.log 2>&1")


def kill_all(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def survive(cluster, kinds, rng):
    """Kill one thing of each of `kinds` in turn, and check the tables. Returns the broken run."""
    victim = Victim(cluster)
    for kind in kinds:
        victim.kill(kind, rng)
    victim.stop()
    iterations = victim.finished
    cluster.head.run(f"{RUN} --iterations {iterations} --resume --out broken")  # clears what was begun
    cluster.head.run(f"{RUN} --iterations {iterations} --inference worker --out unbroken")

    episodes = pd.read_parquet(victim.folder / "episodes")
    assert episodes["episode"].tolist() == iterations * list(range(EPISODES))
    timed = ["iterations", "run.json"]
    broken, unbroken = (contents(run, timed) for run in (victim.folder, cluster.head.home / "unbroken"))
    assert broken == unbroken, sorted({name for name, _ in broken.items() ^ unbroken.items()})
    return victim


def main(kills=30, seed=0):
    rng = random.Random(seed)
    kinds = [*KINDS, *rng.choices(list(KINDS), list(KINDS.values()), k=kills)][:kills]
    rng.shuffle(kinds)
    with tempfile.TemporaryDirectory() as folder, hosts(Path(folder)) as cluster:
        token = f"mkdir .ray && echo {rng.randbytes(32).hex()} > .ray/auth_token"
        cluster.head.run(f"{token} && ray start --head --include-dashboard=false {NODE}")
        cluster.worker.run(f"{token} && {START_WORKER}")
        victim = survive(cluster, kinds, rng)
        print(
            f"Killed: {dict(Counter(kinds))}. The drivers reported {victim.log().count('Lost ')} lost actors."
        )
        print(f"{victim.finished * EPISODES:,} episodes, each once, in the same bytes as an unbroken run's.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
