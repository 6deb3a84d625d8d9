"""`UNBALANCED`, `balanced_at`, and claims about capital."""

from fillgate_core.capital.returns import Returns
from fillgate_core.ledger.bookkeeper import Bookkeeper
from fillgate_schemas.rule_sets import NEWEST, RULES_1
from tests.support.engine import (
    DAY,
    Rig,
    balance,
    card,
    cash,
    close,
    fill,
    mark,
    opened,
    statement,
    transfer,
    watermark,
    when,
)

PERP = {"symbol": "BTC/USD:USD"}


def balanced(*fills, **default):
    return opened(balance(1000, at=-200), balance(1010, at=-50), *fills, **default)


def test_balanced_at_is_null_until_there_is_a_statement():
    assert opened().gate()["balanced_at"] is None
    assert balanced().gate()["balanced_at"] == when(-50)


def test_it_is_the_time_of_the_account_that_is_furthest_behind():
    assert balanced(balance(5, at=-70, account="b")).gate()["balanced_at"] == when(-70)
    assert balanced(cash(0, account="b")).gate()["balanced_at"] is None


def test_a_difference_blocks_until_the_missing_record_comes():
    rig = balanced()
    rig.step(20)
    offset = rig.send("fills", balance(910, at=10))
    assert rig.details() == {
        "UNBALANCED": f"fills partition 0 offset {offset}: the venue's USD balance is 100 less "
        f"than the books, which arose between {when(-50)} and {when(10)}"
    }
    rig.send("fills", balance(910, at=20))
    rig.restart()
    assert (rig.reasons(), rig.gate()["balanced_at"]) == (["UNBALANCED"], when(-50))
    rig.send("fills", transfer(-100, at=5))
    assert (rig.reasons(), rig.gate()["balanced_at"]) == ([], when(20))


def test_a_statement_waits_for_its_sources_watermark():
    rig = balanced(watermark(0))
    rig.step(10)
    rig.send("fills", balance(910, at=10, source="feed"))
    assert (rig.reasons(), rig.gate()["balanced_at"]) == ([], when(-50))
    rig.send("fills", watermark(9))
    assert rig.reasons() == []
    rig.send("fills", watermark(10))
    assert rig.reasons() == ["UNBALANCED"]


def test_a_statement_that_waits_hides_no_earlier_one_from_another_source():
    rig = balanced(watermark(0), watermark(0, "other"))
    rig.step(10)
    rig.send("fills", balance(910, at=5, source="other"), watermark(5, "other"))
    assert rig.reasons() == ["UNBALANCED"]
    rig.send("fills", *(balance(1010, at=at, source="feed") for at in (8, 9)))
    rig.restart()
    assert rig.reasons() == ["UNBALANCED"]
    rig.send("fills", watermark(8))
    assert (rig.reasons(), rig.gate()["balanced_at"]) == ([], when(8))


def test_a_waived_shortfall_is_a_loss_where_it_leaves_the_account_in_debt():
    rig = balanced()
    offset = rig.send("fills", balance(-90, at=-10))
    rig.step()
    rig.waive(offset)
    assert rig.recomputed("realized_pnl") == "-1090"


def test_a_waived_shortfall_converts_at_a_mark_or_else_as_other_money_does():
    def loss(*marks, **fields):
        rig = balanced(currency="USD", rates={"EUR": 2})
        rig.send("prices", *marks)
        offset = rig.send("fills", balance(-10, at=-10, currency="EUR", **fields))
        rig.step()
        rig.waive(offset)
        return int(rig.recomputed("realized_pnl")) - 10

    assert loss() == -20
    assert loss(fx={"USD": "0.25"}) == -40
    assert loss(mark(3, at=-20, symbol="EUR/USD"), fx={"USD": "0.25"}) == -30


def test_a_waived_shortfall_restates_the_claim_that_left_it_out():
    rig = balanced()
    offset = rig.send("fills", balance(910, at=-10))
    assert rig.reasons() == ["UNBALANCED"]
    rig.waive(offset)
    assert rig.reasons() == ["RESTATED"]
    rig.claim(card(10, realized_pnl=-90))
    assert rig.reasons(after=1) == []


def test_a_waived_shortfall_counts_toward_a_limit():
    rig = balanced(max_total_loss=50)
    offset = rig.send("fills", balance(910, at=1))
    rig.step(1)
    rig.waive(offset)
    assert rig.reasons() == ["LIMIT"]


def test_waiving_a_statement_that_agrees_does_nothing():
    rig = balanced()
    rig.send("fills", balance(910, at=-10))
    rig.step()
    rig.waive(2)
    assert (rig.reasons(), rig.records("command")[-1]["applied"]) == (["UNBALANCED"], False)


def test_the_next_balance_prices_a_position_that_a_waived_statement_dropped():
    rig = balanced()
    offset = rig.send("fills", fill("buy", 1, 5000, at=1, **PERP), statement(0, at=2, **PERP))
    assert rig.reasons(after=2) == ["BAD_EVIDENCE"]
    rig.waive(offset)
    assert rig.details() == {"UNBALANCED": "the next USD balance must show what BTC/USD:USD cost"}
    rig.send("fills", balance(110, at=3))
    assert (rig.reasons(after=1), rig.recomputed("realized_pnl")) == ([], "-890")


