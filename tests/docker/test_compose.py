"""The compose file, as compose reads it, and its commands run natively. No image is built."""

import json
import os
import re
import shlex
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

from fabricate import fabricate, method, tabulate
from isolation import isolated
from tracking.stores import HOSTILE, until

ROOT = Path(__file__).parents[2]
DOCKERFILE = (ROOT / "docker" / "Dockerfile").read_text().replace("\\\n", " ").splitlines()

# With it on, Ray looks for its own address through a public one. `ray start --address` needs it on as it is imported.
MANY_NODES = "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"
JOINING_RAY = f"import os, ray.scripts.scripts as s; os.environ['{MANY_NODES}'] = '0'; s.main()"

# Its trials wait while the folder has as many records as /srv/limit says, so the test decides what happens when.
PACED = """
import time
from pathlib import Path
from veilbench import Method, register

@register("paced")
class Paced(Method):
    settings = ("concealed",)

    def objective(self, scores, batch):
        while len(list(Path("/srv/work/out/trials").glob("*.json"))) >= int(Path("/srv/limit").read_text() or 0):
            time.sleep(0.2)
        return -(batch.weights * scores.log_softmax(1)).sum(1).mean()
"""
CAMPAIGN = """
plugins: [paced.py]
tasks: [{dataset: digits, setting: concealed, concealed: [0]}]
methods: [{name: paced, label: "=a_b & 5% <script>"}, {name: paced, label: "it's longer", train: {epochs: 3}}]
model: linear
train: {epochs: 2}
search: {lr: [1e-3, 1e-2], repeats: 1, extend: false}
repeats: 4
"""


def instructions(word):
    return [shlex.split(line)[1:] for line in DOCKERFILE if line.startswith(f"{word} ")]


def compose(folder, *files):
    """`compose config`, which needs no engine."""
    for program in (["docker-compose"], ["docker", "compose"]):
        if shutil.which(program[0]):
            version = subprocess.run([*program, "version", "--short"], capture_output=True, text=True)
            if not version.returncode and not version.stdout.startswith("1."):
                named = [f"--file={name}" for name in ("compose.yaml", *files)]
                environment = {name: os.environ[name] for name in ("PATH", "HOME")}
                command = [*program, *named, "config", "--format=json"]
                return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    pytest.skip("needs Docker Compose 2 or later")


def services(folder, *files):
    done = compose(folder, *files)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]


def make_env(folder, work):
    return subprocess.run([folder / "make-env.sh", work], capture_output=True, text=True)


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(ROOT / "docker", tmp_path / "docker", ignore=shutil.ignore_patterns(".env"))


def test_the_image_gets_all_that_the_wheel_needs_and_does_not_run_as_root():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    copied = {name for words in instructions("COPY") if not words[0].startswith("--") for name in words[:-1]}
    assert copied == {line[1:] for line in (ROOT / ".dockerignore").read_text().splitlines() if line.startswith("!")}
    assert {
        *project["tool"]["hatch"]["build"]["targets"]["wheel"]["only-include"],
        project["project"]["readme"],
    } < copied
    assert [name for name in copied if not (ROOT / name).exists()] == []
    (extra,) = re.findall(r'"\.\[(\w+)\]"', "\n".join(DOCKERFILE))
    assert any("psycopg2" in name for name in project["project"]["optional-dependencies"][extra])
    assert instructions("USER") == [["veilbench"]]


def test_secrets_are_fresh_private_and_never_overwritten(folder, tmp_path):
    assert make_env(folder, tmp_path / "work").returncode == 0
    first = (folder / ".env").read_text()
    assert (folder / ".env").stat().st_mode & 0o077 == 0
    assert make_env(folder, tmp_path / "work").returncode == 2
    assert (folder / ".env").read_text() == first
    (folder / ".env").unlink()
    make_env(folder, tmp_path / "work")
    assert len(set(re.findall("[0-9a-f]{64}", first + (folder / ".env").read_text()))) == 4


