"""What every measurement shares: the broker, topics of its own, and timed processes."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

from tests.benchmarks.workload import Sender
from tests.support.cli import COMMAND, ROOT
from tests.support.site import Site

PEERS = Path(__file__).with_name("peers")
_INSTALLED = ROOT / ".venv" / "peers"
_LONGEST_S = 3600


class Ran(NamedTuple):
    began: float
    ended: float
    stdout: str
    stderr: str
    peak_mb: float

    @property
    def seconds(self):
        return self.ended - self.began

    @property
    def reported(self):
        return json.loads(self.stdout.splitlines()[-1])


def timed(*command, env=None):
    with TemporaryFile("w+") as out, TemporaryFile("w+") as err:
        began, limited = time.time(), ["timeout", str(_LONGEST_S), *map(str, command)]
        process = subprocess.Popen(limited, stdout=out, stderr=err, env=os.environ | (env or {}))
        _, status, usage = os.wait4(process.pid, 0)
        ended, process.returncode = time.time(), status
        out.seek(0)
        err.seek(0)
        ran = Ran(began, ended, out.read(), err.read(), usage.ru_maxrss / 1024)
    assert status == 0, f"{command} failed:\n{ran.stdout[-2000:]}{ran.stderr[-4000:]}"
    return ran


class Topics(Site):
    """A fresh install on the broker."""

    def __init__(self, broker, folder, name, partitions, policy=""):
        self.prefix, self.servers = f"{name}.", broker.bootstrap_servers
        (folder / name).mkdir()
        env = {
            "FILLGATE_LOG": broker.url,
            "FILLGATE_TOPIC_PREFIX": self.prefix,
            "FILLGATE_GROUP_ID": name,
            "FILLGATE_TRANSACTIONAL_ID_PREFIX": self.prefix,
            "FILLGATE_STATE_DIR": str(folder / name / "state"),
            "FILLGATE_ALLOW_UNSAFE": "1",  # the broker has no authorizer, for the peers' sake
        }
        super().__init__(folder / name, env)
        self("init", "--partitions", partitions)
        whole = policy if "[default]" in policy else f"[default]\nsettle = 0\n{policy}"
        (self.directory / "policy.toml").write_text(whole)
        self("policy", "set", self.directory / "policy.toml")
        self.key = self.directory / "gate.key"
        self.public_key = self("keygen", self.key).stdout.strip()
        self.sender = Sender(self.servers, self.prefix, partitions)

    def timed(self, *arguments):
        return timed(*COMMAND, *arguments, env=self.env)


def install_peers():
    """Installs them in their own folder, and returns the command that runs each."""
    if not (_INSTALLED / "jars").exists():
        timed(sys.executable, "-m", "venv", _INSTALLED)
        timed(_INSTALLED / "bin" / "pip", "install", "-r", PEERS / "requirements.txt")
        copy = ["dependency:copy-dependencies", f"-DoutputDirectory={_INSTALLED / 'jars'}"]
        timed("mvn", "-B", "-q", "-f", PEERS / "pom.xml", *copy)
    return {
        "Quix Streams": [_INSTALLED / "bin" / "python", PEERS / "quix_fold.py"],
        "Kafka Streams": ["java", "-cp", _INSTALLED / "jars" / "*", PEERS / "Fold.java"],
    }
