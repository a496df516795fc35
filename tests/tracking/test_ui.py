"""`veilbench ui`, and the real MLflow UI in a browser."""

import json
import signal
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, Request, build_opener

import psutil
import pytest

from fabricate import fabricate, method, tabulate
from isolation import isolated
from tracking.stores import assert_mirrors, free_port, ids, runs, until
from veilbench.store.folder import Folder
from veilbench.tracking.publisher import Publisher
from veilbench.tracking.server import wait_for_a_starting_run

UI = [sys.executable, "-m", "veilbench", "ui"]
FIRST = "a on digits: repeat 0"


@contextmanager
def ui(path, port=0, stop=signal.SIGINT):
    """Gives the link. The command must be on loopback alone, and end quietly on the signal."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*UI, path, "--port", str(port)], **pipes) as server:
        try:
            assert "running" in server.stdout.readline(), server.stderr.read()
            link = server.stdout.readline().strip()
            assert "first task's ranking" in server.stdout.readline()
            yield link
            process = psutil.Process(server.pid)
            assert {end.ip for each in process.net_connections() for end in (each.laddr, each.raddr) if end} == {
                "127.0.0.1"
            }
            assert process.children() == []
            server.send_signal(stop)
            assert server.communicate(timeout=30) == ("", "")
            assert server.returncode == 0
        finally:
            server.kill()


def finished_runs(link):
    address = urlsplit(link)
    query = {"experiment_ids": [address.fragment.split("/")[2]], "filter": "attributes.status = 'FINISHED'"}
    url = f"http://{address.netloc}/api/2.0/mlflow/runs/search"
    request = Request(url, json.dumps(query).encode(), {"Content-Type": "application/json"})
    with build_opener(ProxyHandler({})).open(request) as response:
        return {run["info"]["run_name"] for run in json.load(response).get("runs", [])}


def small(path, last=0.7):
    folder = fabricate(path, methods=[method("a", [0.9, last])], repeats=2, rates=(1e-3,))[0]
    tabulate(path)
    return folder


@pytest.mark.system
def test_a_folder_with_no_store_gets_one_that_follows_it(tmp_path):
    small(tmp_path, "pending")
    port = free_port()
    with ui(tmp_path, port, signal.SIGTERM) as link:
        assert link.startswith(f"http://127.0.0.1:{port}/#/experiments/")
        until(lambda: finished_runs(link) == {FIRST, "report"}, pause=0.3)
        small(tmp_path)
        until(lambda: len(finished_runs(link)) == 4, pause=0.3)


def test_a_taken_port_and_a_wrong_folder_are_clear_errors(tmp_path):
    wrong = subprocess.run([*UI, tmp_path], capture_output=True, text=True)
    assert (wrong.returncode, list(tmp_path.iterdir())) == (2, [])
    assert "campaign.json" in wrong.stderr
    small(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        refused = subprocess.run([*UI, tmp_path, f"--port={taken.getsockname()[1]}"], capture_output=True, text=True)
    assert refused.returncode == 2
    assert "already in use" in " ".join(refused.stderr.split())


def test_it_waits_for_a_starting_run_only_if_that_may_write_the_folder(tmp_path):
    (study := tmp_path / "study").mkdir()
    (study / "runs").symlink_to(tmp_path, target_is_directory=True)  # as to a cluster's scratch space
    starting = [sys.executable, "-c", "import sys; sys.stdin.read()", "veilbench", "run", "--out", "/mnt/named"]
    with subprocess.Popen(starting, cwd=study, stdin=subprocess.PIPE):
        paths = [study / "runs" / "mine", tmp_path / "named", tmp_path / "elsewhere"]
        below, named, other = (threading.Thread(target=wait_for_a_starting_run, args=[Folder(p)]) for p in paths)
        for thread in (below, named, other):
            thread.start()
        other.join(60)
        below.join(1)
        assert (below.is_alive(), named.is_alive(), other.is_alive()) == (True, True, False)
        small(paths[0])
        below.join(60)
        assert not below.is_alive()
    named.join()


@pytest.mark.system
def test_it_shows_a_run_in_progress_and_adds_no_duplicate(tmp_path, caplog):
    with Publisher(small(tmp_path, "pending"), None) as publisher:
        publisher.notify()
        with ui(tmp_path) as link:
            until(lambda: FIRST in finished_runs(link), pause=0.3)
            small(tmp_path)
            publisher.finish()
            assert len(finished_runs(link)) == 4
    assert caplog.messages == []
    assert len(assert_mirrors(tmp_path)) == 4
    assert len(ids(runs(tmp_path, where="tags.phase = 'repeat'", deleted=True))) == 2


@pytest.mark.system
def test_a_read_only_folder_gets_a_temporary_store(tmp_path):
    out, output = small(tmp_path / "out").path, tmp_path / "output"
    with isolated(tmp_path) as namespace, output.open("w") as file:
        namespace.run(["mount", "--bind", "-o", "ro", out, out])
        server = namespace.start([*UI, out], env={"TMPDIR": "/run"}, stdout=file, stderr=file)
        until(lambda: server.poll() is not None or "http://127.0.0.1:5000/" in output.read_text())
        assert server.poll() is None, output.read_text()
        until(lambda: namespace.run("ls /run/veilbench-ui-*/mlflow/stamp.json", expect=None).returncode == 0, pause=0.5)
    assert not list(out.glob("mlflow*"))
