"""The policy's limits on an agent's losses, and the size that they leave it."""

from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import partial
from hashlib import sha256

from fillgate_core.capital.limits import Breach, has_loss_limits
from fillgate_core.capital.size import is_sized, sizings
from fillgate_core.engine.agent import NEVER, Agent
from fillgate_core.engine.causes import MAX_CAUSES_SHOWN, Cause
from fillgate_core.engine.partition import Partition
from fillgate_core.ledger.gaps import gaps_in_realized, gaps_in_unrealized
from fillgate_core.ledger.scorecard import (
    Missing,
    format_value,
    max_drawdown,
    money,
    total_pnl,
    unrealized_pnl,
)
from fillgate_core.market.days import Days
from fillgate_core.market.marks import Quote
from fillgate_core.market.quotes import Quotes, QuoteSource
from fillgate_core.rules.arithmetic import ONE
from fillgate_schemas.policy import AgentPolicy
from fillgate_schemas.times import format_time


class LimitCheck:
    """How an agent stands against its limits now."""

    def __init__(self, partition: Partition, agent: Agent) -> None:
        self.causes: list[Cause] = []
        self.holds: tuple[str, ...] = ()
        self.size, self._rules = ONE, partition.rules
        policy, definitions = agent.policy, agent.history.definitions
        if policy.max_drawdown is not None:
            drawdown = max_drawdown(agent.history.head(), definitions)
            gaps = partial(gaps_in_realized, agent.history.head(), definitions)
            self._check("max_drawdown", drawdown, policy.max_drawdown, gaps)
        if not follows_prices(policy):
            return
        quotes = _quotes_with_deadlines(partition, agent)
        if policy.max_unrealized_loss is not None:
            pnl = unrealized_pnl(agent.history.head(), definitions, quotes, for_limit=True)
            loss = pnl if isinstance(pnl, Missing) else -pnl
            gaps = partial(gaps_in_unrealized, agent.history.head(), definitions, quotes)
            self._check("unrealized loss", loss, policy.max_unrealized_loss, gaps)
        if has_loss_limits(policy) or is_sized(policy):
            partition.is_past(agent, Days.of(policy).end(partition.context.at) + 1)
        if has_loss_limits(policy):
            agent.limits.scan(policy, partition.context.at)
            self.holds = tuple(_hold_id(agent, breach) for breach in agent.limits.holds())
            self.causes += _loss_causes(agent, quotes)
        if is_sized(policy):
            partition.is_past(agent, definitions.since + 1)  # the returns may be yet to begin
            for size, cause in sizings(
                agent.curve, policy, agent.present(partition.context.at), quotes
            ):
                if size > 0:
                    self.size = min(self.size, size)
                else:  # or it is unknown. A gate that is blocked has a size of 0.
                    self.causes.append(Cause(cause))

    def _check(
        self, name: str, value: Decimal | Missing, limit: Decimal, gaps: Callable[[], list[str]]
    ) -> None:
        if isinstance(value, Missing) or value > limit:
            text = f"{name} is {format_value(value)}; the limit is {format_value(limit)}"
            says_why = isinstance(value, Missing) and self._rules.names_gaps
            self.causes.append(Cause(text + _naming(gaps()) if says_why else text))


def _naming(gaps: list[str]) -> str:
    return f" ({'; '.join(gaps[:MAX_CAUSES_SHOWN])})" if gaps else ""


def is_past_drawdown(agent: Agent) -> bool:
    if (limit := agent.policy.max_drawdown) is None:
        return False
    drawdown = max_drawdown(agent.history.head(), agent.history.definitions)
    return isinstance(drawdown, Missing) or drawdown > limit


def follows_prices(policy: AgentPolicy) -> bool:
    """Whether a new price can move the gate."""
    return policy.max_unrealized_loss is not None or has_loss_limits(policy) or is_sized(policy)


def release_hold(partition: Partition, agent: Agent, hold_id: str) -> bool:
    """False if the agent has no such hold, or is still below its floor."""
    if hold_id not in agent.state.allocation.holds or not has_loss_limits(agent.policy):
        return False
    agent.limits.scan(agent.policy, partition.context.at)
    holds = (breach for breach in agent.limits.holds() if _hold_id(agent, breach) == hold_id)
    return any(agent.limits.forgive(breach.limit) for breach in holds)


def _loss_causes(agent: Agent, quotes: QuoteSource) -> Iterator[Cause]:
    holds = agent.limits.holds()
    for breach in holds:
        pnl, floor = format_value(money(breach.pnl)), format_value(money(breach.floor))
        until = "the day ends or " if breach.limit == "max_daily_loss" else ""
        yield Cause(
            f"{breach.limit}: total_pnl was {pnl} at {format_time(breach.start)}, below {floor}; "
            f"held until {until}{_hold_id(agent, breach)} is released",
            _hold_id(agent, breach),
        )
    history = agent.history
    pnl_now = total_pnl(history.head(), history.definitions, quotes, for_limit=True)
    for limit, floor_now in agent.limits.floors(agent.policy).items():
        if pnl_now.is_nan() or floor_now.is_nan():
            figure = "total_pnl" if pnl_now.is_nan() else "the PnL at a day's start"
            books = history.head(), history.definitions
            gaps = _naming(gaps_in_realized(*books) + gaps_in_unrealized(*books, quotes))
            yield Cause(f"{limit}: {figure} is unknown, for want of a price or a rate{gaps}")
        elif pnl_now < floor_now and all(breach.limit != limit for breach in holds):
            # No moment shows it yet, as when a record is dated a little ahead, in tomorrow.
            pnl, floor = format_value(money(pnl_now)), format_value(money(floor_now))
            yield Cause(f"{limit}: total_pnl is {pnl}, below {floor}")


def _hold_id(agent: Agent, breach: Breach) -> str:
    return (
        "limit-" + sha256(f"{breach.limit} {breach.start} {agent.name}".encode()).hexdigest()[:12]
    )


def _quotes_with_deadlines(partition: Partition, agent: Agent) -> QuoteSource:
    """The gate is updated when a quote that it used moves or goes stale, or a close comes due."""
    quotes, now = Quotes.of(agent.history.market, agent.policy), partition.context.at
    latest = quotes.latest(now)
    if (close := quotes.next_close(now)) is not None:
        partition.is_past(agent, close)

    def source(symbol: str) -> Quote | None:
        agent.history.market.note_need(symbol, NEVER)
        if quote := latest(symbol):
            partition.is_past(agent, quotes.stale_at(quote))
        return quote

    return source
