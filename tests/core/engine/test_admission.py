"""Signatures, and the limits that keep one agent from harming another."""

import json

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from fillgate_core.claims.signatures import public_key_of, sign_jws
from fillgate_schemas.keys import to_base64url
from tests.support.engine import (
    Rig,
    card,
    close,
    opened,
    when,
)

KEY, OTHER_KEY = (Ed25519PrivateKey.from_private_bytes(bytes([n]) * 32) for n in (1, 2))


def signed(scorecard, nonce, key=KEY, **fields):
    claim = {"agent": "a", "scorecard": scorecard, "aud": "fillgate", "nonce": nonce, **fields}
    return {"agent": "a", "jws": sign_jws(key, json.dumps(claim).encode())}


def keyed_rig(**default):
    rig = Rig()
    rig.policy({"agents": {"a": {"public_key": public_key_of(KEY)}}}, **default)
    rig.send("fills", close(10))
    rig.send("claims", signed(card(10), 5))
    assert rig.reasons() == []
    return rig


def unsigned_jws():
    payload = signed(card(99), 6)["jws"].split(".")[1]
    header = to_base64url(b'{"alg":"none"}')
    return {"agent": "a", "jws": f"{header}.{payload}."}


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ({"agent": "a", "scorecard": card(99)}, "jws is required"),
        (signed(card(99), 6, OTHER_KEY), "not signed by this agent's key"),
        (unsigned_jws(), "not signed by this agent's key"),
        (signed(card(10), 5), "nonce 5 is not above 5"),
        (signed(card(99), None), "nonce is not a number"),
        (signed(card(99), 6, aud="staging"), 'aud must be "fillgate"'),
        (signed(card(99), 6, agent="b"), "agent differs"),
        ({"agent": "a", "jws": ["x"]}, "not a compact JWS"),
    ],
)
def test_anything_but_a_fresh_signed_claim_is_audited_and_moves_no_gate(record, cause):
    rig = keyed_rig()
    rig.send("claims", record)
    [fault] = rig.step(1)
    assert (fault["code"], fault["blocks"]) == ("bad_signature", "nothing")
    assert cause in fault["cause"]


def test_a_new_key_needs_a_new_claim_and_the_old_key_cannot_be_replayed():
    rig = keyed_rig()
    rig.policy({"agents": {"a": {"public_key": public_key_of(OTHER_KEY)}}})
    assert rig.reasons() == ["NO_CLAIM"]
    rig.send("claims", signed(card(10), 1, OTHER_KEY))
    assert rig.reasons() == []
    rig.policy({"agents": {"a": {"public_key": public_key_of(KEY)}}})
    rig.send("claims", signed(card(10), 5))
    assert rig.reasons() == ["NO_CLAIM"]


def test_forgeries_do_not_use_up_a_keyed_agents_allowance():
    rig = keyed_rig(max_claims_per_minute=2)
    rig.send("claims", *[signed(card(10), 9, OTHER_KEY)] * 10, signed(card(11), 6))
    assert rig.reasons() == ["DIVERGENT"]


def test_claims_over_the_rate_limit_are_audited_together_and_move_no_gate():
    rig = opened(max_claims_per_minute=1)
    offsets = [rig.claim(card(99)) for _ in range(3)]
    [unjudged] = rig.step(60)
    assert (unjudged["cause"], unjudged["offsets"]) == ("rate_limit", offsets)
    rig.claim(card(99))
    assert rig.reasons() == ["DIVERGENT"]


def test_a_long_window_costs_more_of_the_allowance():
    rig = Rig(max_claims_per_minute=3)
    rig.send("fills", *[close(1)] * 2000)
    rig.claim(card(1), since=when(-200))
    rig.claim(card(1), since=when(-200))
    rig.finish_work()
    assert (len(rig.records("verdict")), len(rig.records("unjudged"))) == (1, 1)


def test_a_flood_of_names_is_bounded_and_crowds_out_no_known_agent():
    rig = Rig()
    rig.policy({"max_unknown_agents": 3, "agents": {"listed": {}}})
    rig.send("fills", close(10))
    for name in (*(f"made-up-{n}" for n in range(50)), "a", "listed"):
        rig.claim(card(10), agent=name)
    assert rig.reasons() == []
    assert len(rig.engine.state.agents) == 5
    [unjudged] = rig.records("unjudged")
    assert (unjudged["cause"], len(unjudged["offsets"])) == ("too_many_agents", 47)


def test_a_stranger_can_leave_only_a_few_claims_waiting():
    rig = Rig(require_watermarks=True)
    for _ in range(100):
        rig.claim(card())
    rig.step()
    assert len(rig.engine.state.agents["a"].waiting) == 16


