"""The figures of capital that a claim is judged by."""

from decimal import Decimal

import pytest

from fillgate_core.capital.curve import Curve, CurveState
from fillgate_core.claims.books import Books
from fillgate_core.claims.comparison import Claimed
from tests.core.capital.accounts import transfer, won
from tests.core.journals import at, journal_of


def books(since=None, pages=None):
    """It has the agent's own curve if there are pages to keep that in."""
    journal = journal_of([transfer(100), won(-50), won(5)])
    history = journal.history("a")
    curve = None if pages is None else Curve(history, pages, CurveState())
    return Books(history, journal.policy.defaults, journal.end, since, curve=curve)


@pytest.mark.parametrize("keeps_curve", [False, True])
@pytest.mark.parametrize(("since", "total_return"), [(None, "-0.45"), (at(1), "0.1")])
def test_a_claims_since_starts_its_returns(keeps_curve, since, total_return):
    capital = books(since, {} if keeps_curve else None).capital
    assert capital["total_return"] == Decimal(total_return)


@pytest.mark.parametrize(("metric", "is_worked_out"), [("trades", False), ("sharpe", True)])
def test_returns_are_worked_out_only_for_a_claim_that_needs_them(metric, is_worked_out):
    pages = {}
    books(pages=pages).compare(Claimed.read({metric: 1}))
    assert bool(pages) is is_worked_out
