"""The `gates` topic: what an allocator obeys."""

from enum import StrEnum
from typing import Annotated, Literal

from pydantic import Field, SerializerFunctionWrapHandler, StrictInt, TypeAdapter, model_serializer

from fillgate_schemas.times import SECOND
from fillgate_schemas.values import Date, Figure, Instant, Model, later_field

HEARTBEAT_TTL = 15 * SECOND
"""An open gate is honoured only while its partition's last heartbeat is younger than this."""

HEARTBEAT_PREFIX, STATE_PREFIX = b'{"v":1,"type":"heartbeat",', b'{"v":1,"type":"state",'
"""How those records begin, so that they can be told from events without being decoded."""

Completeness = Literal["watermark", "settle"]
Figures = dict[str, StrictInt | Figure | None]
"""Counts as integers, money and ratios as strings, null where undefined or unknown."""


class Reason(StrEnum):
    """Why a gate is blocked, in the order in which events list them."""

    NO_CLAIM = "NO_CLAIM"
    DIVERGENT = "DIVERGENT"
    UNSUPPORTED = "UNSUPPORTED"
    BAD_CLAIM = "BAD_CLAIM"
    RESTATED = "RESTATED"
    STALE_CLAIM = "STALE_CLAIM"
    NO_EVIDENCE = "NO_EVIDENCE"
    BAD_EVIDENCE = "BAD_EVIDENCE"
    UNBALANCED = "UNBALANCED"
    STALE_FEED = "STALE_FEED"
    LIMIT = "LIMIT"
    NO_EDGE = "NO_EDGE"
    CATCHING_UP = "CATCHING_UP"
    HALTED = "HALTED"
    UNSAFE_LOG = "UNSAFE_LOG"


ALWAYS_ENFORCED = (Reason.HALTED, Reason.UNSAFE_LOG)
"""These block an agent that is in shadow. So does a fault in `control`."""


class AuditRef(Model):
    """Names one audit record."""

    partition: int
    seq: int
    hash: str
    """The hex SHA-256 of that record's bytes."""


class SkillState(StrEnum):
    ESTABLISHED = "ESTABLISHED"
    ACCRUING = "ACCRUING"
    UNTESTABLE = "UNTESTABLE"


class Skill(Model):
    """Where the test of an agent's decisions stands."""

    state: SkillState
    e_value: Figure
    """To six places, and at most 1e30."""
    threshold: Figure
    sessions: int
    """How many sessions have been scored."""
    through: Date | None
    """The last session scored."""
    cause: str | None
    """Why skill is not established, for people to read."""


class GateStatus(Model):
    """An agent's gate, as both its event and that event's audit record give it."""

    state: Literal["OPEN", "BLOCKED"]
    reasons: tuple[str, ...]
    """Readers must tolerate reasons that they don't know."""
    valid_until: Instant | None = None
    claim_id: str | None = None
    completeness: Completeness | None = None
    """How the evidence behind the standing claim was known to be complete."""
    scorecard: Figures = Field(default_factory=dict)
    """Recomputed from all the evidence read by `at`."""
    skill: Skill | None = None
    """Null for an agent that has sent no decision."""
    details: dict[str, str] = Field(default_factory=dict)
    """The cause of each reason when the event was written, for people to read."""
    shadow: bool | None = later_field()
    """True if readers should let the agent through all the same, unless a reason is `enforced`."""
    enforced: tuple[str, ...] | None = later_field()
    """In shadow, the reasons that still block."""
    size: Figure | None = later_field()
    """The share of its capital that the agent should have, from 0 to 1. It is 0 when blocked."""
    capital: Figure | None = later_field()
    """`size` times `max_capital`."""
    max_capital: Figure | None = later_field()
    """From the policy. A reader gives this much to an agent that it lets through in shadow."""
    balanced_at: Instant | None = None
    """The time up to which the books agree with the venue's statements.

    Moving on within one hour makes no event, so heartbeats carry the latest.
    """

    @model_serializer(mode="wrap")
    def _as_rules_1_wrote_it(self, handler: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]
        """A return type here would replace the model's JSON schema."""
        written = handler(self)
        if self.size is None:
            written.pop("balanced_at", None)
        return written


