"""One local Ray serves this whole file, so each crew here also shows that a caller's Ray is left running."""

import itertools
import json
import os
import signal
import subprocess
import sys
import threading
import time
from dataclasses import replace
from functools import partial
from subprocess import PIPE

import numpy as np
import psutil
import pytest
import ray
from ray._private import ray_constants
from ray.experimental import internal_kv

from cluster import Crew, CrewError, ResourceError, connect
from cluster.resources import live_nodes, local_cores
from cluster.session import STAY_LOCAL
from cluster.tickets import GIVE_UP_AFTER
from models.weights import OwnModule
from tests.cluster.callers_ray import local_ray
from tests.cluster.hosts import eventually
from tests.cluster.jobs import FEATURES, ask_for_ever, ask_once, scaling


@pytest.fixture(scope="module", autouse=True)
def callers_ray():
    with local_ray():
        yield


@pytest.fixture(scope="class")
def crew():
    with Crew(scaling(2), workers=min(2, psutil.cpu_count()), gpus=0) as crew:
        yield crew


def meet(folder, count, _):
    """A job that ends only if `count` of its kind run at once."""
    (folder / f"{os.getpid()}-{threading.get_ident()}").touch()
    deadline = time.monotonic() + 20
    while len(list(folder.iterdir())) < count:
        assert time.monotonic() < deadline, "the other jobs never started"
        time.sleep(0.01)
    yield os.getpid()


def kill_actor(name):
    (actor,) = (
        child for child in psutil.Process().children(True) if f"ray::{name}" in "".join(child.cmdline())
    )
    actor.kill()


def assert_all_free(crew, folder):
    assert len(list(crew.run([partial(meet, folder, crew.capacity)] * crew.capacity))) == crew.capacity


class LineError(ValueError):
    def __init__(self, path, line):
        super().__init__(f"{path}, line {line}: broken")
        self.line = line