@pytest.mark.system
@pytest.mark.parametrize("secret", ["POSTGRES_PASSWORD", "RAY_AUTH_TOKEN"])
def test_there_is_no_default_secret(folder, tmp_path, secret):
    make_env(folder, tmp_path / "work")
    (folder / ".env").write_text(re.sub(f"{secret}=.*", "", (folder / ".env").read_text()))
    refused = compose(folder)
    assert refused.returncode
    assert secret in refused.stderr


@pytest.mark.system
@pytest.mark.parametrize("files", [(), ("compose.cuda.yaml",)])
def test_ports_are_on_loopback_and_workers_can_be_scaled(folder, tmp_path, files):
    make_env(folder, tmp_path / "my $work")
    found = services(folder, *files)
    ports = {(name, port["host_ip"]) for name, service in found.items() for port in service.get("ports", [])}
    assert ports == {("head", "127.0.0.1"), ("mlflow", "127.0.0.1")}
    assert not {"container_name", "volumes"} & found["worker"].keys()
    assert found["head"]["volumes"][0]["source"].replace("$$", "$") == str(tmp_path / "my $work")
    assert found["head"]["build"] == found["worker"]["build"]
    assert found["worker"]["build"]["args"].get("DEVICE") == ("cuda" if files else None)


class Stack:
    """The services as processes in one namespace, where each service's name means loopback."""

    def __init__(self, namespace, found, srv):
        self.namespace, self.services, self.srv = namespace, found, srv
        self.image = dict(word.split("=", 1) for words in instructions("ENV") for word in words if "$" not in word)
        (srv / "work").mkdir(parents=True)
        (srv / "hosts").write_text("127.0.0.1 localhost mlflow postgres\n127.0.0.2 head\n127.0.0.3 worker\n")
        namespace.environment.update({MANY_NODES: "0", "GRPC_DNS_RESOLVER": "native"})  # there is no name server
        srv.chmod(0o755)
        namespace.run(["mount", "--bind", srv, "/srv"])
        (srv / "resolv.conf").write_text("nameserver 127.0.0.1\n")
        for name in ("hosts", "resolv.conf"):
            namespace.run(["mount", "--bind", f"/srv/{name}", f"/etc/{name}"])

    def options(self, service):
        return {"env": self.image | self.services[service]["environment"], "cwd": "/srv/work"}

    def start(self, service, command=None, name=None):
        """In a process group of its own, whose id goes to /srv/NAME.pid."""
        name, command = name or service, command or self.services[service]["command"]
        words = ["setsid", "--wait", "sh", "-c", f'echo $$ > /srv/{name}.pid; exec "$@"', "sh", *command]
        with (self.srv / f"{name}.log").open("w") as log:
            return self.namespace.start(words, stdout=log, stderr=subprocess.STDOUT, **self.options(service))

    def log(self, name):
        return " ".join((self.srv / f"{name}.log").read_text().split())

    def wait(self, service, process):
        check = self.services[service]["healthcheck"]["test"][1:]

        def healthy():
            assert process.poll() is None, self.log(service)
            return self.namespace.run(check, expect=None, **self.options(service)).returncode == 0

        until(healthy, 180, pause=1)

    def start_postgres(self):
        """What the official image's entry point does."""
        if not (installed := sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))):
            pytest.skip("needs Debian's PostgreSQL")
        programs = installed[-1].parent
        settings, as_postgres = self.services["postgres"]["environment"], ["runuser", "-u", "postgres", "--"]
        (self.srv / "password").write_text(settings["POSTGRES_PASSWORD"])
        self.namespace.run("install -d -o postgres /srv/database; chmod 644 /srv/password")
        login = [f"--username={settings['POSTGRES_USER']}", "--pwfile=/srv/password", "--auth=scram-sha-256"]
        self.namespace.run([*as_postgres, programs / "initdb", "--no-sync", *login, "/srv/database"], cwd="/srv")
        server = [*as_postgres, programs / "postgres", "-D", "/srv/database", "-k", "/srv/database", "-F"]
        self.wait("postgres", self.start("postgres", server))
        self.sql("CREATE DATABASE " + settings["POSTGRES_DB"], "postgres")

    def sql(self, query, database="mlflow"):
        password = {"PGPASSWORD": self.services["postgres"]["environment"]["POSTGRES_PASSWORD"]}
        return self.namespace.run(["psql", "-Atc", query, "-hpostgres", "-Umlflow", database], env=password).stdout

    def trials(self):
        return int(self.sql("SELECT count(*) FROM tags WHERE key = 'key'"))


