"""Spreads over several steps the work that a record from long ago, or a new policy, undoes.

The count of what is owed decides when an agent is done. The work itself only fills caches, and any
that is left over is done when the books are next read. Until then nothing may read them.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from fillgate_core.capital.limits import has_loss_limits
from fillgate_core.engine import costs
from fillgate_core.engine.agent import NEVER, Agent
from fillgate_core.engine.budget import prepare_returns, prepare_window
from fillgate_core.engine.partition import Partition
from fillgate_core.engine.state import FiledClaim
from fillgate_core.evidence.entries import after
from fillgate_core.market.quotes import PriceChanges, Quotes
from fillgate_core.market.symbols import spot_base
from fillgate_schemas.times import DAY

_VALUING_SHARE = 5


@dataclass
class _Undone:
    """The times from which one step's input has undone an agent's work."""

    books: int = NEVER
    values: int = NEVER
    """Its returns and its limits."""
    limits: int = NEVER
    is_backfill: bool = False
    """The cause is from long ago, so more of the same is likely to follow."""

    def __or__(self, other: "_Undone") -> "_Undone":
        return _Undone(
            min(self.books, other.books),
            min(self.values, other.values),
            min(self.limits, other.limits),
            self.is_backfill or other.is_backfill,
        )


def schedule_rework(partition: Partition) -> None:
    """Takes on what this step's input has caused, and does a step's worth of all that is owed."""
    undone = _undone_by_evidence(partition)
    if not partition.rules.budgets_work:
        return
    _add_late_prices(partition, undone)
    owed = {name: _cost(partition, partition.agents[name], each) for name, each in undone.items()}
    # Failed claims are kept apart, or one agent's claims could make another wait.
    share, extra = costs.WHOLE_STEP // max(1, sum(map(bool, owed.values()))), {}
    for name, agent in list(partition.touched.items()):
        windows = _cost_of_claims(agent, undone.get(name))
        if windows is None and name not in undone:
            continue
        partition.must_record = True
        partition.touch(name)
        cost, windows = owed.get(name, 0), windows or 0
        if cost > share or windows > costs.AGENT_STEP:
            state = agent.state
            state.backlog = max(state.backlog, cost + windows + state.scoring_backlog)
            partition.note_work(agent)
        else:  # Done now, or an agent whose records are often a little late would never finish.
            extra[name] = cost + windows
    if partition.busy:
        _work(partition, undone, extra)


def _undone_by_evidence(partition: Partition) -> dict[str, _Undone]:
    undone = {}
    for name, agent in partition.touched.items():
        if (deep := agent.evidence.deep_change) or agent.late_from != NEVER:
            books = deep[0] if deep else NEVER
            undone[name] = _Undone(
                books, min(books, agent.late_from), NEVER, agent.late_from != NEVER
            )
            agent.evidence.deep_change, agent.late_from = None, NEVER
    return undone


def _add_late_prices(partition: Partition, undone: dict[str, _Undone]) -> None:
    symbols = partition.late_prices.symbols()
    pairs = [(symbol, *symbol.split("/", 1)) for symbol in symbols if "/" in symbol]
    for name, agent in partition.agents.items() if symbols else ():
        policy, known = agent.policy, agent.evidence.symbols
        if not (policy.rules.budgets_work and (agent.history.is_funded or has_loss_limits(policy))):
            continue
        # The books themselves may rest on such a rate, as when it prices a coin that was paid in.
        rates = {
            p for p, base, quote in pairs if base in known and quote in (*known, policy.currency)
        }
        close_of = Quotes.of(agent.history.market, policy).close_of
        changes = partition.late_prices.changes(rates | (symbols & known.keys()), close_of)
        if changes and (late := _undone_by_prices(agent, changes, rates, partition.context.at)):
            undone[name] = undone.get(name, _Undone()) | late
            partition.touch(name)


def _undone_by_prices(
    agent: Agent, changes: PriceChanges, rates: set[str], now: int
) -> _Undone | None:
    first, paid_at = min(changes.values()), agent.history.funding.paid_at
    if first < now - costs.LONG_AGO:
        books = min((changes[rate] for rate in rates), default=NEVER)
        return _Undone(books, values=first, is_backfill=True)
    # A recent rate matters to the books only if coins have been paid in or out since its time.
    used = (changes[rate] for rate in rates if changes[rate] <= paid_at.get(spot_base(rate), -1))
    books = min(used, default=NEVER)
    matters = books != NEVER or has_loss_limits(agent.policy)
    is_work = matters and agent.evidence.is_deep(after(first - 1))
    return _Undone(books, values=books, limits=first) if is_work else None


def _cost(partition: Partition, agent: Agent, undone: _Undone) -> int:
    now, values = partition.context.at, undone.values
    if undone.is_backfill:
        values = undone.values = min(values, agent.state.backfilled_from) // DAY * DAY
    cost = 0 if undone.books == NEVER else agent.evidence.count_from(undone.books)
    cost += 0 if values == NEVER else costs.returns_cost(agent, values, now)
    return cost + costs.limits_cost(agent, min(values, undone.limits), now)


def _cost_of_claims(agent: Agent, undone: _Undone | None) -> int | None:
    """Of restating its failed windows. None if they are not to be restated."""
    state = agent.state
    if not (state.failed or state.credit):
        return None
    changed_at = (agent.evidence.earliest_change or (NEVER,))[0]
    changed_at = min(changed_at, undone.values) if undone else changed_at
    if state.credit and state.waiting and changed_at <= state.waiting[0].as_of:
        state.credit = 0  # What was prepared for that claim is now wrong.
    windows = _windows(agent)
    if any(agent.must_rejudge or changed_at <= claim.as_of for claim in windows):
        return sum(costs.claim_cost(agent, claim) for claim in windows)
    return None


def _work(partition: Partition, undone: Mapping[str, _Undone], extra: Mapping[str, int]) -> None:
    """Those that owe least go first. While old records still come, it only folds them in."""
    behind = [agent for agent in partition.busy.values() if agent.state.backlog]
    left, partition.must_record = costs.WHOLE_STEP, partition.must_record or bool(behind)
    for agent in sorted(behind, key=lambda agent: (agent.state.backlog, agent.name)):
        state, added = agent.state, agent.evidence.added
        if (each := undone.get(agent.name)) and each.is_backfill and agent.name not in extra:
            state.backfilled_from = each.values
            _fold_and_value(agent, added)
        else:
            share = min(costs.AGENT_STEP, state.backlog, left)
            state.backlog, left = state.backlog - share, left - share
            state.scoring_backlog = min(state.scoring_backlog, state.backlog)
            if budget := share + added + extra.get(agent.name, 0):
                _prepare(partition, agent, budget)
        if not agent.evidence.is_saved:
            agent.history.fold_at_most(0)
        # Whatever came meanwhile is held against its claims once it has caught up.
        agent.must_rejudge = not state.backlog
        if not state.backlog:
            state.backfilled_from = NEVER
            partition.note_work(partition.touch(agent.name))


def _fold_and_value(agent: Agent, added: int) -> None:
    """Folds as many entries as have come. A day that is valued on the way is not folded twice."""
    history, days = agent.history, agent.evidence.days
    began = history.fold_until().folded
    if added and history.fold_until().accounts:
        prepare_returns(agent, None, days[-1] * DAY, _VALUING_SHARE * added)
    history.fold_at_most(max(0, began + added - history.fold_until().folded))


def _prepare(partition: Partition, agent: Agent, budget: int) -> None:
    now = partition.context.at
    budget -= agent.history.fold_at_most(budget)
    for claim in _windows(agent):
        budget = prepare_window(agent, claim, budget)
    if budget > 0 and agent.history.is_funded:
        budget = prepare_returns(agent, None, now, budget)
    if budget > 0 and has_loss_limits(agent.policy):
        for starts_day in agent.limits.scanning(agent.policy, now):
            budget -= costs.day_cost(agent) if starts_day else costs.limit_cost(agent)
            if budget <= 0:
                break
    if budget > 0 and agent.state.skill:
        for rows in partition.track(agent).scoring():
            if (budget := budget - costs.CALL_COST * (rows + 1)) <= 0:
                break


def _windows(agent: Agent) -> list[FiledClaim]:
    """The failed claims that are slow to restate."""
    return [judged.claim for judged in agent.state.failed if judged.claim.since is not None]
