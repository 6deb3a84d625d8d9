"""The rules for reading the gates topic, with no I/O: records in, answers out."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

import msgspec
from pydantic import ValidationError

from fillgate.client.next_steps import next_steps
from fillgate_schemas.gates import (
    ALWAYS_ENFORCED,
    HEARTBEAT_TTL,
    AgentFigures,
    Blocks,
    Figures,
    GateEvent,
    Heartbeat,
    Reason,
)
from fillgate_schemas.records import partition_for
from fillgate_schemas.times import SECOND, format_time
from fillgate_schemas.values import format_decimal

NO_LIVE_GATE = "NO_LIVE_GATE"
"""The reason that a reader adds when heartbeats have stopped, or the reader itself is behind."""
MAX_CLOCK_LEAD = 5 * SECOND


@dataclass(frozen=True)
class Answer:
    """Whether an agent may be given new capital now."""

    agent: str
    state: Literal["OPEN", "BLOCKED"]
    reasons: tuple[str, ...]
    """Why it is blocked. For an agent that `shadow` lets through, what would have blocked it."""
    details: dict[str, str]
    event: GateEvent | None
    """The agent's last event, whether or not its lease still holds."""
    figures: AgentFigures | None = None
    """What has moved since that event."""

    @property
    def is_open(self) -> bool:
        return self.state == "OPEN"

    @property
    def shadow(self) -> bool:
        return self.event is not None and bool(self.event.shadow)

    @property
    def size(self) -> Decimal:
        """The share of its capital that the agent should have: 0 if blocked, and 1 in shadow."""
        if not self.is_open or self.event is None:
            return Decimal(0)
        return Decimal(1) if self.shadow or self.event.size is None else self.event.size

    @property
    def capital(self) -> Decimal | None:
        """The most that the agent should have in all. None if its policy has no `max_capital`."""
        if self.event is None or self.event.max_capital is None:
            return None
        if not self.is_open:
            return Decimal(0)
        return self.event.max_capital if self.shadow else self.event.capital

    @property
    def scorecard(self) -> Figures:
        """The latest figures, which a live gate keeps within 5 s of the log."""
        if self.figures is not None and self.figures.scorecard is not None:
            return self.figures.scorecard
        return self.event.scorecard if self.event else {}

    @property
    def balanced_at(self) -> int | None:
        """The time up to which the books agree with the venue, in nanoseconds since the epoch."""
        if self.figures is not None and self.figures.balanced_at is not None:
            return self.figures.balanced_at
        return self.event.balanced_at if self.event else None

    @property
    def next_steps(self) -> dict[str, list[str]]:
        """For each reason, commands for an operator to paste."""
        return {reason: next_steps(self.agent, reason, self.figures) for reason in self.reasons}

    @property
    def is_live(self) -> bool:
        """False if the answer is "could not check" rather than the gate's own."""
        return NO_LIVE_GATE not in self.reasons

    def to_json(self) -> dict[str, object]:
        """The last event's fields, under the state, reasons, size and figures that hold now."""
        event = self.event.model_dump(mode="json", exclude={"v", "type"}) if self.event else {}
        if self.figures is not None:
            fresh = {"at", "scorecard", "claim_as_of", "balanced_at"}
            moved = self.figures.model_dump(mode="json", include=fresh)
            event |= {"figures_at": moved.pop("at"), **moved}
        now = {"state": self.state, "reasons": list(self.reasons), "details": self.details}
        event |= {"next_steps": self.next_steps} if self.reasons else {}
        sized = {"size": self.size, "capital": self.capital}
        event |= {name: format_decimal(value) for name, value in sized.items() if value is not None}
        return {"v": 1, "agent": self.agent, **event, **now, "live": self.is_live}


class _Typed(msgspec.Struct):
    type: str