@pytest.mark.system
def test_a_campaign_on_the_stack_survives_a_restart_of_mlflow(folder, tmp_path):
    make_env(folder, tmp_path / "work")
    found = services(folder)
    with isolated(tmp_path, "psql", "runuser", "setsid") as namespace:
        stack = Stack(namespace, found, tmp_path / "srv")
        work, limit = stack.srv / "work", stack.srv / "limit"
        stack.start_postgres()
        server = stack.start("mlflow")
        head = stack.start("head", [*found["head"]["command"], "--node-ip-address=127.0.0.2"])
        stack.wait("head", head)
        join = ["env", f"{MANY_NODES}=1", "python", "-c", JOINING_RAY, *found["worker"]["command"][1:]]
        stack.start("worker", [*join, "--node-ip-address=127.0.0.3"])
        stack.wait("mlflow", server)
        until(lambda: "Ray runtime started" in stack.log("worker"), pause=0.5)

        jobs = "import requests; print(requests.get('http://head:8265/api/jobs/').status_code)"
        assert namespace.run(["python", "-c", jobs]).stdout.strip() in ("401", "403")

        (work / "paced.py").write_text(PACED)
        (work / "outage.yaml").write_text(CAMPAIGN)
        limit.write_text("2")
        command = "veilbench run outage.yaml --out out --address head:6379 --tracking-uri http://mlflow:5000"
        run = stack.start("head", command.split(), "run")

        def during_the_run(condition):
            until(lambda: run.poll() is not None or condition(), 180, pause=0.5)
            assert run.poll() is None, stack.log("run")

        during_the_run(lambda: stack.trials() >= 2)
        namespace.run("kill -KILL -- -$(cat /srv/mlflow.pid)")
        server.wait(30)
        limit.write_text("6")
        during_the_run(lambda: "cannot write to MLflow" in stack.log("run"))
        assert stack.trials() < 6
        stack.wait("mlflow", stack.start("mlflow"))
        during_the_run(lambda: stack.trials() >= 6)
        limit.write_text("99")
        assert run.wait(180) == 0, stack.log("run")
        assert "not up to date" not in stack.log("run")

        check = "from tracking.stores import *; assert len(assert_mirrors('out', 'http://mlflow:5000')) == 13"
        namespace.run(["python", "-c", check], cwd="/srv/work", env={"PYTHONPATH": ROOT / "tests"})
        assert stack.trials() == 10
        assert not (work / "out" / "mlflow.db").exists()
        names, counts = (line.split() for line in namespace.run(["cat", "/proc/net/snmp"]).stdout.splitlines()[:2])
        assert counts[names.index("OutNoRoutes")] == "0", "something tried an address outside loopback"


@pytest.mark.system
def test_postgresql_can_be_named_directly(folder, tmp_path):
    make_env(folder, tmp_path / "work")
    found = services(folder)
    with isolated(tmp_path, "psql", "runuser", "setsid") as namespace:
        stack = Stack(namespace, found, tmp_path / "srv")
        stack.start_postgres()
        tabulate(fabricate(stack.srv / "work", methods=[method("a"), method(HOSTILE[1])], repeats=2)[0].path)
        login = f"mlflow:{found['postgres']['environment']['POSTGRES_PASSWORD']}@postgres/mlflow"
        steps = f"publish('.', 'postgresql://{login}'); assert_mirrors('.', 'postgresql+psycopg2://{login}')"
        script = f"from tracking.stores import *; {steps}"
        namespace.run(["python", "-c", script], cwd="/srv/work", env={"PYTHONPATH": ROOT / "tests"})
