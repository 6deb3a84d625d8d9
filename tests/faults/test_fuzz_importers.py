"""Whatever the bytes, an importer gives rows that can be checked, or a one-line InputError."""

import pytest
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

from fillgate.errors import InputError
from fillgate_schemas.evidence import parse_evidence
from tests.support.exports import BINANCE_SPOT, fix, flex, read

SAMPLES = {
    "json": '{"events": [{"agent": "a", "ts": 1780000000, "type": "close", "pnl": 1.5}]}\n[{}]',
    "ccxt": '[{"id": "1", "timestamp": 1780000000000, "symbol": "BTC/USD:BTC", "side": "buy", '
    '"amount": 2, "price": 50000, "cost": 0.004, "fees": [{"cost": 0.1, "currency": "BNB"}]}]',
    "csv": BINANCE_SPOT,
    "fix": fix({15: "USD", 12: 1, 13: 1, 137: 2, 138: "GBP", 75: "20260304", 95: 1, 96: "x"})
    + fix({150: "G", 17: "E2", 19: "E1"}),
    "ibkr": flex(
        {"fifoPnlRealized": "1", "taxes": "-1", "ibCommissionCurrency": "CHF"},
        {"transactionType": "TradeCancel", "origTradeID": "2", "origTradeDate": "20260303"},
    ),
}
AWKWARD = [*'09-.,;:|="<>{}[]\n\x00\x1b²', "", "1e999999999", "NaN", "9" * 200, "1970", "9999"]
EDITS = st.lists(
    st.tuples(
        st.integers(0, 999),
        st.integers(0, 8),
        st.sampled_from(AWKWARD).map(str.encode) | st.binary(max_size=4),
    ),
    min_size=1,
    max_size=3,
)


def mutated(sample, edits):
    data = sample.encode()
    for place, removed, inserted in edits:
        at = place % len(data)
        data = data[:at] + inserted + data[at + removed :]
    return data


@pytest.mark.parametrize("kind", SAMPLES)
@seed(1)
@settings(max_examples=400, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(edits=EDITS, noise=st.binary(max_size=64))
def test_any_bytes_give_rows_or_a_message(kind, edits, noise):
    for data in (mutated(SAMPLES[kind], edits), noise):
        try:
            for row in read(kind, data, agent="a").rows:
                parse_evidence(row.document)
        except InputError as error:
            assert str(error).isprintable()
