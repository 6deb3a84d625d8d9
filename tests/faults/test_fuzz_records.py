"""No record, on any topic, stops the engine or goes unaccounted for."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.engine import card, close, fill, opened, when

BAR = {
    "type": "bar",
    "symbol": "X",
    "date": "2026-06-02",
    "open": 1,
    "high": 2,
    "low": 1,
    "close": 2,
}
HEADER = {"agent": "a", "ts": when(-5), "symbol": "X"}
SAMPLES = [
    ("fills", fill("buy", 1, 2, id="1", seq=1, fee=1, currency="USD", multiplier=2, source="s")),
    ("fills", close(1, id="1")),
    ("fills", HEADER | {"type": "position", "qty": 1, "price": 2}),
    ("fills", HEADER | {"type": "split", "ratio": 2}),
    ("fills", HEADER | {"type": "cash", "amount": 2}),
    ("fills", HEADER | {"type": "bust", "id": "1"}),
    ("fills", {"type": "watermark", "source": "s", "ts": when(-1)}),
    ("prices", {"type": "mark", "symbol": "X", "ts": when(-1), "price": 1}),
    ("prices", BAR),
    ("claims", {"agent": "a", "scorecard": card(10), "as_of": when(0), "since": when(-9)}),
    ("claims", HEADER | {"type": "decision", "action": "BUY", "confidence": 1, "dense": True}),
    ("claims", {"agent": "a", "jws": "e30.e30.AA"}),
    ("control", {"type": "policy", "by": "o", "why": "w", "policy": {"default": {}}}),
    ("control", {"type": "halt", "by": "o", "why": "w", "agent": "a", "id": "h"}),
]
AWKWARD = [
    "1e999999999",
    "1e-40",
    "9e40",
    "NaN",
    "\ud800",
    "9999-12-31T23:59:59Z",
    "0001-01-01",
    "",
]
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.sampled_from(AWKWARD),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=3,
)


@st.composite
def records(draw):
    topic, sample = draw(st.sampled_from(SAMPLES))
    changed = sample | draw(st.dictionaries(st.sampled_from(list(sample)), VALUES, max_size=2))
    value = json.dumps(changed).encode()
    if draw(st.integers(0, 3)) == 0:
        place = draw(st.integers(0, len(value)))
        value = value[:place] + draw(st.binary(max_size=3)) + value[place + 1 :]
    return topic, value


@settings(max_examples=600, derandomize=True, deadline=None)
@given(st.lists(records(), min_size=1, max_size=4))
def test_every_mutated_record_is_read_and_under_the_digests(sent):
    rig = opened()
    for topic, value in sent:
        rig.send(topic, value)
    rig.step(1)
    rig.claim(card(10, edge_a_1=None))
    inputs = rig.step(1, checkpoint=True)[-1]["step"]["inputs"]
    assert {t: inputs[t]["offset"] for t in rig.topics} == {
        t: len(r) for t, r in rig.topics.items()
    }


def with_pnl(text):
    return json.dumps(close("?")).replace('"?"', text).encode()


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (with_pnl("1e999999999"), "pnl"),
        (with_pnl("9" * 5000), "exponent"),
        (with_pnl("NaN"), "finite"),
        (with_pnl("[" * 20000 + "]" * 20000), "nest"),
        (with_pnl('"' + "x" * 70000 + '"'), "65536"),
        (b"\xff\xfe", "UTF-8"),
        (None, "no readable value"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fill_past_a_limit_blocks_and_names_the_cause(value, cause):
    rig = opened()
    rig.send("fills", value)
    assert rig.reasons() == ["BAD_EVIDENCE"]
    assert cause in rig.records("fault")[0]["cause"]


def test_an_oversized_claim_is_audited_and_moves_no_gate():
    rig = opened()
    rig.claim(card(99), claim_id="x" * 70000)
    assert rig.reasons() == []
    assert [fault["blocks"] for fault in rig.records("fault")] == ["nothing"]
