"""What would account for a difference from the venue's balance."""

import pytest

from fillgate_core.capital.hints import unexplained_in
from tests.core.capital.accounts import balance, transfer
from tests.core.journals import IN_USD, INVERSE, buy, journal_of, other, sell
from tests.support.engine import when

PERP, ETH = {"symbol": "BTC/USD:USD"}, {"symbol": "ETH/USD"}


def unexplained(events, **rules):
    history = journal_of(events, **rules).history("a")
    return unexplained_in(history, history.head().wallets.values())


def hints(*events, **rules):
    return unexplained([balance(10_000), *events], **rules)[0].hints


@pytest.mark.parametrize(
    ("events", "hint"),
    [
        ([balance(13_900)], "a deposit or credit of 3900 USD that was not reported"),
        ([balance(9_950)], "a withdrawal or charge of 50 USD that was not reported"),
        (
            [balance("10000.123456789")],
            "a deposit or credit of 0.12345679 USD that was not reported",
        ),
        (
            [buy(1, 70, fee=-1), sell(1, 83, fee=-2), balance(10_010)],
            "the wrong sign on every fee, -3 in all; a fee paid is positive",
        ),
        (
            [buy(1, 70, fee=1), sell(1, 83, fee=-2), balance(10_010)],
            f"the wrong sign on the fee of the X fill at {when(2)}",
        ),
        (
            [buy(1, 70, fee=1), sell(1, 83, fee=2), balance(10_013)],
            "fees of 3 that the venue took elsewhere, or that were given twice",
        ),
        (
            [transfer(300, id="d1"), transfer(300, id="d2"), balance(10_300)],
            f"a duplicate or cancelled record: the USD transfer d1 at {when(1)}",
        ),
        (
            [other("cash", amount=-7), balance(9_986)],
            f"a missing record just like the X cash at {when(1)}",
        ),
        (
            [transfer(300), balance(9_700)],
            f"the wrong sign or side on the USD transfer at {when(1)}",
        ),
        (
            [buy(1, 70, fee=1), balance(10_069)],
            f"the wrong sign or side on the X fill at {when(1)}",
        ),
        (
            [buy(1, 70), other("settlement", price=83, fee=2), balance(10_013)],
            "fees of 2 that the venue took elsewhere, or that were given twice",
        ),
        (
            [buy(1, 70, fee=1), sell(1, 83, fee=1), balance(10_648)],
            "a multiplier of 50 for X, in place of 1",
        ),
        (
            [buy(1, 70, multiplier=100), sell(1, 83, multiplier=100), balance(10_130)],
            "a multiplier of 10 for X, in place of 100",
        ),
        (
            [
                buy(1, 70),
                balance(10_000, valued_at={"X": 70}),
                balance(10_300, valued_at={"X": 73}),
            ],
            "a multiplier of 100 for X, in place of 1",
        ),
        (
            [balance(9_998, valued_at={"BTC/USD:USD": 60_000})],
            "a missing fill: the venue holds BTC/USD:USD, and the books don't",
        ),
        (
            [buy(1, 60_000, **PERP), balance(4_000)],
            "a missing close or liquidation with a PnL of -6000 USD: the books hold 1 BTC/USD:USD, "
            "and the venue lists none",
        ),
        (
            [other("position", qty=1, **PERP), balance(4_000)],
            "a missing close or liquidation with a PnL of unknown USD: the books hold 1 "
            "BTC/USD:USD, and the venue lists none",
        ),
        (
            [balance(8_000, ts=when(5)), balance(1, "ETH", ts=when(5))],
            "a missing trade or conversion that paid 2000 USD for 1 ETH",
        ),
    ],
)
def test_the_likeliest_is_first(events, hint):
    assert hints(*events)[0] == hint


def test_a_position_statement_that_disagrees_is_named():
    [hint, _] = hints(buy(1, 70), other("position", qty=3), balance(9_777))
    assert hint == "a missing fill: qty is 3 for X, but the fills come to 1"


def test_an_odd_amount_is_no_multiplier():
    assert len(hints(buy(1, 70), sell(1, 83), balance("10777.77"))) == 1


def test_only_its_own_span_and_account_are_searched():
    events = [transfer(300), balance(10_300), transfer(300, account="other"), balance(10_000)]
    assert hints(*events) == ["a withdrawal or charge of 300 USD that was not reported"]


def multipliers(found):
    return [hint for hint in found if hint.startswith("a multiplier")]