class _GateHeader(Model):
    v: int = 1
    type: Literal["gate", "state"] = "gate"
    """`state` repeats the agent's last event, so that a new reader need not go far back."""
    agent: str
    seq: int
    """Counts this agent's events from 0."""
    at: Instant


class GateEvent(GateStatus, _GateHeader):
    """Written when an agent's status changes, other than in its figures and wording."""

    audit: AuditRef


class FaultRef(Model):
    """Names one input record, as `fillgate waive` takes it."""

    topic: str
    partition: int
    offset: int


class AgentFigures(Model):
    """What has moved since an agent's last event. It is for people: no reader decides by it."""

    seq: int
    """That event's. Pass over figures whose event is no longer the last."""
    at: Instant
    details: dict[str, str] | None = later_field()
    """Absent if they are as in the event."""
    scorecard: Figures | None = later_field()
    """Absent if it is as in the event."""
    currency: str | None = later_field()
    """Of the scorecard's money, if that has just one."""
    claim_as_of: Instant | None = later_field()
    """Of the standing claim."""
    balanced_at: Instant | None = later_field()
    """Absent if it is as in the event."""
    feeds: tuple[str, ...] | None = later_field()
    """The sources whose watermarks its claims wait for."""
    releases: dict[str, tuple[str, ...]] | None = later_field()
    """By reason, the first few ids that `fillgate release` would end."""
    faults: dict[str, tuple[FaultRef, ...]] | None = later_field()
    """By reason, the first few records that `fillgate waive` would accept."""


class OpenHalt(Model):
    id: str
    agent: str
    """`*` for all."""
    cause: str


class OpenFault(FaultRef):
    agent: str | None
    """Null if it names nobody, and so blocks the whole partition."""
    cause: str


class Blocks(Model):
    """The halts and the unusable records that hold in a partition. A long list is cut short."""

    halts: tuple[OpenHalt, ...] = ()
    faults: tuple[OpenFault, ...] = ()
    halt_count: int = 0
    fault_count: int = 0


class Heartbeat(Model):
    """Shows that a partition's gate is alive and has caught up. About one a second."""

    v: int = 1
    type: Literal["heartbeat"] = "heartbeat"
    partition: int = 0
    at: Instant
    """Every record that was in fills, prices and control at this time has been processed."""
    holds: tuple[str, ...] = ()
    """Other partitions' agents that have a fault in this one."""
    from_offset: int = 0
    """Reading this partition from here gives every agent's last event."""
    audit: AuditRef | None = None
    """The last audit record. It shows whether records were removed from the audit's end."""
    newest_rules: int | None = later_field()
    """The newest version of the rules that this gate could be upgraded to."""
    notified_seq: int | None = later_field()
    """The webhook has dealt with every event up to this audit seq. A new owner goes on from it."""
    figures: dict[str, AgentFigures] | None = later_field()
    """By agent. This and the next two give what has changed since `from_offset`."""
    feeds: dict[str, Instant | None] | None = later_field()
    """Each source's watermark, or null once it has retired."""
    blocks: Blocks | None = later_field()

    @property
    def audit_seq(self) -> int:
        """Every event up to this audit seq comes before this heartbeat."""
        return self.audit.seq if self.audit else -1


GatesRecord = Annotated[GateEvent | Heartbeat, Field(discriminator="type")]
GATES_RECORD: TypeAdapter[GateEvent | Heartbeat] = TypeAdapter(GatesRecord)


def as_state_record(event: bytes) -> bytes:
    """The `state` record that repeats a gate event. Only its type differs."""
    return event.replace(b'"type":"gate"', b'"type":"state"', 1)
