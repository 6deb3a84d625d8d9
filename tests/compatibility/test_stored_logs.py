"""What users have stored must always replay. Never write a fixture again to make this pass."""

from hashlib import sha256
from itertools import product

import pytest

from tests.support.releases import FIXTURES, Stored

DIGESTS = {
    "v1/gate.pub": "8f4ea60b803d5635adbe01ddb8899313a8f5e40f1086d84ee674e8aababfdb10",
    "v1/log.db": "90ab8a5eabbd1566e7739dac892ac896b31bd438c23956d7681790ad15e4d4a1",
    "v1/policy.toml": "444aa3cd8719021fa1f48e018ee4da104b1c6c44a7d82598ed197893e5150c63",
    "v1-rich/gate.pub": "7cbf3e35d576f6fea96825273b618a89a22bd7bc69cf09478fbf3cbc6c97915c",
    "v1-rich/log.db": "e310980e1f57ceeef9b37cf71cf2b00c3fae756513a9e8cbf2c1d24980c54a3b",
    "v2/gate.pub": "2fecb5c81a5650716517c89cf3d68295b57f4af5d21da5c987e5952dc6629506",
    "v2/log.db": "1ec91c6c23f13104a0e8cd1b2d973dc2bfdb9d90a90ee4e4a74d8dc5410c7ab4",
    "v2/policy.toml": "3f99c53011ca01d506ab8e8c5b834594d931d14eac7da47b676a0d0d9009b645",
    "v2-rich/gate.pub": "7cbf3e35d576f6fea96825273b618a89a22bd7bc69cf09478fbf3cbc6c97915c",
    "v2-rich/log.db": "68e16f7783829b6932209a2f35a05b78ae21cc0235d509334871596595a2a798",
}

# These are the values of rules 1. They are spelled out, since later releases add more.
RECORD_TYPES = """
    verdict restatement unjudged gate skill fault policy command outage safety checkpoint step
"""
REASONS = """
    NO_CLAIM DIVERGENT UNSUPPORTED BAD_CLAIM RESTATED STALE_CLAIM NO_EVIDENCE BAD_EVIDENCE
    STALE_FEED LIMIT NO_EDGE HALTED UNSAFE_LOG
"""
FAULT_CODES = {
    "fills": "unreadable conflict in_the_future wrong_partition unmatched_bust position_mismatch",
    "claims": "unreadable in_the_future bad_signature",
    "prices": "unreadable in_the_future",
    "control": "unreadable",
}
UNJUDGED_CAUSES = """
    repeat rate_limit too_many_waiting too_many_agents too_many_symbols expired key_changed
"""
POLICY_KEYS = """
    preset cost_basis trade fees break_even timezone currency rates since ratio_tolerance
    money_tolerance return_tolerance required ignore aliases settle claim_ttl max_skew
    max_feed_silence max_mark_age max_claims_per_minute min_trades require_watermarks latch
    public_key max_drawdown max_unrealized_loss horizons benchmark session_open session_close
    session_timezone holdout_start require_skill skill_horizon alpha attempts max_bet skill_ttl
    bar_grace
"""


# These are what rules 2 adds.
RECORD_TYPES_2 = "parked lapsed"
REASONS_2 = "UNBALANCED CATCHING_UP"
POLICY_KEYS_2 = """
    dust account_type volume_tolerance zero_means_undefined shadow settlement_grace require_balances
    max_balance_age balance_tolerance max_valuation_age market_hours day_start periods_per_year
    max_daily_loss max_total_loss max_trailing_loss trailing_stops_at day_base ladder
    target_volatility volatility_days max_capital
"""
LOGS = ["v1", "v1-rich", "v2", "v2-rich"]


def words(text):
    return set(text.split())


def test_no_fixture_has_been_edited():
    files = [path for folder in LOGS for path in (FIXTURES / folder).iterdir()]
    found = {f"{p.parent.name}/{p.name}": sha256(p.read_bytes()).hexdigest() for p in files}
    assert found == DIGESTS


@pytest.mark.parametrize("name", LOGS)
def test_it_replays_under_its_key(name, tmp_path):
    stored = Stored(name, tmp_path)
    key = (stored.directory / "gate.pub").read_text().strip()
    output = stored("replay", f"--public-key={key}", "--jobs=1")
    audited, events = len(stored.records("audit")), len(stored.records("gates", "gate"))
    assert f"IDENTICAL: {audited} audit records and {events} gate events" in output
    assert "SIGNED" in output


