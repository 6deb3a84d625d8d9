"""The evidence that one claim is judged by."""

from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from fillgate_core.capital.curve import Curve
from fillgate_core.capital.figures import capital_figures
from fillgate_core.claims.allowance import Differences, with_marginal_trades
from fillgate_core.claims.comparison import Claimed, Comparison, compare
from fillgate_core.claims.open_trades import figures_on_request
from fillgate_core.claims.tolerance import Tolerance
from fillgate_core.evidence.entries import Close, PositionKey
from fillgate_core.ledger.history import History
from fillgate_core.ledger.ledger import Ledger
from fillgate_core.ledger.scorecard import Scorecard, currencies_in, scorecard
from fillgate_core.ledger.tally import Realization
from fillgate_core.market.quotes import Quotes
from fillgate_core.rules.arithmetic import exact
from fillgate_core.rules.definitions import Definitions
from fillgate_schemas.metrics import CAPITAL
from fillgate_schemas.policy import AgentPolicy


class Trade(NamedTuple):
    end: Realization
    pnl: Decimal
    parts: list[Realization]


@dataclass(frozen=True)
class Books:
    """One agent's evidence, over the time that a claim is about."""

    history: History
    policy: AgentPolicy
    as_of: int
    since: int | None = None
    skill: Scorecard = field(default_factory=dict)
    """The measures of its decisions. No assumption about its trades can change them."""
    accepted: Differences | None = None
    curve: Curve | None = None
    """The agent's own, if one is kept. It saves working out every day's return again."""

    @cached_property
    def ledger(self) -> Ledger:
        return self.history.at(self.as_of, self.since)

    @cached_property
    def realizations(self) -> list[Realization]:
        found: list[Realization] = []
        self.history.refold(self.definitions(self.policy), self.as_of, found.append)
        return found

    @cached_property
    def trades(self) -> list[Trade]:
        trades: dict[int, Trade] = {}
        unfinished: dict[PositionKey, list[Realization]] = {}
        last_ended: dict[PositionKey, int] = {}
        for index, part in enumerate(self.realizations):
            key = (part.entry.account, part.entry.symbol)
            parts = [] if type(part.entry) is Close else unfinished.setdefault(key, [])
            if part.amends:
                parts[:0] = trades.pop(last_ended[key]).parts
            parts.append(part)
            if part.trade_pnl is not None:
                trades[index] = Trade(part, part.trade_pnl, parts.copy())
                parts.clear()
                if type(part.entry) is not Close:
                    last_ended[key] = index
        return list(trades.values())

    @cached_property
    def scorecard(self) -> Scorecard:
        return self.card(self.ledger)

    @cached_property
    def capital(self) -> Scorecard:
        """The metrics that rest on equity. No definition of a trade can change them."""
        if not self.policy.rules.books.keeps_cash:
            return {}
        since = self.since
        curve = self.curve.since(since) if self.curve else Curve.temporary(self.history, since)
        quotes = self.quotes.current(self.as_of)
        return capital_figures(self.history, curve, self.policy, self.as_of, quotes)

    @cached_property
    def quotes(self) -> Quotes:
        return Quotes.of(self.history.market, self.policy)

    @cached_property
    @exact
    def tolerance(self) -> Tolerance:
        currencies = currencies_in(self.ledger, self.policy)
        return Tolerance(self.policy, currencies, self.scorecard["volume"])

    @exact
    def compare(self, claimed: Claimed, card: Scorecard | None = None) -> list[Comparison]:
        """Against the books' own scorecard, or against one made under another assumption."""
        metrics = claimed.metrics(self.policy)
        on_request = figures_on_request(self.ledger, self.scorecard, self.policy, metrics)
        capital = {} if CAPITAL.keys().isdisjoint(metrics) else self.capital
        card = on_request | capital | (card or self.scorecard)
        allowed = with_marginal_trades(self.accepted or {}, metrics, card, self.ledger.totals)
        return compare(claimed, card, self.policy, self.tolerance, allowed)

    def definitions(self, policy: AgentPolicy) -> Definitions:
        definitions = Definitions.of(policy)
        return replace(definitions, since=max(definitions.since, self.since or -1))

    def card(
        self, ledger: Ledger, policy: AgentPolicy | None = None, at: int | None = None
    ) -> Scorecard:
        quotes = self.quotes.current(self.as_of if at is None else at)
        return self.skill | scorecard(ledger, policy or self.policy, quotes)