class TestWorkingCrew:
    def test_every_job_gets_its_own_answers_in_order(self, crew):
        def job(number, predict):
            for step in range(20):
                yield number, predict(np.full((number + 1, 3), step, np.float32))

        items = list(crew.run(partial(job, number) for number in range(9)))
        for number in range(9):
            answers = [outputs.tolist() for owner, outputs in items if owner == number]
            assert answers == [[[2 * step] * 3] * (number + 1) for step in range(20)]
        assert crew.device == "cpu"

    def test_no_jobs_give_no_items(self, crew):
        assert list(crew.run([])) == []

    def test_new_weights_are_in_force_at_once(self, crew):
        for factor in 5, 2:
            crew.set_weights(scaling(factor))
            assert np.array_equal(next(crew.run([ask_once])), factor * FEATURES)

    def test_as_many_jobs_as_workers_get_an_actor_each(self, crew, tmp_path):
        assert len(set(crew.run([partial(meet, tmp_path, crew.workers)] * crew.workers))) == crew.workers

    def test_each_actor_runs_two_jobs_at_once(self, crew, tmp_path):
        assert crew.capacity == 2 * crew.workers
        assert_all_free(crew, tmp_path)

    def test_jobs_are_drawn_only_as_actors_come_free(self, crew):
        drawn = itertools.count()
        next(crew.run(ask_for_ever for _ in drawn))
        assert next(drawn) == crew.capacity

    def test_a_job_waits_for_a_slow_consumer(self, crew, tmp_path):
        def job(_):
            for number in range(50):
                (tmp_path / str(number)).touch()
                yield number

        items = crew.run([job])
        assert next(items) == 0
        time.sleep(0.3)
        assert len(list(tmp_path.iterdir())) <= 4
        assert list(items) == list(range(1, 50))

    def test_the_caller_may_keep_more_than_the_object_store_holds(self, crew):
        items = list(crew.run([lambda _: (np.full(3 << 20, number, np.uint8) for number in range(60))]))
        assert [item[-1] for item in items] == list(range(60))
        assert items[0].flags.writeable

    @pytest.mark.parametrize("job", [ask_for_ever, lambda _: itertools.count()], ids=["asking", "paused"])
    def test_leaving_early_frees_every_actor(self, crew, job, tmp_path):
        for _ in crew.run([job] * crew.capacity):
            time.sleep(0.1)
            break
        assert_all_free(crew, tmp_path)

    def test_paused_jobs_are_freed_even_while_a_traceback_holds_their_streams(self, crew, tmp_path):
        items = crew.run([lambda _: itertools.count()] * crew.capacity)
        next(items)
        time.sleep(0.2)
        _held = list(crew._streams)
        items.close()
        assert_all_free(crew, tmp_path)

    def test_a_new_run_cancels_an_unfinished_one(self, crew, tmp_path):
        unfinished = crew.run([lambda _: itertools.count()] * crew.capacity)
        next(unfinished)
        assert_all_free(crew, tmp_path)
        with pytest.raises(CrewError, match="cancelled"):
            next(unfinished)

    @pytest.mark.parametrize(
        "make", [partial(LineError, "a.csv", 3), partial(KeyError, "R9"), partial(OSError, 2, "gone", "b.pt")]
    )
    def test_a_jobs_exception_keeps_its_type_and_message(self, crew, make, tmp_path):
        def failing_job(_):
            raise make()

        with pytest.raises(type(make())) as caught:
            list(crew.run([ask_for_ever, failing_job]))
        assert (caught.type, str(caught.value), vars(caught.value)) == (
            type(make()),
            str(make()),
            vars(make()),
        )
        assert "failing_job" in str(caught.value.__cause__)
        assert_all_free(crew, tmp_path)

    def test_an_exception_that_cannot_travel_is_described(self, crew):
        def job(_):
            raise ValueError("held", threading.Lock())

        with pytest.raises(CrewError, match=r"ValueError: .*held"):
            list(crew.run([job]))

    def test_episode_actors_have_no_torch_and_one_compute_thread(self, crew):
        def job(predict):
            import pyarrow

            predict(FEATURES)
            yield "torch" in sys.modules, pyarrow.cpu_count(), os.environ["OPENBLAS_NUM_THREADS"]

        assert list(crew.run([job])) == [(False, 1, "1")]

    def test_the_load_counts_the_rows_and_finds_a_slow_consumer_to_be_the_limit(self, crew):
        for _item in crew.run([lambda predict: (predict(FEATURES) for _ in range(6))]):
            time.sleep(0.2)
        load = crew.load()
        assert (load["request_rows"], load["batch_rows"], load["batch_rows_max"]) == (4, 4, 4)
        assert load["driver_busy"] > max(load["workers_busy"], load["model_busy"]) > 0

    def test_a_new_model_actor_serves_the_newest_weights_to_the_jobs_that_were_waiting(self, crew, tmp_path):
        def job(predict):
            yield predict(FEATURES)
            while not (tmp_path / "killed").exists():
                time.sleep(0.01)
            yield predict(FEATURES)

        crew.set_weights(scaling(7))
        items = crew.run([job])
        before = next(items)
        kill_actor("ModelActor")
        (tmp_path / "killed").touch()
        assert [before.tolist(), *(item.tolist() for item in items)] == [(7 * FEATURES).tolist()] * 2
        assert crew.load()["actors_lost"] == 1
        crew.set_weights(scaling(2))

    def test_a_lost_workers_job_goes_on_with_no_item_lost_or_doubled(self, crew, tmp_path):
        def job(_):
            for number in range(9):
                if number == 5 and not (tmp_path / "died").exists():
                    (tmp_path / "died").touch()
                    os._exit(1)
                yield number

        assert list(crew.run([job])) == list(range(9))
        assert crew.load()["actors_lost"] == 1

    @pytest.mark.slow
    def test_workers_that_die_while_they_load_a_job_do_not_get_it_given_up(self, crew, tmp_path):
        def load():
            if (deaths := len(list(tmp_path.iterdir()))) <= GIVE_UP_AFTER:
                (tmp_path / str(deaths)).touch()
                os._exit(1)
            return ask_once

        class Deadly:
            def __reduce__(self):
                return load, ()

        assert len(list(crew.run([Deadly()]))) == 1
        assert crew.load()["actors_lost"] == GIVE_UP_AFTER + 1

    def test_cores_that_another_crew_holds_are_not_waited_for(self, crew, monkeypatch, tmp_path):
        assert_all_free(crew, tmp_path)  # so that a worker that an earlier test killed is back
        eventually(lambda: live_nodes()[0].free.get("CPU", 0) <= local_cores() - crew.workers)
        monkeypatch.setattr("cluster.resources.RELEASE_SECONDS", 0.1)
        with (
            pytest.raises(ResourceError, match="other work holds this Ray's CPUs"),
            Crew(scaling(1), local_cores()),
        ):
            pass


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"workers": 100_000}, r"CPU core \(100000 asked for, \d+ found\)"),
        ({"gpus": 99}, r"GPUs \(99 asked for, \d+ found\)"),
        ({"workers": 0}, "workers must be at least 1"),
        ({"gpus": -1}, "gpus must be at least 0"),
        ({"gpus": 1, "inference": "worker"}, "uses no GPU"),
    ],
)
def test_an_impossible_request_names_the_resource(request_, message):
    with pytest.raises(ResourceError, match=message), Crew(scaling(1), **request_):
        pass