def test_a_gate_carries_on_from_the_small_log_with_its_policy_file(small):
    small.claim("a", trades=2, active_days=1, wins=1, losses=1, win_rate=0.5, realized_pnl=7)
    small("run", "--until-idle", "--policy", small.directory / "policy.toml")
    [verdict] = (v for v in small.records("audit", "verdict") if v["claim_id"] == "carried-on")
    assert verdict["reconciled"]
    assert "IDENTICAL" in small("replay", "--jobs=1")


def test_a_gate_carries_on_from_the_rich_log_and_moves_no_other_gate(rich):
    before = rich.reasons()
    assert before["divergent-both-times"] == ["DIVERGENT"]
    assert before["phantom-multiplier"] == []
    rich.claim("divergent-both-times", trades=1, realized_pnl=-1012)
    rich("run", "--until-idle")
    assert rich.reasons() == before | {"divergent-both-times": []}
    assert "IDENTICAL" in rich("replay", "--jobs=1")


def test_explain_agrees_with_its_verdicts_on_skill(small):
    [verdict] = (v for v in small.records("audit", "verdict") if v["agent"] == "caller")
    rows = [line.split() for line in small("explain", "caller").splitlines()]
    explained = {row[0]: row[-1] for row in rows if row}
    assert {m["name"]: m["verdict"] for m in verdict["metrics"]}.items() <= explained.items()
    assert explained["edge_a_1"] == "DIVERGENT"


def test_the_rich_log_holds_every_outcome_of_rules_1(rich):
    def values(kind, field):
        return [record[field] for record in rich.records("audit", kind)]

    audit = rich.records("audit")
    assert {record["step"]["rules"] for record in audit} == {1}
    assert {record["type"] for record in audit} == words(RECORD_TYPES)
    assert set().union(*values("gate", "reasons")) == words(REASONS)
    assert set(values("unjudged", "cause")) == words(UNJUDGED_CAUSES)
    assert set(zip(values("fault", "topic"), values("fault", "code"), strict=True)) == {
        (topic, code) for topic, codes in FAULT_CODES.items() for code in words(codes)
    }
    assert set(values("fault", "blocks")) == words("agent partition nothing")
    verdicts = {metric["verdict"] for metrics in values("verdict", "metrics") for metric in metrics}
    assert verdicts == words("MATCH DIVERGENT UNSUPPORTED")
    assert set(values("verdict", "completeness")) == {"watermark", "settle", None}
    states = {skill["state"] for skill in values("skill", "skill")}
    assert states == words("ESTABLISHED ACCRUING UNTESTABLE")
    assert set(values("safety", "allowed")) == {True, False}
    assert any(record["step"]["snapshot"] for record in audit)
    assert {record["type"] for record in rich.records("gates")} == words("gate state heartbeat")
    assert any(heartbeat["holds"] for heartbeat in rich.records("gates", "heartbeat"))


def test_the_rich_log_holds_every_command_and_policy_key_of_rules_1(rich):
    commands = {(r["command"]["type"], r["applied"]) for r in rich.records("audit", "command")}
    others = {(kind, applied) for kind in words("halt release waive") for applied in (True, False)}
    # A policy that is applied has a record of its own.
    assert commands == {("policy", False), *others}
    policies = [record["policy"] for record in rich.records("audit", "policy")]
    assert set().union(*policies) == words("deployment max_unknown_agents default agents")
    tables = [table for policy in policies for table in policy.get("agents", {}).values()]
    assert set().union(*tables) == words(POLICY_KEYS)
    assert {table.get("preset") for table in tables} == {None, "freqtrade", "nautilus"}


def test_the_second_rich_log_holds_the_upgrade_and_all_that_rules_2_adds(tmp_path):
    stored = Stored("v2-rich", tmp_path)
    audit, events = stored.records("audit"), stored.records("audit", "gate")
    steps = {(record["step"]["rules"], record["step"].get("revision")) for record in audit}
    assert steps == {(1, None), (1, 1), (2, None)}
    assert {record["type"] for record in audit} == words(RECORD_TYPES) | words(RECORD_TYPES_2)
    assert {r for event in events for r in event["reasons"]} == words(REASONS) | words(REASONS_2)
    commands = {(r["command"]["type"], r["applied"]) for r in stored.records("audit", "command")}
    assert commands >= set(product(["upgrade", "accept"], [True, False]))
    policies = (record["policy"] for record in stored.records("audit", "policy"))
    tables = [table for policy in policies for table in policy.get("agents", {}).values()]
    assert set().union(*tables) == words(POLICY_KEYS) | words(POLICY_KEYS_2)
    for field in ("shadow", "enforced", "size", "capital", "max_capital", "balanced_at"):
        assert any(event.get(field) for event in events), field