def test_require_balances_wants_a_recent_one_for_each_account():
    rig = Rig(require_balances=True, max_balance_age=100)
    rig.send("fills", close(10))
    rig.claim(card(10))
    assert rig.details() == {"UNBALANCED": "there is no balance"}
    rig.send("fills", balance(5, at=0))
    assert rig.reasons() == []
    rig.send("fills", cash(0, at=1, account="b"))
    assert rig.details(after=1) == {"UNBALANCED": "there is no balance in account b"}
    rig.send("fills", balance(5, at=2, account="b"))
    assert rig.reasons(after=99) == []
    assert rig.details(after=1) == {"UNBALANCED": f"there is no balance since {when(0)}"}


def test_a_return_that_counts_a_deposit_diverges():
    rig = Rig()
    rig.send("fills", transfer(10_000, at=-200), close(-300), transfer(3_900, at=-50))
    rig.claim(card(-300, total_return=0.36))
    assert rig.reasons() == ["DIVERGENT"]
    rig.claim(card(-300, total_return=-0.03, equity=13_600))
    assert rig.reasons(after=1) == []


def test_a_return_with_no_funding_is_unsupported():
    rig = opened()
    rig.claim(card(10, total_return=0.1))
    assert rig.reasons(after=1) == ["UNSUPPORTED"]


def test_a_late_transfer_restates_a_return():
    rig = opened(transfer(100, at=-3 * DAY))
    rig.claim(card(10, total_return=0.1))
    assert rig.reasons(after=1) == []
    rig.send("fills", transfer(100, at=-2 * DAY))
    assert rig.reasons() == ["RESTATED"]


def test_a_corrected_mark_of_an_earlier_day_restates_a_drawdown():
    rig = Rig()
    rig.send("fills", transfer(100, at=-2 * DAY), fill("buy", 1, 50, at=-2 * DAY), close(10))
    rig.send("prices", mark(50, at=-2 * DAY), mark(50))
    rig.claim(card(10, active_days=2, max_drawdown_pct=0))
    assert rig.reasons(after=1) == []
    rig.restart()
    rig.send("prices", mark(40, at=-2 * DAY))
    assert rig.reasons() == ["RESTATED"]


def test_a_claim_folds_no_more_as_history_grows(monkeypatch):
    def work_of_a_claim(days):
        rig, calls = Rig(), []
        rig.send("fills", transfer(100, at=-days * DAY))
        rig.send("fills", *(close(0, at=-day * DAY) for day in range(days)))
        rig.recomputed("sharpe")
        with monkeypatch.context() as patch:
            for owner, name in ((Bookkeeper, "fold"), (Returns, "then")):
                real = getattr(owner, name)
                patch.setattr(owner, name, lambda *a, real=real: calls.append(a) or real(*a))
            rig.send("fills", close(1, at=1))
            rig.step(1)
            rig.recomputed("sharpe")
        return len(calls)

    assert 0 < work_of_a_claim(10) == work_of_a_claim(400)


def test_under_rules_1_a_balance_waits_for_the_upgrade():
    rig = opened(rules=RULES_1)
    rig.rules = NEWEST
    rig.send("fills", balance(1000, at=-200), balance(5, at=-50))
    assert (rig.reasons(), len(rig.records("parked"))) == ([], 1)
    rig.upgrade()
    assert rig.reasons() == ["UNBALANCED"]


def test_a_waiver_that_is_read_before_its_statement_adopts_it_unless_it_was_written_first():
    for written_first, reasons in ((False, []), (True, ["UNBALANCED"])):
        rig = balanced()
        rig.waive(len(rig.topics["fills"]))
        rig.now += written_first * 10**9
        rig.send("fills", balance(1110, at=0))
        assert rig.reasons() == reasons


def test_a_balance_is_too_old_from_the_moment_after_its_age_and_names_its_account():
    rig = Rig(require_balances=True, max_balance_age=100, min_trades=0)
    rig.send("fills", balance(5, at=0, account="b"))
    assert "UNBALANCED" not in rig.reasons(after=100)
    cause = f"there is no balance in account b since {when(0)}"
    assert rig.details(after=1e-9)["UNBALANCED"] == cause


def test_a_dropped_position_names_its_account():
    rig, terms = balanced(balance(0, at=-200, account="b")), {"account": "b", **PERP}
    offset = rig.send("fills", fill("buy", 1, 5, at=1, **terms), statement(0, at=2, **terms))
    rig.step(2)
    rig.waive(offset)
    assert rig.details()["UNBALANCED"].endswith("what BTC/USD:USD cost in account b")


def test_a_waiver_adopts_a_feeds_statement_but_none_of_a_currency_that_agrees():
    rig = balanced(watermark(0))
    offset = rig.send("fills", balance(1110, at=-10, source="feed"))
    agreeing = rig.send("fills", balance(0, at=-5, currency="EUR"))
    rig.step()
    rig.waive(agreeing)
    assert (rig.reasons(), rig.records("command")[-1]["applied"]) == (["UNBALANCED"], False)
    rig.waive(offset)
    assert rig.reasons() == []


def test_a_statement_that_waits_hides_none_from_the_moment_before():
    rig = balanced(watermark(-20))
    rig.send("fills", balance(910, at=-1e-9), balance(910, at=0), balance(910, at=0, source="feed"))
    assert rig.reasons() == ["UNBALANCED"]


def test_a_watermark_costs_nothing_for_an_agent_whose_statements_are_all_checked():
    rig = balanced(balance(1010, at=-10, source="feed"), watermark(0))
    rig.send("fills", watermark(1), watermark(2))
    rig.step(2)
    assert (rig.engine.partition.touched, rig.engine.partition.watermarks_read) == ({}, 2)
