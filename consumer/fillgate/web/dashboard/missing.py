"""Why a figure has no value: it is undefined, or the evidence lacks something."""

from fillgate.web.dashboard.documents import Row
from fillgate_core.engine.agent import Agent
from fillgate_core.ledger.gaps import gaps_in_realized, gaps_in_unrealized
from fillgate_core.ledger.ledger import Ledger
from fillgate_core.ledger.scorecard import Missing, Scorecard
from fillgate_core.market.quotes import QuoteSource
from fillgate_schemas.metrics import CAPITAL, is_skill_metric, kind_of

_GAPS_NAMED = 2
_UNDEFINED = {
    "win_rate": "no trade has been won or lost",
    "avg_win": "no trade has been won",
    "avg_loss": "no trade has been lost",
    "profit_factor": "no trade has been lost",
    "expectancy": "no trade has been closed",
    "unexplained": "no balance has been checked",
    "sortino": "there are too few days, or none has lost",
    "calmar": "there are too few days, or there has been no fall",
}


def why_missing(
    card: Scorecard, agent: Agent, quotes: QuoteSource, ledger: Ledger
) -> dict[str, Row]:
    books = ledger, agent.history.definitions
    realized, unrealized = gaps_in_realized(*books), gaps_in_unrealized(*books, quotes)

    def cause(metric: str, value: Missing) -> str:
        if value is Missing.UNDEFINED:
            return _UNDEFINED.get(metric, "there is too little to work it out from")
        if kind_of(metric) is None:
            return "fillgate has no such metric: give it an alias in the policy, or ignore it"
        if is_skill_metric(metric):
            return "a decision or a bar is missing"
        if metric in CAPITAL and not agent.history.is_funded:
            return "the account has no transfer or balance"
        rests_on_marks = metric in (*CAPITAL, "total_pnl")
        gaps = unrealized if metric == "unrealized_pnl" else realized + unrealized * rests_on_marks
        more = [f"and {len(gaps) - _GAPS_NAMED} more"] if len(gaps) > _GAPS_NAMED else []
        return "; ".join(gaps[:_GAPS_NAMED] + more) or "an amount lacks a price or a rate"

    return {
        metric: {"kind": value.value.lower(), "cause": cause(metric, value)}
        for metric, value in card.items()
        if isinstance(value, Missing)
    }
