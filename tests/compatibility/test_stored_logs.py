"""What users have stored must always replay. Never write a fixture again to make this pass."""

import shutil
from pathlib import Path

import pytest

from tests.support.engine import card
from tests.support.site import Site


@pytest.fixture(params=["v1"])
def stored(request, tmp_path):
    return Site(shutil.copytree(Path(__file__).with_name(request.param), tmp_path / "stored"))


def test_it_replays_under_its_key(stored):
    key = (stored.directory / "gate.pub").read_text().strip()
    assert "IDENTICAL" in stored("replay", f"--public-key={key}").stdout
    kinds = {record["type"] for record in stored.tail("audit")}
    assert kinds >= {"verdict", "restatement", "unjudged", "skill", "fault", "outage", "command"}


def test_a_gate_carries_on_from_it_with_its_policy_file(stored):
    stored.claim(card(10, -3))
    stored.settle("--policy", stored.directory / "policy.toml")
    assert stored.tail("audit", "verdict")[-1]["reconciled"]
    stored("replay")


def test_explain_agrees_with_its_verdicts_on_skill(stored):
    [verdict] = (v for v in stored.tail("audit", "verdict") if v["agent"] == "caller")
    rows = [line.split() for line in stored("explain", "caller").stdout.splitlines()]
    explained = {row[0]: row[-1] for row in rows if row}
    assert {m["name"]: m["verdict"] for m in verdict["metrics"]}.items() <= explained.items()
    assert explained["edge_a_1"] == "DIVERGENT"
