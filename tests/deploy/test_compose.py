"""The compose file's broker, logins and commands, run without containers."""

import re
import shutil
import socket
import subprocess
from contextlib import ExitStack, closing, suppress

import pytest
import yaml

from fillgate.demo.broker.host import NoBrokerError
from fillgate.demo.broker.local_java import local_java
from tests.support.cli import ROOT, eventually, fillgate, json_lines
from tests.support.engine import card
from tests.support.site import Site, closed, now
from tests.support.web import free_port, serve

DEPLOY = ROOT / "deploy"
SERVICES = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]


def answers(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True


@pytest.fixture
def localised(tmp_path):
    """Starts the broker, and returns what turns the containers' paths and ports into ours."""
    for name in ("make-secrets.sh", "policy.toml"):
        shutil.copy(DEPLOY / name, tmp_path)
    subprocess.run([tmp_path / "make-secrets.sh"], check=True)
    port, home = free_port(), tmp_path / "broker"
    home.mkdir()
    swaps = {"/run/secrets": tmp_path / "secrets", "/etc/fillgate": tmp_path}
    swaps |= {
        "/var/lib/kafka/data": home / "data",
        "0.0.0.0": "127.0.0.1",
        "//kafka": "//127.0.0.1",
    }
    swaps |= {":19092": f":{port}", ":9092": f":{free_port()}", ":9093": f":{free_port()}"}

    def localised(text):
        return re.sub("|".join(map(re.escape, swaps)), lambda found: str(swaps[found[0]]), text)

    settings = home / "server.properties"
    settings.write_text(localised((DEPLOY / "server.properties").read_text()))
    formatting = localised(SERVICES["kafka"]["command"][0]).splitlines()[0].split()[1:-1]
    with ExitStack() as stack:
        try:
            host = stack.enter_context(local_java(home))
        except NoBrokerError as error:
            pytest.skip(str(error))
        assert not host.java(
            ["kafka.tools.StorageTool", *formatting, settings], home / "log"
        ).wait()
        host.java(["-Xmx384m", "kafka.Kafka", settings], home / "log")
        eventually(lambda: answers(port), seconds=120)
        yield localised


@pytest.mark.kafka
def test_the_services_gate_an_agent_that_cannot_write_fills(localised, tmp_path):
    def env_of(service):
        return {key: localised(value) for key, value in SERVICES[service]["environment"].items()}

    def login(role):
        secret = str(tmp_path / "secrets" / role)
        user = {"FILLGATE_SASL_USERNAME": f"fillgate-{role}", "FILLGATE_SASL_PASSWORD_FILE": secret}
        return env_of("allocator") | user

    def publish(role, topic, *documents, expect=0):
        return fillgate(
            "publish", topic, "-", stdin=json_lines(*documents), env=login(role), expect=expect
        )

    for service in ("init", "policy"):
        fillgate(*map(localised, SERVICES[service]["command"]), env=env_of(service))
    assert "denied" in publish("agent", "fills", closed(1000), expect=2).stderr
    with closing(Site(tmp_path, env_of("gate"))) as site:
        gate = serve(site)
        publish("agent", "claims", {"agent": "a", "scorecard": card(10)})
        publish(
            "feed",
            "fills",
            closed(10, source="s"),
            {"type": "watermark", "source": "s", "ts": now()},
        )
        eventually(
            lambda: fillgate("check", "a", env=env_of("allocator"), expect=None).returncode == 0
        )
        token = (tmp_path / "secrets" / "reader.token").read_text()
        exported = gate.http.get("/metrics", headers={"Authorization": f"Bearer {token}"}).text
    for name in set(re.findall(r"fillgate_\w+", (DEPLOY / "alerts.yaml").read_text())):
        assert name in exported
    fillgate("replay", env=login("auditor"))
