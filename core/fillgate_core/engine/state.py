"""All that an engine remembers, besides its pages. Plain data, so that it can be snapshotted."""

from datetime import date
from decimal import Decimal
from typing import Literal

from msgspec import Struct, field

from fillgate_core.capital.curve import CurveState, Point
from fillgate_core.capital.limits import LimitsState
from fillgate_core.claims.comparison import Claimed
from fillgate_core.evidence.days import EvidenceDay, Segment
from fillgate_core.evidence.entries import END_OF_TIME
from fillgate_core.evidence.store import Search
from fillgate_core.ledger.history import HistoryState
from fillgate_core.ledger.ledger import Ledger
from fillgate_core.market.bars import BarDay
from fillgate_core.market.marks import MarkPage, MarksState
from fillgate_core.skill.track import CallDay, ScoredSession, SkillTrackState
from fillgate_schemas.audit import FIRST_PREV, Verdict
from fillgate_schemas.gates import Completeness, Reason, SkillState
from fillgate_schemas.records import Record
from fillgate_schemas.rule_sets import NEWEST
from fillgate_schemas.topics import INPUTS, Topic

EVERYONE = ""
"""Stands for all agents where a name is expected. No agent can have it."""

FaultKind = Literal["mismatch", "expiry", "ambiguous_bust", "imbalance"]
RecordLocation = tuple[Topic, int]
"""A record's topic and offset. Its partition is the engine's own, or the topic's only one."""


class FiledClaim(Struct):
    offset: int
    received: int
    claim_id: str | None
    as_of: int
    since: int | None
    claimed: Claimed
    flaw: str | None
    """Why it is a bad claim under any policy, or None."""


class JudgedClaim(Struct):
    claim: FiledClaim
    completeness: Completeness | None
    """None for a bad claim, which does not wait for evidence."""
    verdicts: list[Verdict] = []
    reasons: list[Reason] = []
    """Empty if it reconciles."""
    has_reconciled: bool = False
    recomputed: dict[str, Decimal | None] = {}
    """The figures in its last verdict or restatement, by their names in the claim."""

    @property
    def dated(self) -> int:
        """The claim's `as_of`. A bad claim's can't be trusted, so it is dated at its receipt."""
        return self.claim.received if self.completeness is None else self.claim.as_of


class ClaimDay(Struct, array_like=True, tag="claims"):
    """Digests of the claims with an id that one agent sent on one UTC date."""

    digests: dict[bytes, None] = {}  # a set that always encodes in the same order

    def weight(self) -> int:
        return 1 + len(self.digests) // 4


class Acceptance(Struct):
    id: str
    differences: dict[str, Decimal]
    judged: JudgedClaim
    """The claim that showed them. The acceptance ends if its recomputed figures move."""


class Latch(Struct):
    id: str
    reasons: list[Reason]


class RateLimit(Struct):
    """How much of its limit an agent has used in the minute that began at `start`."""

    start: int = 0
    used: int = 0


class SkillTracking(Struct):
    track: SkillTrackState = field(default_factory=SkillTrackState)
    missing_bar: tuple[date, int] | None = None
    """The latest session that lacked a bar, and the time at which that was first seen."""
    reported: str = ""
    """The status in the last `skill` audit record."""


class Allocation(Struct, frozen=True):
    """What a gate event says about capital. Under rules 1 it says nothing."""

    size: Decimal | None = None
    max_capital: Decimal | None = None
    balanced_at: int | None = None
    holds: tuple[str, ...] = ()
    """The ids of the loss limits' holds, which operators learn from the event."""

    @property
    def capital(self) -> Decimal | None:
        return (
            None if self.size is None or self.max_capital is None else self.size * self.max_capital
        )


