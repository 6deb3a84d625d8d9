"""Every agent, feed and partition at one moment, from the gates topic alone."""

import time
from collections import defaultdict

from fillgate.client.gates import GateClient
from fillgate.client.view import MAX_CLOCK_LEAD, Answer
from fillgate_schemas.gates import HEARTBEAT_TTL, OpenFault, OpenHalt, Reason
from fillgate_schemas.records import partition_for
from fillgate_schemas.times import SECOND
from fillgate_schemas.values import Figure, Instant, Model


class AgentStatus(Model):
    """Each age is in seconds, and null if there is nothing to have one."""

    agent: str
    state: str
    shadow: bool
    reasons: tuple[str, ...]
    details: dict[str, str]
    next_steps: dict[str, list[str]]
    size: Figure
    capital: Figure | None
    claim_age: float | None
    feed_age: float | None
    """Of the oldest watermark that it needs."""
    balance_age: float | None


class FeedStatus(Model):
    source: str
    watermark: Instant
    age: float | None
    agents: list[str]
    stale: bool
    """Whether it is what blocks one of them."""


class PartitionStatus(Model):
    partition: int
    live: bool
    heartbeat_age: float | None
    """In seconds. Null if the partition has never had a heartbeat."""


class FleetStatus(Model):
    at: Instant
    live: bool
    """Whether every partition is live."""
    agents: list[AgentStatus]
    """Those that are blocked come first, and then those that only shadow lets through."""
    feeds: list[FeedStatus]
    partitions: list[PartitionStatus]
    halts: list[OpenHalt]
    faults: list[OpenFault]
    """Records that could not be used. A fault in an agent's books is among its `details`."""
    unlisted: int
    """How many more halts and faults hold."""


def fleet_status(gates: GateClient) -> FleetStatus:
    answers = sorted(map(gates.check, gates.agents()), key=by_urgency)
    status = surroundings(gates, answers)
    agents = [agent_status(gates, answer, status.at) for answer in answers]
    return status.model_copy(update={"agents": agents})


def by_urgency(answer: Answer) -> tuple[bool, bool]:
    return answer.is_open, not answer.reasons


def surroundings(gates: GateClient, answers: list[Answer]) -> FleetStatus:
    """All but the agents' own rows."""
    view, now = gates._view, time.time_ns()
    watermarks: dict[str, int] = {}
    for name, at in (item for feeds in view.feeds.values() for item in feeds.items()):
        watermarks[name] = min(at, watermarks.get(name, at))
    # A halt of everyone, or a fault in `control`, is listed by every partition.
    blocks, partitions = view.blocks.values(), partition_statuses(gates, now)
    return FleetStatus(
        at=now,
        live=all(partition.live for partition in partitions),
        agents=[],
        feeds=_feeds(watermarks, answers, now),
        partitions=partitions,
        halts=list(dict.fromkeys(halt for each in blocks for halt in each.halts)),
        faults=list(dict.fromkeys(fault for each in blocks for fault in each.faults)),
        unlisted=sum(b.halt_count + b.fault_count - len(b.halts) - len(b.faults) for b in blocks),
    )


def partition_statuses(gates: GateClient, now: int) -> list[PartitionStatus]:
    view = gates._view
    times = [beat.at if (beat := view.heartbeats.get(n)) else None for n in range(view.partitions)]
    return [
        PartitionStatus(
            partition=number,
            live=at is not None and -MAX_CLOCK_LEAD <= now - at < HEARTBEAT_TTL,
            heartbeat_age=_age(at, now),
        )
        for number, at in enumerate(times)
    ]


def agent_status(gates: GateClient, answer: Answer, now: int) -> AgentStatus:
    view, figures = gates._view, answer.figures
    watermarks = view.feeds.get(partition_for(answer.agent, view.partitions), {})
    needed = [watermarks[name] for name in _sources(answer) if name in watermarks]
    return AgentStatus(
        agent=answer.agent,
        state=answer.state,
        shadow=answer.shadow,
        reasons=answer.reasons,
        details=answer.details,
        next_steps=answer.next_steps,
        size=answer.size,
        capital=answer.capital,
        claim_age=_age(figures.claim_as_of if figures else None, now),
        feed_age=_age(min(needed, default=None), now),
        balance_age=_age(answer.balanced_at, now),
    )


def _feeds(watermarks: dict[str, int], answers: list[Answer], now: int) -> list[FeedStatus]:
    served, stale = defaultdict(list), set()
    for answer in answers:
        sources = _sources(answer)
        for name in sources:
            served[name].append(answer.agent)
        if Reason.STALE_FEED in answer.reasons and sources:
            stale.add(min(sources, key=lambda name: watermarks.get(name, -1)))
    return [
        FeedStatus(
            source=name,
            watermark=at,
            age=_age(at, now),
            agents=sorted(served[name]),
            stale=name in stale,
        )
        for name, at in sorted(watermarks.items(), key=lambda feed: (feed[0] not in stale, feed[0]))
    ]


def _sources(answer: Answer) -> tuple[str, ...]:
    return (answer.figures.feeds or ()) if answer.figures else ()


def _age(at: int | None, now: int) -> float | None:
    return None if at is None else round((now - at) / SECOND, 3)
