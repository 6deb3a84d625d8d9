"""A log that is not where it is said to be, or that has lost its content."""

import pytest

from tests.support.cli import json_lines
from tests.support.engine import card
from tests.support.site import closed

HALT = {"type": "halt", "id": "h", "agent": "*", "by": "ops", "why": "test"}
POLICY = {"type": "policy", "policy": {}, "by": "ops", "why": "test"}
STARTERS = [
    (["run", "--until-idle"], None),
    (["policy", "set", "policy.toml"], None),
    (["publish", "fills", "-"], json_lines(closed(1))),
    (["publish", "control", "-"], json_lines(POLICY, HALT)),
]


@pytest.fixture(autouse=True)
def _in_its_directory(quick, monkeypatch):
    monkeypatch.chdir(quick.directory)
    quick.policy_file("[agents.a]\nmin_trades = 2")


@pytest.mark.parametrize(
    "command",
    [
        "halt *",
        "release h",
        "waive --offset 0",
        "waive --agent a",
        "accept a --why test",
        "policy show",
        "policy diff policy.toml",
        "policy set policy.toml --agent a",
        "agent add a",
        "publish control -",
        "upgrade",
        "rewind",
        "doctor",
        "check a",
    ],
)
def test_a_command_about_a_log_that_should_exist_makes_none(quick, command):
    quick.env["FILLGATE_LOG"] = "gaet.db"
    result = quick(*command.split(), stdin=json_lines(HALT), expect=2)
    assert f"there is no log at {quick.directory / 'gaet.db'}" in result.stderr
    assert [path.name for path in quick.directory.iterdir()] == ["policy.toml"]


@pytest.mark.parametrize("is_from_mktemp", [False, True])
@pytest.mark.parametrize(("command", "stdin"), STARTERS)
def test_a_first_command_still_starts_a_log_and_says_so(quick, command, stdin, is_from_mktemp):
    if is_from_mktemp:
        quick.path.touch()
    said = quick(*command, stdin=stdin).stderr
    assert "started a new log" in said and str(quick.path) in said
    assert "started a new log" not in quick(*command, stdin=stdin).stderr


def test_init_is_meant_to_start_one(quick):
    assert quick("init").stderr == ""


def run_once(site):
    site.policy()
    site.publish("fills", closed(5))
    site.claim(card(5))
    site.settle()


@pytest.mark.parametrize("size", [0, 1, 50, 4096])
def test_a_log_that_was_cut_short_is_not_started_afresh(quick, size):
    run_once(quick)
    left = quick.path.read_bytes()[:size]
    quick.path.write_bytes(left)
    for command, stdin in [*STARTERS, (["init"], None), (["doctor"], None)]:
        said = quick(*command, stdin=stdin, expect=2).stderr
        assert ("has been emptied" if size < 100 else "malformed") in said
        assert quick.path.read_bytes() == left


def test_the_write_ahead_file_of_an_emptied_log_is_kept(quick):
    quick.path.touch()
    ahead = quick.directory / "log.db-wal"
    ahead.write_bytes(b"the last commits")
    assert "has been emptied" in quick("init", expect=2).stderr
    assert ahead.read_bytes() == b"the last commits"


@pytest.mark.parametrize("folder", ["FILLGATE_STATE_DIR", "FILLGATE_SNAPSHOT_DIR"])
def test_snapshots_alone_show_that_an_empty_file_was_a_log(quick, folder):
    quick.env[folder] = str(quick.directory / "kept")
    run_once(quick)
    quick.path.write_bytes(b"")
    (quick.directory / "log.db-owner").unlink()
    assert "has been emptied" in quick("run", "--until-idle", expect=2).stderr


def test_deleting_a_log_is_how_to_start_afresh(quick):
    run_once(quick)
    quick.path.unlink()
    run_once(quick)
    assert quick.reasons() == []
