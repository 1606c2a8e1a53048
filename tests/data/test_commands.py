import hashlib
import io
import json
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from planner.cli.main import main
from planner.data import fetch
from planner.data.dataset import load_dataset
from tests.data.synthetic import write_dataset

SCENE = "".join(f"{frame} 1 {frame / 25} 3 0.6 0 0\n" for frame in range(100))
MEMBERS = ["7days1/processed_data/train/1.txt", "7days1/processed_data/test/2.txt", "7days1/raw_data/1.csv"]


class Mirror(BaseHTTPRequestHandler):
    """Serves `server.body`, hanging up after each of `server.cuts` bytes in turn."""

    def do_GET(self):
        server, body = self.server, self.server.body
        server.ranges.append(self.headers["Range"])
        start = int(self.headers["Range"][6:-1]) if self.headers["Range"] and server.honours_range else 0
        if self.path != "/week.zip" or start >= len(body):
            self.send_error(416 if start else 404)
            return
        self.send_response(206 if start else 200)
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(body) - 1}/{len(body)}")
        self.send_header("Content-Length", str(len(body) - start))
        self.end_headers()
        self.wfile.write(body[start:][: server.cuts.pop(0) if server.cuts else None])

    def log_message(self, *_):
        pass


def archive_of(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name in members:
            archive.writestr(name, SCENE)
    return content.getvalue()


@pytest.fixture(autouse=True)
def mirror(monkeypatch):
    """A loopback server that stands in for the real host in every test here."""
    with HTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.body, server.cuts, server.ranges, server.honours_range = archive_of(MEMBERS), [], [], True
        server.url = f"http://127.0.0.1:{server.server_port}/week.zip"
        monkeypatch.setenv("no_proxy", "*")
        monkeypatch.setattr(fetch, "ARCHIVES", {"7days1": fetch.Archive(server.url, md5(server.body))})
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def md5(content):
    return hashlib.md5(content).hexdigest()


def run_fetch(out, *flags, name="7days1"):
    return main(["data", "fetch", name, "--out", str(out), *flags])


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def test_info_counts_what_was_written(tmp_path, capsys):
    truths = write_dataset(tmp_path, scenes=3)
    assert main(["data", "info", str(tmp_path), "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == {
        "scenes": 3,
        "rows": sum(truth.rows for truth in truths),
        "aircraft": 12,
        "arrivals": 9,
        "arrivals_from_outside": 3,
        "circuits": 6,
        "departures": 3,
        "guessed_field_levels": 0,
    }


def test_info_names_a_broken_row(tmp_path, capsys):
    (tmp_path / "4.txt").write_text(SCENE + "100 1 4")
    assert main(["data", "info", str(tmp_path)]) == 2
    assert "4.txt, line 101: 3 values" in capsys.readouterr().err


def test_fetch_leaves_the_scenes_and_nothing_else_and_does_it_once(tmp_path, mirror, capsys):
    assert run_fetch(tmp_path) == run_fetch(tmp_path) == 0
    assert files_in(tmp_path) == sorted(MEMBERS[:2])
    assert [len(scene) for scene in load_dataset(tmp_path).scenes] == [100, 100]
    assert mirror.ranges == [None]
    assert "CC BY 4.0" in capsys.readouterr().out


@pytest.mark.parametrize("honours_range", [True, False])
def test_a_dropped_connection_is_picked_up(tmp_path, mirror, honours_range):
    mirror.cuts, mirror.honours_range = [1000], honours_range
    assert run_fetch(tmp_path) == 0
    assert mirror.ranges == [None, "bytes=1000-"]


def test_a_failed_download_resumes_in_the_next_run(tmp_path, mirror, capsys):
    mirror.cuts = [1000, 0]
    assert run_fetch(tmp_path) == 1
    assert "run it again to resume" in capsys.readouterr().err
    assert run_fetch(tmp_path) == 0
    assert mirror.ranges == [None, "bytes=1000-", "bytes=1000-"]


def test_an_interrupted_unpacking_leaves_no_data_set_and_needs_no_second_download(
    tmp_path, mirror, monkeypatch
):
    def first_then_interrupt(scenes, *_, **__):
        yield scenes[0]
        raise KeyboardInterrupt

    progress = fetch.tqdm
    with monkeypatch.context() as patch:
        patch.setattr(fetch, "tqdm", lambda *a, **k: first_then_interrupt(*a) if a else progress(**k))
        assert run_fetch(tmp_path) == 130
    assert main(["data", "info", str(tmp_path)]) == 2
    assert run_fetch(tmp_path) == 0
    assert files_in(tmp_path) == sorted(MEMBERS[:2])
    assert mirror.ranges == [None, f"bytes={len(mirror.body)}-"]


def test_a_wrong_checksum_keeps_nothing(tmp_path, mirror, capsys):
    mirror.body += b"!"
    assert run_fetch(tmp_path) == 1
    assert f"checksum is {md5(mirror.body)}" in capsys.readouterr().err
    assert files_in(tmp_path) == []


def test_members_cannot_land_outside_the_folder(tmp_path, mirror):
    mirror.body = archive_of([*MEMBERS, "../../../train/8.txt", r"..\..\9.txt", f"{tmp_path}/10.txt"])
    assert run_fetch(tmp_path / "a/b", "--md5", md5(mirror.body)) == 0
    assert files_in(tmp_path) == sorted(f"a/b/{name}" for name in MEMBERS[:2])


def test_a_missing_file_on_a_mirror_is_a_failure(tmp_path, mirror, capsys):
    assert run_fetch(tmp_path, "--url", mirror.url + "x") == 1
    assert "404" in capsys.readouterr().err


def test_bad_arguments_are_refused_before_any_request(tmp_path, mirror, capsys):
    (tmp_path / "file").touch()
    assert run_fetch(tmp_path, name="7day1") == 2
    assert "did you mean '7days1'?" in capsys.readouterr().err
    assert run_fetch(tmp_path, "--url", (tmp_path / "file").as_uri()) == 2
    assert run_fetch(tmp_path, "--md5", "abc") == 2
    assert run_fetch(tmp_path / "file") == 2
    assert mirror.ranges == []
