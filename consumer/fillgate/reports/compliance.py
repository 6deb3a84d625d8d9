"""One agent over a period, for compliance: its gate, its verdicts, who acted, and its breaches."""

from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

from fillgate.audit.listing import ListedRecord
from fillgate.readmodel import ReadModel
from fillgate.reports.explain import find_agent
from fillgate.reports.history import Span, commands_on, in_partition_of, spans
from fillgate_core.capital.curve import Curve
from fillgate_core.capital.figures import capital_figures
from fillgate_core.engine.agent import Agent
from fillgate_core.evidence.entries import Fill, Transfer
from fillgate_core.ledger.scorecard import Scorecard, scorecard
from fillgate_core.market.quotes import Quotes
from fillgate_core.rules.arithmetic import UNKNOWN, divide, exact
from fillgate_schemas.gates import AuditRef


class Breach(NamedTuple):
    """Capital that reached the agent, or was put at risk, while its gate was blocked."""

    at: int
    """By the venue's clock."""
    kind: str
    """`deposit` or `position grew`."""
    account: str
    symbol: str
    """For a deposit, its currency."""
    amount: Decimal
    offset: int
    """Of its record, in the agent's partition of `fills`."""
    span: Span


class Day(NamedTuple):
    """An amount that the evidence does not give is NaN."""

    end: int
    equity: Decimal
    net_transfers: Decimal
    """Since the period began."""
    pnl: Decimal
    growth: Decimal
    """That day's time-weighted return."""


@dataclass(frozen=True)
class Report:
    agent: str
    since: int
    until: int
    currency: str | None
    audit_head: AuditRef
    """The last audit record of its partition that the report rests on."""
    spans: list[Span]
    breaches: list[Breach]
    verdicts: list[ListedRecord]
    """With restatements."""
    actions: list[ListedRecord]
    """Operators' commands, and changes of policy."""
    scorecard: Scorecard
    days: list[Day]


async def compliance_report(model: ReadModel, name: str, since: int, until: int) -> Report:
    """`until` is exclusive. Figures rest on all the evidence known today."""
    async with model.replica_of(name).caught_up() as partition:
        await model.index.catch_up()
        agent, found = find_agent(partition, name, until), await spans(model, name, since, until)
        actions = [
            *commands_on(model, name, until - 1),
            *in_partition_of(model, name, "policy", until - 1),
        ]
        chain = partition.state.chain
        return Report(
            agent=name,
            since=since,
            until=until,
            currency=agent.policy.currency,
            audit_head=AuditRef(partition=partition.number, seq=chain.seq - 1, hash=chain.prev),
            spans=found,
            breaches=_breaches(agent, [span for span in found if span.state == "BLOCKED"]),
            verdicts=list(model.records(name, ["verdict", "restatement"], since, until)),
            actions=sorted((r for r in actions if r.at >= since), key=lambda r: (r.at, r.seq)),
            scorecard=_scorecard(agent, since, until - 1),
            days=days_of(agent, since, until - 1),
        )


@exact
def days_of(agent: Agent, since: int, last: int) -> list[Day]:
    history, policy = agent.history, agent.policy
    if not history.is_funded:
        return []
    quotes = Quotes.of(history.market, policy).current(last)
    points = Curve.temporary(history, since - 1).points(last, policy, quotes)
    return [
        Day(
            point.end,
            point.equity if point.is_whole else UNKNOWN,
            point.net_transfers,
            point.pnl - points[0].pnl,
            divide(point.returns.index, before.returns.index) - 1 if point.is_whole else UNKNOWN,
        )
        for before, point in zip([points[0], *points], points, strict=False)
        if point.end <= last
    ]


@exact
def _scorecard(agent: Agent, since: int, last: int) -> Scorecard:
    history, policy = agent.history, agent.policy
    quotes = Quotes.of(history.market, policy).current(last)
    card = scorecard(history.at(last, since - 1), policy, quotes)
    if history.is_funded:
        card |= capital_figures(history, Curve.temporary(history, since - 1), policy, last, quotes)
    return card


@exact
def _breaches(agent: Agent, blocked: list[Span]) -> list[Breach]:
    found: list[Breach] = []
    for span in blocked:
        ledger = agent.history.copy_at(span.start - 1)
        for entry in agent.history.steps(ledger, span.end - 1):
            where = (entry.account, entry.symbol)
            if type(entry) is Transfer and entry.amount > 0:
                found.append(Breach(entry.ts, "deposit", *where, entry.amount, entry.offset, span))
            elif (
                type(entry) is Fill
                and (held := ledger.positions.get(where))
                and held.qty * entry.qty > 0
            ):
                grown = min(held.qty, entry.qty, key=abs)  # a reversal grows by what is left
                found.append(Breach(entry.ts, "position grew", *where, grown, entry.offset, span))
    return found
