"""The chain, and the rule that unrecorded steps can be merged without changing a byte."""

import json
import random
from hashlib import sha256

import pytest

from fillgate_core.engine import Engine, StepContext, costs, policies
from fillgate_core.evidence import days, store
from fillgate_core.ledger import fold
from fillgate_schemas.audit import AuditHeader, Outage, Safety, Seal
from fillgate_schemas.records import Record
from fillgate_schemas.rule_sets import NEWEST, RULE_SETS, RULES_1
from fillgate_schemas.times import MILLISECOND, SECOND
from fillgate_schemas.topics import INPUTS, Topic
from tests.support.engine import (
    START,
    Rig,
    as_bytes,
    card,
    close,
    fill,
    mark,
    opened,
    through_a_snapshot,
    when,
)


def random_record(rng, now):
    agent, at = rng.choice("ab"), now - rng.choice([0, 0, 3, 40, -4])
    about = {"agent": agent, "ts": when(at), "symbol": "X"}
    command = {"by": "ops", "why": "test"}
    rules = {
        "settle": rng.choice([0, 2]),
        "max_skew": rng.choice([1, 5]),
        "claim_ttl": 30,
        "max_feed_silence": 20,
        "cost_basis": rng.choice(["fifo", "average"]),
        "required": ["trades"],
        **rng.choice([{}, {"max_unrealized_loss": 3}, {"latch": True}, {"max_total_loss": 4}]),
    }
    trade = fill(rng.choice(["buy", "sell"]), 1, rng.randint(1, 9), at, agent)
    past = {"as_of": when(now - rng.choice([0, 9])), **rng.choice([{}, {"since": when(-9)}])}
    options = [
        (12, Topic.FILLS, {**trade, "id": rng.randrange(400), "source": "s"}),
        (2, Topic.FILLS, close(rng.randint(-2, 2), at, agent)),
        (1, Topic.FILLS, {**about, "type": "bust", "ref": rng.randrange(400)}),
        (2, Topic.FILLS, {**about, "type": "position", "qty": rng.randint(-1, 1)}),
        (2, Topic.FILLS, {"type": "watermark", "source": "s", "ts": when(now)}),
        (3, Topic.PRICES, {**about, "type": "mark", "price": rng.randint(1, 9)}),
        (2, Topic.CLAIMS, {"agent": agent, "scorecard": {"trades": rng.randint(0, 3)}}),
        (2, Topic.CLAIMS, {"agent": agent, "scorecard": {"trades": 1}, **past}),
        (1, Topic.CLAIMS, {"agent": agent, "scorecard": {"trades": 1, "total_return": 0}, **past}),
        (0.4, Topic.FILLS, {**about, "type": "transfer", "amount": 5, "currency": "USD"}),
        (0.4, Topic.FILLS, {**about, "type": "balance", "amount": 5, "currency": "USD"}),
        (1, Topic.CONTROL, {**command, "type": "policy", "policy": {"default": rules}}),
        (1, Topic.FILLS, {**about, "type": "settlement", "price": 3}),
        (0.2, Topic.CONTROL, {**command, "type": "upgrade"}),
        (1, Topic.CONTROL, {**command, "type": "waive", "topic": "fills", "partition": 0}),
    ]
    _, topic, document = rng.choices(options, [weight for weight, *_ in options])[0]
    return topic, {"offset": rng.randrange(60), **document}