class AgentState(Struct):
    policy: int = 0
    """The number of the policy that it follows. That is the newest, except during a refold."""
    history: HistoryState = field(default_factory=HistoryState)
    curve: CurveState = field(default_factory=CurveState)
    limits: LimitsState = field(default_factory=LimitsState)
    sources: dict[str, None] = {}
    priced: dict[str, int] = {}
    """By symbol, the latest time whose price has been needed for it."""
    reported: set[tuple[FaultKind, int]] = set()
    """The faults in its books that have been audited, with their offsets."""

    heard_at: int = 0
    """When it was created, or its last claim or decision was read."""
    rate_limit: RateLimit = field(default_factory=RateLimit)
    nonces: dict[str, int] = {}
    """The highest nonce used with each key."""
    waiting: list[FiledClaim] = []
    standing: JudgedClaim | None = None
    newest_as_of: int = 0
    failed: list[JudgedClaim] = []
    """The latest failed claims, other than the standing one. Each blocks, and may be restated."""
    older_failures: dict[Reason, int] = {}
    """The reasons of failed claims too old to restate, each with the last offset that had it."""
    latch: Latch | None = None
    acceptance: Acceptance | None = None
    skill: SkillTracking | None = None
    backlog: int = 0
    """How many entries must be folded before its books and claims are right again."""
    scoring_backlog: int = 0
    """The part of that which is for scoring its decisions again. It is paid last."""
    backfilled_from: int = END_OF_TIME
    """The earliest of the old records that are behind the backlog."""
    credit: int | None = None
    """The budget saved up for its first waiting claim, if that is waiting only for budget."""

    events: int = 0
    reasons: list[Reason] = []
    valid_until: int | None = None
    skill_state: SkillState | None = None
    shadow: bool = False
    enforced: list[Reason] = []
    allocation: Allocation = field(default_factory=Allocation)
    last_event: bytes = b""

    def drop_claims(self) -> None:
        """Forgets every claim, so that none can open the gate. Those that failed go on blocking."""
        standing = [self.standing] if self.standing and not self.standing.has_reconciled else []
        for judged in standing + self.failed:
            self.older_failures |= dict.fromkeys(judged.reasons, judged.claim.offset)
        self.waiting, self.failed, self.standing, self.newest_as_of = [], [], None, 0
        self.credit = None


class LapsedAgent(Struct, array_like=True, tag="lapsed"):
    """A name that gave up its place. It comes back as it was, so lapsing clears no failure."""

    state: AgentState
    public_key: str | None

    def weight(self) -> int:
        return 8


class ParkedRecords(Struct, array_like=True, tag="parked"):
    records: list[Record] = []

    def weight(self) -> int:
        return 1 + len(self.records)


StoredPage = (
    EvidenceDay
    | Segment
    | MarkPage
    | ClaimDay
    | BarDay
    | CallDay
    | ScoredSession
    | Ledger
    | Point
    | LapsedAgent
    | ParkedRecords
)
"""Every kind of page that an engine keeps, for a runner that must decode them."""


class StoredPolicy(Struct, frozen=True):
    text: bytes = b"{}"
    rules: tuple[int, int] = NEWEST.name
    """The rule set that it is read under."""
    zones: dict[str, bytes] | None = None


class Source(Struct):
    watermark: int
    retired: bool
    final: int
    """The time of its latest `final` watermark, or -1."""


class PendingBust(Struct):
    agent: str
    source: str | None
    search: Search


class ChainState(Struct):
    seq: int = 0
    prev: str = FIRST_PREV
    steps: int = 0
    at: int = 0
    offsets: dict[Topic, int] = field(default_factory=lambda: dict.fromkeys(INPUTS, 0))
    digests: dict[Topic, str] = field(default_factory=lambda: dict.fromkeys(INPUTS, FIRST_PREV))


class EngineState(Struct):
    chain: ChainState = field(default_factory=ChainState)
    rules: tuple[int, int] = NEWEST.name
    policies: dict[int, StoredPolicy] = field(default_factory=lambda: {0: StoredPolicy()})
    """By number: the newest, and any that an agent still follows."""
    agents: dict[str, AgentState] = {}
    marks: MarksState = field(default_factory=MarksState)
    sources: dict[str, Source] = {}
    latest_evidence: dict[str, int] = {}
    """The latest `ts` that each source has sent."""
    bar_days: list[date] = []
    pending_busts: list[PendingBust] = []
    parked: int = 0
    """How many records are waiting for an upgrade."""
    repeats: int = 0

    faults: dict[str, dict[RecordLocation, str]] = {}
    """The unwaived faults that block each agent, or `EVERYONE`, with their causes."""
    faulted: dict[RecordLocation, str] = {}
    """The agent that each of those faults blocks, or `EVERYONE`."""
    waivers: dict[RecordLocation, int] = {}
    """When each waiver was received."""
    halts: dict[str, dict[str, str]] = {}
    """The ids and explanations of the halts in force on each agent, or `EVERYONE`."""
    halts_seen: set[tuple[str, str]] = set()
    policy_ids: set[str] = set()
    findings: list[str] = []
    """What makes the log unsafe."""
    unsafe_allowed: bool = False
