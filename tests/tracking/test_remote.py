"""Stores outside the folder, for real: `mlflow server` over HTTP, Databricks' client, and a plugin's store.

tests/docker/test_compose.py has the server on PostgreSQL, and PostgreSQL named directly.
"""

import math
import os
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import requests

from fabricate import fabricate, method, tabulate
from isolation import isolated
from tracking.stores import (
    HOSTILE,
    assert_mirrors,
    client,
    free_port,
    ids,
    install_plugin,
    publish,
    runs,
    until,
)
from veilbench.tracking.environment import mlflow_environment
from veilbench.tracking.publisher import Publisher

pytestmark = pytest.mark.system
SERVER = [sys.executable, "-m", "mlflow", "server", "--workers=1", "--backend-store-uri=sqlite:///server.db"]
NO_JOBS = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}


class Server:
    def __init__(self, home):
        self.home, self.port = home, free_port()
        self.uri = f"http://127.0.0.1:{self.port}"

    def start(self, *arguments, **variables):
        options = {
            "cwd": self.home,
            "env": mlflow_environment(os.environ, None) | NO_JOBS | variables,
            "process_group": 0,
        }
        with (self.home / "log").open("a") as log:
            self.process = subprocess.Popen(
                [*SERVER, *arguments, f"--port={self.port}"], stdout=log, stderr=log, **options
            )
        until(self._answers, 180, pause=0.5)

    def _answers(self):
        assert self.process.poll() is None, (self.home / "log").read_text()
        with suppress(OSError):
            return self.ask("GET", "/health")[0] == 200

    def ask(self, verb, path, body=None):
        connection = HTTPConnection("127.0.0.1", self.port)
        try:
            connection.request(verb, path, body, {"Content-Type": "application/json"})
            response = connection.getresponse()
            return response.status, response.read()
        finally:
            connection.close()

    def kill(self):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("server"))
    try:
        server.start()
        yield server
    finally:
        server.kill()


def small(path, name, last=0.7):
    folder = fabricate(path, methods=[method(HOSTILE[1], [0.9, last])], repeats=2, rates=(1e-3,), name=name)[0]
    tabulate(path)
    return folder


