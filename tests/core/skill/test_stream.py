from datetime import timedelta
from decimal import Decimal
from random import Random

import msgspec
import pytest

from fillgate_core import skill
from fillgate_core.engine import Engine
from fillgate_core.engine.state import EngineState, StoredPage
from fillgate_core.skill import Call, Market
from fillgate_schemas.times import MINUTE, SECOND, format_time
from fillgate_schemas.zones import installed_zone
from tests.core.skill.stream import YEAR, decide, diverging, go_to, publish, trade
from tests.support.engine import Rig, card, close, opened
from tests.support.markets import HOURS, bar, random_bars, rules, weekdays

DAYS = weekdays(14)


def verdicts(rig, **claimed):
    rig.claim(card(10, **claimed))
    rig.step()
    metrics = rig.records("verdict")[-1]["metrics"]
    return {m["name"]: m["verdict"] for m in metrics if m["name"] in claimed}


def gated(**keys):
    rig = opened(claim_ttl=YEAR)
    rig.policy(claim_ttl=YEAR, require_skill=True, skill_horizon=1, **keys)
    return rig


def restart(rig):
    """Replaces the engine with one rebuilt from bytes, as a snapshot holds them."""
    pack, unpack = msgspec.msgpack.encode, msgspec.msgpack.decode
    pages = {
        key: unpack(pack(page), type=StoredPage) for key, page in rig.engine.partition.pages.items()
    }
    rig.engine = Engine(0, 1, pages, unpack(pack(rig.engine.state), type=EngineState))


@pytest.mark.randomized
@pytest.mark.parametrize("seed", range(25))
def test_the_stream_equals_the_offline_functions(seed):
    random, days = Random(seed), weekdays(30)
    keys = {"horizons": [1, 3, 7], "skill_horizon": random.choice([1, 4])}
    rig = opened(claim_ttl=YEAR, bar_grace=0, **keys)
    bars = random_bars(random, ["A", "B", "C", "SPY"], days)
    due = [
        (HOURS.closes(b.date) + random.choice([1, 1, 1, 2000, 9000]) * MINUTE, b)
        for b in bars
        if seed % 3 or random.random() > 0.03
    ]
    for at, old in random.sample(due, 5):
        due.append((at + 5000 * MINUTE, bar(old.symbol, old.date, old.open, old.close + 1)))
    span = range(rig.now, HOURS.closes(days[-1]), SECOND)
    due += [(random.choice(span), None) for _ in range(120)]
    calls, published = [], []
    for at, new_bar in sorted(due, key=lambda item: item[0]):
        if random.random() < 0.6:
            rig.step()
        rig.now = at
        if new_bar:
            publish(rig, new_bar)
            published.append(new_bar)
        else:
            symbol, action = (
                random.choice(["A", "B", "C", "SPY"]),
                random.choice(["BUY", "SELL", "HOLD"]),
            )
            decide(rig, symbol, action, ts=format_time(at - random.randrange(10**15)))
            calls.append(Call(at, symbol, action))
        if random.random() < 0.02:
            rig.step(record=True)
            restart(rig)
    rig.step()

    market, terms = Market.of(published), rules(**keys)
    since = random.choice([None, HOURS.opens(days[9]) + MINUTE])
    rows = skill.score_rows(calls, market, terms)
    expected = skill.skill_scorecard([r for r in rows if r.time > (since or 0)], terms)
    rig.claim(card(10, **dict.fromkeys(expected)), since=since and format_time(since))
    rig.step()
    recomputed = {m["name"]: m["recomputed"] for m in rig.records("verdict")[-1]["metrics"]}
    assert {n: recomputed[n] and Decimal(recomputed[n]) for n in expected} == expected
    assert expected["edge_a_3"]
    status = skill.skill_status(skill.skill_test(calls, market, terms)[-1], terms, rig.now)
    assert rig.records("skill")[-1]["skill"] == status.model_dump(mode="json")


def test_claimed_measures_get_verdicts_with_their_own_tolerance():
    rig = opened(claim_ttl=YEAR)
    trade(rig, DAYS[:2])
    assert verdicts(rig, edge_a_1="0.0301", hit_rate_1=1, edge_a_5=None) == dict.fromkeys(
        ["edge_a_1", "hit_rate_1", "edge_a_5"], "MATCH"
    )
    assert verdicts(rig, edge_a_1="0.0302") == {"edge_a_1": "DIVERGENT"}
    assert set(verdicts(rig, edge_a_5=0, edge_a_2=None).values()) == {"UNSUPPORTED"}


