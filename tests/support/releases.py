"""Earlier releases: the logs that they wrote, and their code, taken from the git history."""

import json
import os
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from tests.support.cli import ROOT, json_lines
from tests.support.quick_site import QuickSite

FIXTURES = ROOT / "tests" / "compatibility"
FIRST_RELEASE = "a4cd8c5"
_PACKAGE_ROOTS = ("schemas", "core", "consumer")


class Stored:
    """A copy of a fixture, since even opening a log can change its file."""

    def __init__(self, name, directory):
        self.directory = shutil.copytree(FIXTURES / name, directory / name)
        self.path = self.directory / "log.db"

    def __call__(self, *arguments, **options):
        with closing(QuickSite(self.directory)) as site:
            return site(*arguments, **options).stdout

    def records(self, topic, *types):
        query = "SELECT value FROM records WHERE topic = ? ORDER BY partition, offset"
        with closing(sqlite3.connect(self.path)) as database:
            records = [json.loads(value) for (value,) in database.execute(query, (topic,))]
        return [record for record in records if not types or record["type"] in types]

    def reasons(self):
        return {event["agent"]: event["reasons"] for event in self.records("gates", "gate")}

    def claim(self, agent, **scorecard):
        claim = {"agent": agent, "claim_id": "carried-on", "scorecard": scorecard}
        self("publish", "claims", "-", stdin=json_lines(claim))


@pytest.fixture
def small(tmp_path):
    return Stored("v1", tmp_path)


@pytest.fixture
def rich(tmp_path):
    return Stored("v1-rich", tmp_path)


@pytest.fixture(scope="session")
def first_release(tmp_path_factory):
    """The environment in which `python -m fillgate` is release 1.0.0."""
    directory = tmp_path_factory.mktemp("first-release")
    archive = directory / "source.tar"
    command = ["git", "-C", ROOT, "archive", "-o", archive, FIRST_RELEASE, *_PACKAGE_ROOTS]
    if subprocess.run(command, check=False).returncode:
        pytest.skip(f"this checkout's history does not reach {FIRST_RELEASE}")
    shutil.unpack_archive(archive, directory)
    return {"PYTHONPATH": os.pathsep.join(str(directory / root) for root in _PACKAGE_ROOTS)}