class GateView:
    """docs/reading-gates.md states these rules, and schemas/vectors/reader.json tests them."""

    def __init__(self, partitions: int) -> None:
        self.partitions = partitions
        self.events: dict[str, GateEvent] = {}
        self.heartbeats: dict[int, Heartbeat] = {}
        self.feeds: dict[int, dict[str, int]] = {}
        """By partition, each live source's watermark."""
        self.blocks: dict[int, Blocks] = {}
        self._figures: dict[str, AgentFigures] = {}
        self._possibly_stale: set[str] = set()

    def apply(self, partition: int, value: bytes | None) -> GateEvent | Heartbeat | None:
        """Takes the partition's next record. One of an unknown type is passed over."""
        try:
            kind = msgspec.json.decode(value or b"", type=_Typed).type
            if kind == "heartbeat":
                return self._take_heartbeat(partition, Heartbeat.model_validate_json(value or b""))
            if kind in ("gate", "state"):
                event = GateEvent.model_validate_json(value or b"")
                if partition_for(event.agent, self.partitions) == partition:
                    self.events[event.agent] = event
                    self._possibly_stale.discard(event.agent)
                    return event
        except (msgspec.DecodeError, ValidationError, UnicodeError, RecursionError):
            # It may have blocked any of them.
            self._possibly_stale.update(self.agents_of(partition))
        return None

    def _take_heartbeat(self, partition: int, heartbeat: Heartbeat) -> Heartbeat:
        last = self.heartbeats.get(partition)
        if last is not None and last.from_offset != heartbeat.from_offset:  # all is said afresh
            self.feeds.pop(partition, None)
            self.blocks.pop(partition, None)
        self.heartbeats[partition] = heartbeat
        self._figures |= heartbeat.figures or {}
        if heartbeat.feeds:
            feeds = {**self.feeds.get(partition, {}), **heartbeat.feeds}
            self.feeds[partition] = {name: at for name, at in feeds.items() if at is not None}
        if heartbeat.blocks:
            self.blocks[partition] = heartbeat.blocks
        return heartbeat

    def agents_of(self, partition: int) -> list[str]:
        return [name for name in self.events if partition_for(name, self.partitions) == partition]

    def forget(self, partition: int) -> None:
        for by_partition in (self.heartbeats, self.feeds, self.blocks):
            by_partition.pop(partition, None)
        for agent in self.agents_of(partition):
            self._figures.pop(agent, None)
            del self.events[agent]
            self._possibly_stale.discard(agent)

    def answer(self, agent: str, now: int, why_behind: str | None = None) -> Answer:
        """`why_behind` is given when the reader knows that it is behind, and says why."""
        event, figures = self.events.get(agent), self._figures.get(agent)
        if event is None or (figures is not None and figures.seq != event.seq):
            figures = None
        details = {}
        if not_live := why_behind or self._why_not_live(agent, now):
            details[NO_LIVE_GATE] = not_live
        if event is None:
            details[Reason.NO_CLAIM.value] = "the gate has not heard of this agent"
        elif event.state != "OPEN":
            causes = (figures and figures.details) or event.details
            details |= {reason: causes.get(reason, "") for reason in event.reasons}
        elif event.valid_until is None or now >= event.valid_until:
            details[Reason.STALE_CLAIM.value] = "the lease has expired"
        for partition, heartbeat in self.heartbeats.items():
            if agent in heartbeat.holds:
                held = f"a fault in fills partition {partition} names this agent"
                details.setdefault(Reason.BAD_EVIDENCE.value, held)
        is_open = event is not None and event.state == "OPEN" and not details
        if event is not None and event.shadow:
            is_open = not details.keys() & {NO_LIVE_GATE, *ALWAYS_ENFORCED, *(event.enforced or ())}
        return Answer(
            agent, "OPEN" if is_open else "BLOCKED", tuple(details), details, event, figures
        )

    def _why_not_live(self, agent: str, now: int) -> str | None:
        partition = partition_for(agent, self.partitions)
        heartbeat = self.heartbeats.get(partition)
        if heartbeat is None:
            return f"partition {partition} has no heartbeat"
        if now - heartbeat.at >= HEARTBEAT_TTL:
            return f"the last heartbeat of partition {partition} is of {format_time(heartbeat.at)}"
        if heartbeat.at - now > MAX_CLOCK_LEAD:
            return "this machine's clock is behind the gate's"
        if agent in self._possibly_stale:
            return f"a record of partition {partition} since this agent's last could not be read"
        return None
