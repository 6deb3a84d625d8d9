"""The records in the gates topic other than events: heartbeats, and repeated states."""

from fillgate.runner.live.figures import FreshFigures
from fillgate.runner.live.notifier import NoticeProgress
from fillgate_core.engine import Engine
from fillgate_schemas import wire
from fillgate_schemas.audit import Outage
from fillgate_schemas.gates import HEARTBEAT_TTL, Heartbeat, as_state_record
from fillgate_schemas.records import Outgoing
from fillgate_schemas.rule_sets import NEWEST
from fillgate_schemas.times import MILLISECOND, MINUTE
from fillgate_schemas.topics import Topic

HEARTBEAT_INTERVAL = 900 * MILLISECOND
"""Just under two `SAMPLE_INTERVAL`s, so that every second sample gives a heartbeat."""
STATE_INTERVAL = 5 * MINUTE
_STATE_AFTER_RECORDS = 5_000
_NEVER_DRAINED = 0
"""The time in a heartbeat that is sent only to publish holds. No reader takes it as fresh."""


class HeartbeatWriter:
    def __init__(
        self,
        engine: Engine,
        last: Heartbeat | None,
        figures: FreshFigures,
        notices: NoticeProgress | None = None,
    ) -> None:
        self._engine, self._figures = engine, figures
        self._partition = engine.partition.number
        self._last, self._notices = last, notices
        self._from_offset = last.from_offset if last else 0
        self._states_at: int | None = None
        self._records_since_states = 0
        self.has_sent_heartbeat = False

    def is_due(self, now: int, drained_at: int | None) -> bool:
        if drained_at is None or now - drained_at >= HEARTBEAT_TTL:
            return False
        last = self._last
        return (
            last is None
            or not self.has_sent_heartbeat
            or drained_at - last.at >= HEARTBEAT_INTERVAL
        )

    def outage(self, now: int) -> Outage | None:
        """The outage that a heartbeat now would end."""
        last = self._last
        if last is None or last.at == _NEVER_DRAINED or now - last.at < HEARTBEAT_TTL:
            return None
        return Outage(since=last.at, until=now)

    def heartbeat(self, drained_at: int | None, *, always: bool = False) -> list[Outgoing]:
        """A heartbeat for `drained_at`.

        With None, one that is no fresher than the last: `always`, or if the holds have changed.
        """
        holds = self._engine.holds()
        news = list(self._figures.take()) if drained_at is not None or always else []
        if drained_at is not None:
            self.has_sent_heartbeat = True
        elif always or holds != (self._last.holds if self._last else ()):
            drained_at = self._last.at if self._last else _NEVER_DRAINED
        else:
            return []
        # With no notifier, an earlier one's progress is kept for the next.
        notified_seq = self._last.notified_seq if self._last else None
        self._last = Heartbeat(
            partition=self._partition,
            at=drained_at,
            holds=holds,
            from_offset=self._from_offset,
            audit=self._engine.audit_head,
            newest_rules=NEWEST.version,
            notified_seq=self._notices.seq if self._notices else notified_seq,
        )
        beats = [self._last.model_copy(update=part) for part in news] or [self._last]
        return [Outgoing(Topic.GATES, self._partition, None, wire.encode(beat)) for beat in beats]

    def states_are_due(self, now: int) -> bool:
        """They are also due at takeover, to supersede anything that a failed instance left."""
        if self._states_at is None or now - self._states_at >= STATE_INTERVAL:
            return True
        return self._records_since_states > _STATE_AFTER_RECORDS + len(self._engine.state.agents)

    @property
    def oldest_needed(self) -> int | None:
        """Where the last heartbeat told new readers to start. One may be about to."""
        return self._last.from_offset if self._last else None

    def states(self) -> list[Outgoing]:
        """Each agent's last event again, so that a new reader need not start at offset zero."""
        return [
            Outgoing(Topic.GATES, self._partition, agent.encode(), as_state_record(event))
            for agent, event in self._engine.last_events().items()
        ]

    def note_states(self, now: int, from_offset: int) -> None:
        self._states_at, self._from_offset, self._records_since_states = now, from_offset, 0
        self._figures.repeat_all()

    def note_written(self, written: list[Outgoing]) -> None:
        self._records_since_states += sum(record.topic is Topic.GATES for record in written)
