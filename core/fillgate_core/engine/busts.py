"""Busts that name no fill, or several."""

from collections.abc import Callable

from fillgate_core.engine import costs
from fillgate_core.engine.agent import Agent
from fillgate_core.engine.partition import Partition
from fillgate_core.engine.state import PendingBust
from fillgate_core.evidence.entries import Bust
from fillgate_core.evidence.store import Search, ambiguous_bust_cause, unmatched_bust_cause
from fillgate_schemas.evidence import Watermark
from fillgate_schemas.times import DAY
from fillgate_schemas.topics import Topic


def apply_bust(partition: Partition, agent: Agent, source: str | None, bust: Bust) -> None:
    search = agent.evidence.search_for(bust, partition.rules.bust_look_back_days)
    if bust.ref_day * DAY < bust.received - costs.LONG_AGO:
        agent.late_from = min(agent.late_from, bust.ref_day * DAY)
    if not agent.evidence.matches(search):
        partition.state.pending_busts.append(PendingBust(agent.name, source, search))


def fault_busts_behind(partition: Partition, watermark: Watermark) -> None:
    """The source has now sent all that came before these busts, so their fills are missing."""
    _fault_unmatched(
        partition,
        lambda pending: (
            pending.search.bust.ts <= watermark.ts.ns and pending.source in (None, watermark.source)
        ),
    )


def fault_overdue_busts(partition: Partition) -> None:
    # This goes by `drained_at`, as a fill may be unread rather than missing until then.
    drained_at = partition.context.drained_at
    if partition.rules.busts_time_out and drained_at is not None:
        _fault_unmatched(
            partition,
            lambda pending: (
                pending.search.bust.received + partition.agents[pending.agent].max_feed_silence
                <= drained_at
            ),
        )


def fault_ambiguous_busts(partition: Partition, agent: Agent) -> None:
    for search in agent.evidence.take_ambiguous():
        if ("ambiguous_bust", search.bust.offset) not in agent.state.reported:
            agent.state.reported.add(("ambiguous_bust", search.bust.offset))
            _fault(partition, agent.name, search, ambiguous_bust_cause(search))


def search_again(partition: Partition) -> None:
    """After an upgrade, the busts that are still waiting look as far back as the new rules say."""
    waiting, partition.state.pending_busts = partition.state.pending_busts, []
    for pending in waiting:
        agent = partition.touch(pending.agent)
        if not agent.evidence.matches(pending.search):
            apply_bust(partition, agent, pending.source, pending.search.bust)


def _fault_unmatched(partition: Partition, is_due: Callable[[PendingBust], bool]) -> None:
    still_pending = []
    for pending in partition.state.pending_busts:
        if not is_due(pending):
            still_pending.append(pending)
        elif not partition.agents[pending.agent].evidence.matches(pending.search):
            _fault(partition, pending.agent, pending.search, unmatched_bust_cause(pending.search))
    partition.state.pending_busts = still_pending


def _fault(partition: Partition, agent: str, search: Search, cause: str) -> None:
    bust = search.bust
    partition.block_on_fault(
        Topic.FILLS, bust.offset, bust.received, agent, "unmatched_bust", cause
    )