def test_evidence_sent_as_a_claim_changes_no_figure():
    rig = opened()
    rig.send("claims", close(500), {"agent": "a", "type": "policy", "policy": {}})
    rig.claim(card(10), as_of=when(1))
    assert rig.reasons(after=1) == []
    assert rig.gate()["scorecard"]["realized_pnl"] == "10"


def unjudged(rig):
    rig.step()
    return rig.fields("unjudged", "agent", "cause", "offsets", "claim_ids")


def test_an_unreadable_claim_is_audited_with_its_cause_by_the_first_partition():
    rigs = [Rig(partition=number, partitions=2) for number in range(2)]
    for rig in rigs:
        rig.send("claims", b"[]", {"scorecard": {}})
        rig.step()
    assert [rig.fields("fault", "offset", "agent", "code", "cause") for rig in rigs] == [
        [
            (0, None, "unreadable", "the record is not a JSON object"),
            (1, None, "unreadable", "agent is required"),
        ],
        [],
    ]


def test_only_what_is_meant_as_a_claim_is_a_bad_claim():
    rig = opened()
    rig.send("claims", {"agent": "a", "type": "decision"})
    assert rig.reasons() == []
    assert rig.fields("fault", "topic", "offset", "agent", "code", "cause") == [
        ("claims", 1, "a", "unreadable", "symbol is required")
    ]
    rig.send("claims", {"agent": "a", "type": "CLAIM", "claim_id": "c"})
    assert rig.details() == {"BAD_CLAIM": "claim c"}


def test_a_claim_may_be_dated_up_to_max_skew_ahead_and_span_no_time():
    rig = Rig()
    rig.claim(card(), as_of=when(5), since=when(5))
    rig.claim(card(), as_of=when(6))
    rig.claim(card(), since=when(1))
    rig.step(5)
    assert rig.fields("verdict", "problem") == [
        (None,),
        (f"as_of {when(6)} is in the future",),
        (f"since {when(1)} is after as_of",),
    ]


def test_a_signed_claim_from_an_agent_with_no_key_is_read_as_a_plain_one():
    rig = opened()
    rig.send("claims", signed(card(11), None, aud="elsewhere"))
    assert rig.reasons() == ["DIVERGENT"]


def test_a_first_nonce_may_be_zero():
    rig = Rig()
    rig.policy({"agents": {"a": {"public_key": public_key_of(KEY)}}})
    rig.send(
        "claims", signed(card(), 0), signed(card(), 0), signed(card(), 1, agent="b"), {"agent": "a"}
    )
    rig.step()
    assert rig.fields("fault", "topic", "offset", "agent", "cause") == [
        ("claims", 1, "a", "nonce 0 is not above 0, which was already used"),
        ("claims", 2, "a", "agent differs inside the signature"),
        ("claims", 3, "a", "jws is required of an agent with a key"),
    ]


def test_a_new_key_drops_waiting_claims_but_not_failures():
    rig = opened()
    rig.claim(card(10, luck=1), since=when(-200))
    rig.claim(card(11))
    rig.claim(card(10), claim_id="waits", as_of=when(5))
    rig.step()
    rig.policy({"agents": {"a": {"public_key": public_key_of(KEY)}}})
    assert unjudged(rig) == [("a", "key_changed", [3], ["waits"])]
    assert rig.details() == {
        "NO_CLAIM": "no claim has been judged under the current key",
        "DIVERGENT": "the claim at offset 2",
        "UNSUPPORTED": "the claim at offset 1",
    }
    rig.send("claims", signed(card(10), 1, as_of=when(-9)))
    assert rig.reasons() == []


def test_the_allowance_comes_back_by_the_minute_and_debts_carry_over():
    rig = Rig(max_claims_per_minute=2)
    rig.send("fills", *[close(1)] * 4999)
    rig.claim(card(), since=when(-200))  # costs five
    for seconds in (59, 1, 59, 1, 0, 600, 0, 0):
        rig.step(seconds)
        rig.claim(card(), claim_id=f"at {len(rig.topics['claims'])}")
    assert [ids for *_, [ids] in unjudged(rig)] == ["at 1", "at 2", "at 3", "at 5", "at 8"]


def test_a_flood_is_audited_five_hundred_claims_to_a_record():
    rig = opened(max_claims_per_minute=1)
    for _ in range(501):
        rig.claim(card())
    assert [(agent, len(offsets)) for agent, _, offsets, _ in unjudged(rig)] == [
        ("a", 500),
        ("a", 1),
    ]


def test_a_known_agent_can_leave_two_thousand_claims_waiting():
    rig = Rig(require_watermarks=True, max_claims_per_minute=9999)
    rig.send("fills", close(1))
    for _ in range(2001):
        rig.claim(card())
    assert unjudged(rig) == [("a", "too_many_waiting", [2000], [None])]