@pytest.mark.parametrize(
    ("theirs", "is_named"),
    [
        *((each, True) for each in (0.1, 0.5, 2, 125)),
        *((each, False) for each in (0, 0.6, 1.9, 1234)),
    ],
)
def test_a_multiplier_is_a_round_number_at_least_twice_or_at_most_half_of_ours(theirs, is_named):
    found = hints(buy(1, 70), sell(1, 70.5), balance(10_000 + theirs / 2))
    assert multipliers(found) == [f"a multiplier of {theirs} for X, in place of 1"] * is_named


def test_ours_need_not_be_1_for_a_near_multiplier_to_be_passed_over():
    trade = [buy(1, 70, multiplier=10), sell(1, 83, multiplier=10)]
    assert multipliers(hints(*trade, balance(10_195))) == []


def test_a_spot_pair_has_no_multiplier():
    trades = [buy(1, 70, **ETH), sell(1, 83, **ETH), buy(1, 70), sell(1, 83)]
    assert multipliers(hints(*trades, balance(10_663))) == [
        "a multiplier of 50 for X, in place of 1"
    ]


def test_a_contract_that_is_named_like_a_pair_has_one():
    trade = [buy(1, 70, multiplier=10, **ETH), sell(1, 83, multiplier=10, **ETH)]
    assert hints(*trade, balance(11_300))[0] == "a multiplier of 100 for ETH/USD, in place of 10"


@pytest.mark.parametrize("is_held_before", [False, True])
def test_so_has_an_inverse_contract_whose_multiplier_was_left_out(is_held_before):
    before = [balance(1, "BTC", valued_at={"BTC/USD": 10})] * is_held_before
    events = [balance(1, "BTC"), buy(1, 10, symbol="BTC/USD", inverse=True), *before]
    [found] = unexplained([*events, balance(6, "BTC", valued_at={"BTC/USD": 20})])
    assert found.hints[0] == "a multiplier of 100 for BTC/USD, in place of 1"


def test_both_sides_of_hedge_mode_count_toward_a_multiplier():
    sides = [buy(2, 70, account="long"), sell(1, 70, account="short")]
    stated = [balance(10_000, valued_at={"X": 70}), balance(10_300, valued_at={"X": 73})]
    assert hints(*sides, *stated)[0] == "a multiplier of 100 for X, in place of 1"


@pytest.mark.parametrize("before", [[], [balance(10_000, valued_at={"X": 70})]])
def test_a_position_that_names_no_currency_is_in_the_policys(before):
    opening = [balance(5, "EUR", ts=when(0)), balance(10_000, ts=when(0))]
    events = [*opening, buy(1, 70), *before, balance(10_300, valued_at={"X": 73})]
    [found] = unexplained(events, **IN_USD)
    assert found.hints[0] == "a multiplier of 100 for X, in place of 1"


def test_shares_that_a_cash_balance_never_lists_account_for_nothing():
    found = hints(buy(1, 70), balance(9_930), balance(9_880))
    assert found == ["a withdrawal or charge of 50 USD that was not reported"]


def test_a_lone_fee_with_the_wrong_sign_is_named_once():
    assert hints(buy(1, 70, fee=-1), balance(9_929)) == [
        "the wrong sign on every fee, -1 in all; a fee paid is positive",
        "a withdrawal or charge of 2 USD that was not reported",
    ]


@pytest.mark.parametrize(
    "elsewhere", [{"account": "y"}, {"currency": "EUR"}, {"currency": "USD", "fee_currency": "BNB"}]
)
def test_a_fee_from_another_wallet_accounts_for_nothing(elsewhere):
    found = hints(buy(1, 70, fee=3, **elsewhere), sell(1, 70, **elsewhere), balance(10_003))
    assert found == ["a deposit or credit of 3 USD that was not reported"]


@pytest.mark.parametrize(
    ("stated", "tolerance", "fits"),
    [
        ("10000.01", None, True),
        ("10000.02", None, False),
        ("9999.4", 5, True),
        ("9999.3", 5, False),
    ],
)
def test_a_record_fits_within_the_tolerance_and_a_500th_of_the_difference(stated, tolerance, fits):
    found = hints(transfer(300), balance(stated), balance_tolerance=tolerance)
    assert found[0].startswith("a duplicate") is fits


def test_differences_in_spans_that_only_touch_are_no_trade():
    stated = [
        balance(8_000, ts=when(5)),
        balance(0, "ETH", ts=when(5)),
        balance(1, "ETH", ts=when(6)),
    ]
    found = unexplained([balance(10_000), *stated])
    assert [(each.imbalance.amount, len(each.hints)) for each in found] == [(-2000, 1), (1, 1)]


def test_a_difference_that_is_unknown_has_no_hint():
    [found] = unexplained([balance(1), buy(1, 10, **INVERSE), balance(1, valued_at={"X": 0})])
    assert (found.imbalance.amount.is_nan(), found.hints) == (True, [])