def test_any_number_for_a_degenerate_edge_is_unsupported():
    rig = opened(claim_ttl=YEAR)
    trade(rig, DAYS[:2], down="BUY")
    assert verdicts(rig, edge_a_1=0) == {"edge_a_1": "UNSUPPORTED"}
    assert verdicts(rig, edge_a_1=None) == {"edge_a_1": "MATCH"}
    assert rig.gate()["skill"]["state"] == "UNTESTABLE"
    assert rig.reasons() == []


def test_a_backdated_decision_gains_nothing():
    rig = opened(claim_ttl=YEAR)
    go_to(rig, HOURS.closes(DAYS[0]))
    publish(rig, *diverging(DAYS[0]))
    decide(rig, "UP", "BUY", ts=format_time(HOURS.opens(DAYS[0]) - MINUTE))
    go_to(rig, HOURS.closes(DAYS[1]))
    publish(rig, bar("UP", DAYS[1], 100, 99))
    assert verdicts(rig, signed_return_1="-0.01") == {"signed_return_1": "MATCH"}


def test_a_second_decision_for_the_same_open_is_audited_and_ignored():
    rig = opened(claim_ttl=YEAR)
    decide(rig, "UP", "SELL", ts=format_time(HOURS.opens(DAYS[0]) - MINUTE))
    offset = decide(
        rig, "UP", "BUY", id="second", ts=format_time(HOURS.opens(DAYS[0]) - 2 * MINUTE)
    )
    go_to(rig, HOURS.closes(DAYS[0]))
    [unjudged] = rig.records("unjudged")
    assert (unjudged["cause"], unjudged["offsets"]) == ("repeat", [offset])
    publish(rig, *diverging(DAYS[0]))
    assert verdicts(rig, hit_rate_1=0) == {"hit_rate_1": "MATCH"}


def test_a_corrected_bar_restates_and_a_new_session_does_not():
    rig = opened(claim_ttl=YEAR)
    trade(rig, DAYS[:1])
    verdicts(rig, edge_a_1="0.03")
    decide(rig, "DOWN", "BUY")
    go_to(rig, HOURS.closes(DAYS[1]))
    publish(rig, *diverging(DAYS[1]))
    assert rig.reasons() == []
    publish(rig, bar("DOWN", DAYS[0], 100, 101))
    assert rig.reasons() == ["RESTATED"]


def test_require_skill_blocks_until_it_is_established_and_again_when_it_lapses():
    rig = gated()
    assert (rig.reasons(), rig.gate()["skill"]) == (["NO_EDGE"], None)
    trade(rig, DAYS[:3])
    assert (rig.reasons(), rig.gate()["skill"]["state"]) == (["NO_EDGE"], "ACCRUING")
    trade(rig, DAYS[3:12])
    assert (rig.reasons(), rig.gate()["skill"]["state"]) == ([], "ESTABLISHED")
    assert rig.reasons(after=29 * 86400) == []
    assert rig.reasons(after=86400) == ["NO_EDGE"]


def test_bars_that_arrive_one_by_one_do_not_shut_the_gate_but_a_missing_one_does():
    rig = gated()
    trade(rig, DAYS[:12])
    decide(rig, "DOWN", "SELL")
    go_to(rig, HOURS.closes(DAYS[12]))
    up, down, spy = diverging(DAYS[12])
    publish(rig, spy)
    assert rig.reasons() == []
    publish(rig, up)
    assert rig.reasons(after=59) == []
    assert rig.reasons(after=1) == ["NO_EDGE"]
    assert f"DOWN has no bar for {DAYS[12]}" in rig.gate()["details"]["NO_EDGE"]
    publish(rig, down)
    assert rig.reasons() == []


def test_a_new_policy_scores_everything_again():
    rig = gated()
    trade(rig, DAYS[:12])
    other = rig.records("skill")[-1]["skill"]
    rig.policy(claim_ttl=YEAR, require_skill=True, skill_horizon=1, max_bet=2, horizons=[2])
    assert rig.reasons() == ["NO_EDGE"]
    assert Decimal(rig.gate()["skill"]["e_value"]) < Decimal(other["e_value"])
    assert verdicts(rig, edge_a_2="0.03") == {"edge_a_2": "MATCH"}


def test_a_future_bar_a_far_decision_and_a_strangers_symbols_are_refused():
    rig = opened()
    publish(rig, bar("UP", DAYS[0] + timedelta(1), 1, 2))
    decide(rig, "UP", "BUY", ts="2027-01-01T00:00:00Z")
    for n in range(101):
        decide(rig, f"S{n}", "BUY", agent="stranger")
    rig.step()
    assert [fault["code"] for fault in rig.records("fault")] == ["in_the_future"] * 2
    [refused] = rig.records("unjudged")
    assert (refused["cause"], len(refused["offsets"])) == ("too_many_symbols", 1)


