"""What watermarks say about an agent's evidence: how complete it is, and if its feeds are alive."""

from fillgate_core.engine.agent import Agent
from fillgate_core.engine.partition import Partition
from fillgate_core.engine.state import EVERYONE, Source
from fillgate_schemas.evidence import Watermark
from fillgate_schemas.gates import Completeness, Reason

_MISSING = -1


def advance_source(partition: Partition, watermark: Watermark) -> None:
    sources, ts = partition.state.sources, watermark.ts.ns
    before = sources.get(watermark.source)
    if before is not None and ts <= before.watermark and not watermark.final:
        return
    source = sources[watermark.source] = Source(
        watermark=max(ts, before.watermark if before else ts),
        retired=bool(watermark.final),
        final=max(ts if watermark.final else _MISSING, before.final if before else _MISSING),
    )
    _review(partition, watermark.source)
    joined_or_retired = before is None or before.retired != source.retired
    for agent in partition.by_source.get(watermark.source, ()):
        # Any other watermark only delays the time at which the feed goes stale. The gate will be
        # checked at its old deadline, so there is no need to check it now.
        if joined_or_retired or agent.awaits_watermark or Reason.STALE_FEED in agent.state.reasons:
            partition.touch(agent.name)


def note_evidence(partition: Partition, name: str, ts: int) -> None:
    state = partition.state
    if ts > state.latest_evidence.get(name, _MISSING):
        state.latest_evidence[name] = ts
        if (source := state.sources.get(name)) and source.retired and _review(partition, name):
            partition.touch_affected(EVERYONE)


def review_sources(partition: Partition) -> None:
    for name in partition.state.sources:
        _review(partition, name)


def _review(partition: Partition, name: str) -> bool:
    """A source is retired only while nothing of it is later than its `final` watermark.

    Returns whether that changes anything.
    """
    source = partition.state.sources[name]
    was_retired = source.retired
    if partition.rules.final_must_be_latest:
        latest = max(source.watermark, partition.state.latest_evidence.get(name, _MISSING))
        source.retired = source.final >= latest
    return source.retired != was_retired


def needed_watermarks(partition: Partition, agent: Agent) -> dict[str, int]:
    """The watermark of each source that the agent's claims wait for; -1 if it has sent none."""
    needed = {}
    for name in agent.state.sources:
        source = partition.state.sources.get(name)
        if source is None:
            if agent.policy.require_watermarks:
                needed[name] = _MISSING
        elif not source.retired:
            needed[name] = source.watermark
    return needed


def waits_on_settle(partition: Partition, agent: Agent) -> bool:
    """Whether the agent's claims wait for `settle` seconds rather than for watermarks."""
    if agent.policy.require_watermarks and not agent.state.sources:
        return False
    return not needed_watermarks(partition, agent)


def completeness(partition: Partition, agent: Agent, as_of: int) -> Completeness | None:
    """How the evidence is known to be complete up to `as_of`; None while it is not."""
    if waits_on_settle(partition, agent):
        drained_at = partition.context.drained_at
        return "settle" if drained_at is not None and drained_at >= as_of + agent.settle else None
    reached = min(needed_watermarks(partition, agent).values(), default=_MISSING)
    return "watermark" if reached >= as_of else None