def test_a_name_keeps_its_slot_from_step_to_step():
    rig = Rig()
    rig.policy({"max_unknown_agents": 1})
    rig.claim(card(), agent="first")
    rig.step()
    rig.claim(card(), agent="second", claim_id="c")
    rig.claim(card(), agent="first")
    assert unjudged(rig) == [(None, "too_many_agents", [1], ["c"])]


@pytest.mark.parametrize(
    ("days", "change", "is_repeat"),
    [
        (1, {"scorecard": {"wins": "1.0", "trades": None}}, True),
        (2, {}, False),
        (0, {"claim_id": "d"}, False),
        (0, {"as_of": when(-2)}, False),
        (0, {"since": when(-9)}, False),
        (0, {"scorecard": {"trades": 0, "wins": 1}}, False),
        (0, {"scorecard": {"trades": None, "wins": 1, "note": "x"}}, False),
    ],
)
def test_a_repeat_has_the_same_id_and_content_today_or_yesterday(days, change, is_repeat):
    rig = Rig()
    claim = {"claim_id": "c", "as_of": when(-1), "scorecard": {"trades": None, "wins": 1}}
    rig.claim(**claim)
    rig.step(days * 86_400)
    rig.claim(**claim | change)
    assert unjudged(rig) == [("a", "repeat", [1], ["c"])] * is_repeat


def decision(**fields):
    return {"type": "decision", "agent": "a", "symbol": "X", "action": "BUY", **fields}


def test_decisions_in_a_window_count_against_the_rate_limit():
    rig = Rig(max_claims_per_minute=300)
    rig.send("fills", close(1))
    for count in (100, 199):
        rig.step(86_400)
        rig.send("claims", *(decision(symbol=f"{count}-{n}") for n in range(count)))
    rig.step(60)
    rig.send("fills", *[close(1, at=2 * 86_400)] * 1000)
    rig.claim(card(), since=when(2 * 86_400 - 1))
    rig.step()
    assert rig.engine.state.agents["a"].rate_limit.used == 1 + (1000 + 199 * 10) // 1000


def test_a_decision_is_refused_by_name_and_id():
    rig = Rig()
    rig.send("claims", decision(ts=when(30 * 86_400)), decision(), decision(id="d"))
    rig.send("claims", decision(ts=when(30 * 86_400 + 1)))
    assert unjudged(rig) == [("a", "repeat", [2], ["d"])]
    cause = f"ts {when(30 * 86_400 + 1)} is over 30 days ahead"
    assert rig.fields("fault", "offset", "agent", "cause") == [(3, "a", cause)]


def test_a_new_key_forgives_a_restated_claim_and_keeps_old_failures():
    rig = opened()
    rig.send("fills", close(5))
    rig.claim(card(luck=1), since=when(-200))
    for _ in range(8):
        rig.claim({}, since=when(-200))
    rig.step()
    rig.policy({"agents": {"a": {"public_key": public_key_of(KEY)}}})
    assert rig.reasons() == ["NO_CLAIM", "DIVERGENT", "UNSUPPORTED", "BAD_CLAIM"]
    rig = opened()
    rig.send("fills", close(5))
    rig.claim(card(10), as_of=when(5))
    rig.step()
    rig.policy({"agents": {"a": {"public_key": public_key_of(KEY)}}})
    assert (rig.reasons(), rig.engine.settles_at()) == (["NO_CLAIM"], None)


def test_a_repeat_is_known_by_its_utc_date():
    rig = Rig()
    for seconds in (0, 1):
        rig.step(seconds)
        rig.claim(card(), claim_id="c")
    assert unjudged(rig) == [("a", "repeat", [1], ["c"])]


def test_a_new_key_leaves_no_claim_waiting():
    rig = Rig(settle=9)
    rig.claim(card())
    rig.step()
    rig.policy(public_key="A" * 43)
    rig.step(drained=False)
    assert rig.engine.settles_at() is None
    assert rig.fields("unjudged", "cause") == [("key_changed",)]


def test_a_decision_sent_again_to_another_audience_is_a_repeat():
    rig = opened()
    decision = {"type": "decision", "agent": "a", "id": "d", "symbol": "X", "action": "BUY"}
    rig.send("claims", decision)
    rig.step(86_400 - 1)
    rig.send("claims", decision | {"aud": "other"})
    rig.step()
    assert rig.fields("unjudged", "cause") == [("repeat",)]


def test_a_repeat_is_not_itself_remembered():
    rig = Rig()
    for _ in range(3):
        rig.step(86_400)
        rig.claim(card(), claim_id="c")
    rig.step()
    assert [r["offsets"] for r in rig.audit if r["type"] == "unjudged"] == [[1]]