def test_a_window_measures_only_the_decisions_after_it():
    rig = gated()
    trade(rig, DAYS[:2])
    between = format_time(rig.now - 1)
    trade(rig, DAYS[2:4], down="BUY")
    assert (rig.recomputed("hit_rate_1"), rig.recomputed("hit_rate_1", since=between)) == (
        "0.75",
        "0.5",
    )


def test_a_decision_keeps_its_confidence_and_tag_and_its_agent():
    rig = opened()
    decide(rig, "UP", "BUY", confidence="0.7", dense=True)
    decide(rig, "UP", "SELL", agent="b")
    rig.step()
    pages = rig.engine.partition.pages
    [[call]] = next(pages[key] for key in pages if key[:2] == ("calls", "a")).by_symbol.values()
    assert (call.action, call.confidence, call.dense) == ("BUY", Decimal("0.7"), True)


def test_skill_is_audited_only_when_it_changes_and_new_bars_are_recorded():
    rig = opened(claim_ttl=YEAR)
    rig.claim(card(), agent="no decisions")
    decide(rig, "UP", "BUY", agent="b")
    rig.step()
    decide(rig, "DOWN", "BUY", agent="b")
    assert [record["type"] for record in rig.step()] == ["step"]
    publish(rig, bar("UP", DAYS[0] - timedelta(9), 1, 1))
    assert [record["type"] for record in rig.step()] == ["step"]


def test_bars_that_come_out_of_order_are_scored_from_the_earliest():
    def wealth(order):
        rig = gated()
        trade(rig, DAYS[:4])
        publish(rig, *(bar("UP", DAYS[n], 100, 90) for n in order))
        rig.step()
        return rig.records("skill")[-1]["skill"]

    assert wealth([1, 3]) == wealth([3, 1]) != wealth([3])


def test_while_a_session_s_bars_arrive_the_reading_is_the_last_session_s():
    rig = gated()
    trade(rig, DAYS[:3])
    before = rig.records("skill")[-1]
    decide(rig, "UP", "BUY")
    go_to(rig, HOURS.closes(DAYS[3]) + MINUTE)
    publish(rig, bar("SPY", DAYS[3], 100, 100))
    assert [record["type"] for record in rig.step()] == ["step"]
    assert rig.records("skill")[-1] == before


def test_new_rules_for_a_zone_score_the_sessions_again():
    rig = gated()
    trade(rig, DAYS[:3])
    before = rig.records("skill")[-1]["skill"]
    rig.policy(claim_ttl=YEAR, require_skill=True, skill_horizon=1)
    rig.step(zones=lambda name: installed_zone("Pacific/Kiritimati"))
    assert rig.records("skill")[-1]["skill"]["e_value"] != before["e_value"]


def test_a_name_that_had_lapsed_is_scored_on_the_bars_that_it_missed():
    def reading(places):
        rig = Rig()
        rig.policy({"max_unknown_agents": places}, claim_ttl=1, skill_horizon=1)
        trade(rig, DAYS[:4])
        rig.claim(card(), agent="b")
        rig.step(999)
        publish(rig, bar("UP", DAYS[1], 100, 90))
        rig.step(999)
        rig.claim(card())
        rig.step()
        return rig.gate()["skill"], len(rig.records("lapsed"))

    assert reading(1) == (reading(2)[0], 2)


def test_a_difference_can_be_accepted_in_a_claim_that_also_has_a_measure():
    rig = gated()
    trade(rig, DAYS[:3])
    rig.claim(card(12, edge_a_1=0.03))
    rig.step()
    offset = rig.records("verdict")[-1]["offset"]
    rig.command("accept", agent="a", offset=offset, differences={"realized_pnl": 2})
    assert "DIVERGENT" not in rig.reasons()
    rig.send("fills", close(1, at=-1))  # before the accepted claim, which ends the acceptance
    assert "RESTATED" in rig.reasons()


def test_bars_reach_an_agent_that_came_after_one_with_no_decisions():
    rig = Rig(claim_ttl=YEAR, require_skill=True, skill_horizon=1)
    rig.send("fills", close(10, agent="earlier"))
    rig.step()
    trade(rig, DAYS[:3])
    rig.step()
    before = rig.records("skill")[-1]
    publish(rig, bar("UP", DAYS[0], 100, 90))
    rig.step()
    assert rig.records("skill")[-1] != before