@pytest.mark.parametrize(
    ("large", "usable", "inference"),
    [(True, True, "actor"), (False, True, "worker"), (True, False, "worker")],
)
def test_auto_gives_only_a_large_network_to_a_gpu_that_torch_can_use(large, usable, inference, monkeypatch):
    from models.training import new_weights  # here, as workers import this file and must not load torch

    def with_a_gpu():
        return [replace(node, free=node.free | {"GPU": 1}) for node in live_nodes()]

    monkeypatch.setattr("cluster.resources.live_nodes", with_a_gpu)
    monkeypatch.setattr("torch.cuda.is_available", lambda: usable)
    weights = new_weights(32, (512, 512) if large else (256, 256), 47, seed=0)
    with Crew(weights, workers=1, inference="auto") as crew:
        assert crew.inference == inference


@pytest.mark.slow
@pytest.mark.parametrize("end", ["finish", signal.SIGTERM, signal.SIGKILL])
def test_a_request_to_the_autoscaler_ends_with_its_driver(end):
    def requested():
        return json.loads(internal_kv._internal_kv_get(ray_constants.AUTOSCALER_RESOURCE_REQUEST_CHANNEL))

    def watchers():
        ours = {each.pid for each in psutil.Process().children(True)}
        processes = psutil.process_iter(["cmdline"], ad_value=[])
        return [each for each in processes if each.pid in ours and "Watcher" in str(each.info["cmdline"])]

    command = [sys.executable, "-m", "tests.cluster.driver", "grow"]
    environment = os.environ | STAY_LOCAL | {"ADDRESS": ray.get_runtime_context().gcs_address}
    with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, env=environment, text=True) as driver:
        assert driver.stdout.readline() == "asked\n"
        assert requested() == [{"CPU": 1}] and watchers()
        if end == "finish":
            driver.communicate("\n")
        else:
            driver.send_signal(end)
    eventually(lambda: not requested() and not watchers())


@pytest.mark.slow
@pytest.mark.parametrize("inference", ["actor", "worker"])
def test_a_users_module_reaches_actors_that_cannot_import_it(inference):
    import torch

    class Squash(torch.nn.Module):
        def __init__(self, features, actions):
            super().__init__()

        def forward(self, features):
            return features[:, :2].tanh(), features[:, 2]

    from models.training import new_module_weights

    with Crew(new_module_weights(OwnModule(Squash, 3, 2), seed=0), workers=1, inference=inference) as crew:
        (outputs,) = crew.run([ask_once])
    np.testing.assert_allclose(outputs, np.column_stack([np.tanh(FEATURES[:, :2]), FEATURES[:, 2]]), 1e-6)


@pytest.mark.slow
def test_crews_in_one_block_hand_on_their_actors_but_not_their_weights():
    def job(predict):
        yield os.getpid(), predict(FEATURES)[1, 0]

    answers = []
    with connect():
        for factor in 2, 5:
            with Crew(scaling(factor), workers=1, inference="worker") as crew:
                answers += crew.run([job])
    assert answers == [(answers[0][0], 6), (answers[0][0], 15)]
    with pytest.raises(CrewError, match="inside its `with` block"):
        list(crew.run([ask_once]))