@contextmanager
def busy(server, refusals):
    """A proxy that answers the first request to each of these paths with a status."""

    class Handler(BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            refusal = refusals.pop(self.path.removeprefix("/api/2.0/mlflow/"), None)
            status, answer = (refusal, b"") if refusal else server.ask(self.command, self.path, body)
            self.send_response(status)
            self.send_header("Content-Length", str(len(answer)))
            self.end_headers()
            self.wfile.write(answer)

        do_GET = do_POST = do_PUT = relay

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{proxy.server_port}"
        proxy.shutdown()


def test_a_server_that_answers_429_or_503_once_is_asked_again(server, tmp_path, caplog):
    refusals = {"experiments/create": 429, "runs/create": 503, "runs/log-batch": 429, "runs/update": 503}
    with busy(server, refusals) as uri:
        publish(small(tmp_path, "busy").path, uri)
    assert (refusals, caplog.messages) == ({}, [])
    assert ids(assert_mirrors(tmp_path, server.uri)) == ids(runs(tmp_path, server.uri, deleted=True))
    assert list(server.home.glob("mlartifacts/*/*/artifacts/report.html"))


def test_an_artifact_root_on_the_servers_own_disk_is_a_warning(server, tmp_path, caplog):
    client(tmp_path, server.uri).create_experiment("local root", str(tmp_path / "root"))
    publish(small(tmp_path / "out", "local root").path, server.uri)
    (warning,) = caplog.messages
    assert f"the report goes to {tmp_path / 'root'}" in warning and "--artifacts-destination" in warning
    assert_mirrors(tmp_path / "out", server.uri)


def test_a_server_that_is_restarted_during_a_run_ends_with_each_run_once(server, tmp_path, caplog):
    with Publisher(small(tmp_path, "restart", "pending"), server.uri) as publisher:
        publisher.notify()
        until(lambda: client(tmp_path, server.uri).get_experiment_by_name("restart"), pause=0.5)
        before = until(lambda: runs(tmp_path, server.uri, where="attributes.status = 'FINISHED'"), pause=0.5)
        server.kill()
        small(tmp_path, "restart")
        publisher.notify()
        until(lambda: "The campaign goes on" in caplog.text)
        server.start()
        publisher.finish()
    assert len(caplog.messages) == 1
    assert ids(before) < ids(assert_mirrors(tmp_path, server.uri)) == ids(runs(tmp_path, server.uri, deleted=True))


def test_a_plugins_scheme_is_handed_to_mlflow(tmp_path, monkeypatch, caplog):
    install_plugin(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    publish(small(tmp_path / "out", "plugin").path, "lab://store")
    assert "not up to date" not in caplog.text
    assert_mirrors(tmp_path / "out", f"sqlite:///{tmp_path}/lab.db")


def test_databricks_is_handed_to_mlflow(tmp_path):
    """The workspace is a plain server, in a namespace from which no other address can be reached."""
    out, host = small(tmp_path / "out", "study").path, "http://127.0.0.1:5000"
    script = f"""
import os, socket
from tracking.stores import *
until(lambda: socket.socket().connect_ex(("127.0.0.1", 5000)) == 0, 180, 0.5)
os.environ.update(DATABRICKS_HOST="{host}", DATABRICKS_TOKEN="made-up")
publish(".", "databricks")
assert_mirrors(".", "{host}", "/Shared/study")
"""
    with isolated(tmp_path) as namespace, (tmp_path / "log").open("w") as log:
        command = [*SERVER, f"--default-artifact-root={tmp_path / 'root'}"]
        namespace.start(command, env=mlflow_environment({}, None) | NO_JOBS, stdout=log, stderr=log)
        path = os.pathsep.join([str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH", "")])
        done = namespace.run([sys.executable, "-c", script], cwd=out, env={"PYTHONPATH": path})
    assert "not up to date" not in done.stdout


def test_with_the_permission_edit_a_replaced_run_loses_its_scores_and_publishing_goes_on(tmp_path, caplog):
    pytest.importorskip("flask_wtf")
    (tmp_path / "auth.ini").write_text(
        "[mlflow]\nauth_cache_ttl_seconds = 600\n"
        "default_permission = EDIT\ndatabase_uri = sqlite:///auth.db\nadmin_username = admin\n"
        "admin_password = made-up-admin-word\n"
        "authorization_function = mlflow.server.auth:authenticate_request_basic_auth\n"
    )
    secrets = {"MLFLOW_AUTH_CONFIG_PATH": str(tmp_path / "auth.ini"), "MLFLOW_FLASK_SERVER_SECRET_KEY": "made-up"}
    server = Server(tmp_path)
    server.start("--app-name=basic-auth", **secrets)
    try:
        admin, member = (server.uri.replace("//", f"//{who}:made-up-{who}-word@") for who in ("admin", "member"))
        user = {"username": "member", "password": "made-up-member-word"}
        requests.post(f"{admin}/api/2.0/mlflow/users/create", json=user, timeout=60).raise_for_status()
        client(tmp_path, admin).create_experiment("team")  # whoever makes an experiment may delete in it
        for last in (0.7, 0.5):
            publish(small(tmp_path / "out", "team", last).path, member)
        assert caplog.messages == []
        found = runs(tmp_path / "out", admin)
        assert [run.data.metrics["accuracy/mean"] for run in found if run.data.tags["phase"] == "cell"] == [0.7]
        replaced = [run for run in found if run.data.tags["phase"] == "replaced"]
        assert replaced and all(math.isnan(value) for run in replaced for value in run.data.metrics.values())
        publish(tmp_path / "out", member)
        assert ids(runs(tmp_path / "out", admin)) == ids(found) and caplog.messages == []
    finally:
        server.kill()