def live_run(rng):
    engine, topics, written, now = Engine(), {topic: [] for topic in INPUTS}, [], 0
    released_steps = rng.choice([0, 30])
    for count in range(120):
        now += rng.choice([0, 1, 4])
        at = START + now * SECOND
        for _ in range(rng.randrange(3)):
            topic, document = random_record(rng, now)
            records = topics[topic]
            records.append(Record(len(records), at // MILLISECOND, None, as_bytes(document)))
        inputs = {topic: topics[topic][engine.offsets[topic] :] for topic in INPUTS}
        rules = RULES_1 if count < released_steps else NEWEST
        written += engine.step(StepContext(at, rng.choice([at] * 9 + [None]), rules=rules), inputs)
    return topics, written


@pytest.mark.randomized
@pytest.mark.parametrize("seed", range(60))
def test_the_recorded_steps_alone_give_the_same_bytes(seed, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(policies, "REFOLD_ENTRIES", rng.choice([7, 1000]))
    monkeypatch.setattr(fold, "RECENT_SPACING", 3)
    monkeypatch.setattr(costs, "AGENT_STEP", rng.choice([6, 20, 1000]))
    monkeypatch.setattr(costs, "WHOLE_STEP", rng.choice([8, 30, 1000]))
    monkeypatch.setattr(costs, "SMALL", rng.choice([1, 2]))
    monkeypatch.setattr(costs, "DAY_COST", 2)
    monkeypatch.setattr(costs, "LIMIT_COST", 1)
    monkeypatch.setattr(costs, "LATE", 2 * SECOND)
    monkeypatch.setattr(costs, "VERY_LATE", 5 * SECOND)
    monkeypatch.setattr(costs, "LONG_AGO", rng.choice([20, 1000]) * SECOND)
    monkeypatch.setattr(store, "DEEP_ENTRIES", rng.choice([3, 8, 1000]))
    monkeypatch.setattr(days, "SEGMENT_ENTRIES", rng.choice([1, 4]))
    topics, written = live_run(rng)
    links = [AuditHeader.model_validate_json(o.value) for o in written if o.topic is Topic.AUDIT]
    steps = {link.step.n: link.step for link in links}
    assert len(steps) < 120, "no step was silent, so nothing was merged"

    engine, replayed = Engine(), []
    for step in steps.values():
        inputs = {t: topics[t][engine.offsets[t] : step.inputs[t].offset] for t in INPUTS}
        rules = RULE_SETS[step.rules, step.revision or 0]
        context = StepContext(step.at, step.drained_at, record=True, rules=rules)
        replayed += engine.step(context, inputs)
        if rng.random() < 0.1:
            engine = through_a_snapshot(engine)
    assert replayed == written


def test_each_record_links_to_the_last_and_each_event_cites_its_own():
    _, written = live_run(random.Random(0))
    prev, seq, events = "0" * 64, 0, 0
    for outgoing in written:
        record = json.loads(outgoing.value)
        if outgoing.topic is Topic.AUDIT:
            assert (record["seq"], record["prev"]) == (seq, prev)
            prev, seq, audited = sha256(outgoing.value).hexdigest(), seq + 1, record
        else:
            assert record["audit"] == {"partition": 0, "seq": seq - 1, "hash": prev}
            assert (audited["type"], audited["reasons"]) == ("gate", record["reasons"])
            events += 1
    assert events > 5


@pytest.mark.parametrize(
    "changed", [Record(1, 5, b"k", b"v"), Record(0, 6, b"k", b"v"), Record(0, 5, b"", b"kv")]
)
def test_the_digest_covers_offset_receipt_key_and_value(changed):
    def digest(record):
        engine = Engine()
        engine.step(StepContext(START), {Topic.PRICES: [record]})
        return engine.state.chain.digests[Topic.PRICES]

    assert digest(changed) != digest(Record(0, 5, b"k", b"v"))


def test_a_runner_that_goes_backwards_is_a_bug():
    engine, claim = Engine(), Record(0, 0, None, as_bytes({"agent": "a", "scorecard": card()}))
    engine.step(StepContext(START), {Topic.CLAIMS: [claim]})
    with pytest.raises(ValueError, match=r"^step time must not decrease$"):
        engine.step(StepContext(START - 1), {})
    with pytest.raises(ValueError, match="already read"):
        engine.step(StepContext(START), {Topic.CLAIMS: [claim]})


def test_a_step_holds_what_replay_needs():
    engine, record = Engine(), Record(7, 5, None, b"")
    outage, safety = Outage(since=1, until=2), Safety(findings=("x",), allowed=True)
    context = StepContext(START, START - SECOND, outage, safety, "digest")
    tombstone = Record(8, 6, b"k", None)
    first, *others = (
        json.loads(o.value) for o in engine.step(context, {Topic.PRICES: [record, tombstone]})
    )
    step = first["step"]
    framed = b"0" * 64 + b"7 5 -1 0\n" + b"8 6 1 -1\nk"
    assert step["inputs"]["prices"] == {"offset": 9, "digest": sha256(framed).hexdigest()}
    assert step["inputs"]["fills"] == {"offset": 0, "digest": "0" * 64}
    assert (step["n"], step["drained_at"], step["snapshot"]) == (0, when(-1), "digest")
    assert [r["type"] for r in others] == ["outage", "safety", "fault", "fault"]
    assert (step["outage"]["until"], step["safety"]) == (
        others[0]["until"],
        {"findings": ["x"], "allowed": True},
    )
    assert engine.safety == safety
    check = step.pop("check")
    fields = json.dumps(step, separators=(",", ":"))[:-1]
    assert check == sha256(("0" * 64 + fields).encode()).hexdigest()[:16]


def test_input_that_decides_nothing_is_recorded_before_the_next_command():
    rig = opened()
    rig.send("prices", mark(1, at=1))
    assert (rig.step(1), rig.engine.has_unrecorded_input) == ([], True)
    rig.command("release", id="none")
    steps = [(r["type"], r["step"]["n"], r["at"], r["step"]["drained_at"]) for r in rig.step(1)]
    assert steps == [("step", 1, when(1), when(1)), ("command", 2, when(2), when(2))]
    assert not rig.engine.has_unrecorded_input


def test_a_step_is_recorded_if_the_runner_asks_or_a_claim_was_read():
    rig = opened()
    assert [record["type"] for record in rig.step(record=True)] == ["step"]
    rig.claim(card(10), as_of=when(5))
    assert [record["type"] for record in rig.step()] == ["step"]


def test_a_checkpoint_is_sealed_over_its_own_bytes():
    rig = Rig(partition=1, partitions=2)

    def sealer(content):
        return Seal(public_key="key", signature=sha256(content).hexdigest())

    *_, checkpoint = rig.step(checkpoint=True, sealer=sealer)
    unsealed = json.dumps(checkpoint | {"seal": None}, separators=(",", ":")).encode()
    assert checkpoint["seal"]["signature"] == sha256(unsealed).hexdigest()
    assert checkpoint["partition"] == rig.engine.audit_head.partition == 1


def test_records_are_keyed_by_their_agent():
    keys = [(o.topic, o.partition, o.key) for o in opened().written]
    assert keys == [("audit", 0, None)] * 2 + [("audit", 0, b"a")] * 2 + [("gates", 0, b"a")]


def test_an_engine_is_the_only_one_unless_it_is_told_otherwise():
    assert all(map(Engine().partition.owns, "abcdef"))
