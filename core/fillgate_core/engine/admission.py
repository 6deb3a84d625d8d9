"""Reads the claims topic, and decides which claims may wait for a verdict."""

from collections.abc import Sequence
from hashlib import sha256

from fillgate_core.claims.comparison import Claimed
from fillgate_core.claims.signatures import open_jws
from fillgate_core.engine.agent import Agent
from fillgate_core.engine.partition import Partition, agent_named_by, receipt
from fillgate_core.engine.skill import admit_decision
from fillgate_core.engine.state import ClaimDay, FiledClaim, RateLimit
from fillgate_core.engine.unknown_agents import UnknownAgents
from fillgate_core.pages import page_or_new
from fillgate_schemas import wire
from fillgate_schemas.audit import UnjudgedCause, UnjudgedRecord
from fillgate_schemas.claims import Claim, Decision, parse_claim
from fillgate_schemas.records import Record
from fillgate_schemas.times import DAY, MINUTE, format_time
from fillgate_schemas.topics import Topic
from fillgate_schemas.values import format_decimal, to_count, to_name
from fillgate_schemas.wire import Document, Problem

ENTRIES_PER_CLAIM = 1000
"""Against the rate limit, a claim with `since` costs one more for each this many entries."""
_ENTRIES_PER_CALL = 10  # scoring a decision costs about as much as folding this many entries
MAX_WAITING = 2000
MAX_WAITING_FOR_UNKNOWN_AGENT = 16
_MAX_LISTED = 500  # keeps an `unjudged` record far below any broker's size limit

Unjudged = list[tuple[int, str | None]]
"""The offset and id of each claim."""


class ClaimAdmission:
    """Reads one step's claims."""

    def __init__(self, partition: Partition) -> None:
        self._partition = partition
        self._refused: dict[tuple[str | None, UnjudgedCause], Unjudged] = {}
        self._places = UnknownAgents(partition)

    def read(self, records: Sequence[Record]) -> None:
        partition = self._partition
        for record in records:
            document = wire.decode(record.value)
            name = agent_named_by(document)
            if name is None or isinstance(document, Problem):
                self._unreadable(record, document)
            elif partition.owns(name):
                partition.must_record = True
                self._admit(record, name, document)
        for (agent, cause), claims in self._refused.items():
            audit_unjudged(partition, agent, cause, claims)

    def _unreadable(self, record: Record, document: Document | Problem) -> None:
        # every engine reads this topic, and one audit record is enough
        if self._partition.number == 0:
            problem = document if isinstance(document, Problem) else parse_claim(document)
            self._partition.audit_fault(
                Topic.CLAIMS, record.offset, None, "unreadable", str(problem)
            )

    def _admit(self, record: Record, name: str, envelope: Document) -> None:
        partition = self._partition
        if (
            name not in partition.agents
            and partition.is_unknown_agent(name)
            and not self._places.make_room()
        ):
            self._refuse(record, None, "too_many_agents", envelope)
            return
        # This comes before the rate limit, so that forgeries can't use that up.
        document = _authenticate(partition, name, envelope)
        if isinstance(document, Problem):
            partition.audit_fault(Topic.CLAIMS, record.offset, name, "bad_signature", str(document))
            return
        agent = partition.touch(name)
        agent.state.heard_at = partition.context.at
        if not _is_within_limit(
            agent.state.rate_limit, agent.policy.max_claims_per_minute, receipt(record)
        ):
            self._refuse(record, name, "rate_limit", document)
            return
        message = parse_claim(document)
        if isinstance(message, Decision):
            is_repeat = _is_repeated_decision(partition, agent, record, message)
            if (
                cause := "repeat"
                if is_repeat
                else admit_decision(partition, agent, record, message)
            ):
                self._refuse(record, name, cause, {"claim_id": message.id})
        elif isinstance(message, Problem) and not _is_meant_as_claim(document):
            partition.audit_fault(Topic.CLAIMS, record.offset, name, "unreadable", str(message))
        else:
            self._queue(record, agent, document, message)

    def _queue(
        self, record: Record, agent: Agent, document: Document, message: Claim | Problem
    ) -> None:
        partition = self._partition
        limit = (
            MAX_WAITING_FOR_UNKNOWN_AGENT if partition.is_unknown_agent(agent.name) else MAX_WAITING
        )
        if len(agent.state.waiting) >= limit:
            self._refuse(record, agent.name, "too_many_waiting", document)
            return
        claim = _to_filed_claim(record, agent, document, message)
        if claim.claim_id is not None and _is_repeat(partition, agent, claim, message):
            self._refuse(record, agent.name, "repeat", document)
            return
        if claim.since is not None and claim.flaw is None:
            entries = agent.evidence.saved_count(claim.since, claim.as_of)
            if agent.state.skill is not None:
                calls = agent.state.skill.track.calls_by_day.items()
                entries += _ENTRIES_PER_CALL * sum(
                    n for day, n in calls if day >= claim.since // DAY
                )
            agent.state.rate_limit.used += entries // ENTRIES_PER_CLAIM
        agent.state.waiting.append(claim)
        partition.waiting[agent.name] = agent

    def _refuse(
        self, record: Record, agent: str | None, cause: UnjudgedCause, document: Document
    ) -> None:
        self._refused.setdefault((agent, cause), []).append((record.offset, _claim_id(document)))


def audit_unjudged(
    partition: Partition, agent: str | None, cause: UnjudgedCause, claims: Unjudged
) -> None:
    for start in range(0, len(claims), _MAX_LISTED):
        offsets, ids = zip(*claims[start : start + _MAX_LISTED], strict=True)
        partition.audit(UnjudgedRecord, agent=agent, cause=cause, offsets=offsets, claim_ids=ids)


def drop_claims_under_old_key(partition: Partition, agent: Agent) -> None:
    waiting = [(claim.offset, claim.claim_id) for claim in agent.state.waiting]
    audit_unjudged(partition, agent.name, "key_changed", waiting)
    agent.state.drop_claims()
    partition.waiting.pop(agent.name, None)
    partition.note_work(agent)


def _authenticate(partition: Partition, name: str, envelope: Document) -> Document | Problem:
    key = partition.policy.for_agent(name).public_key
    if envelope.get("jws") is None:
        return envelope if key is None else Problem("is required of an agent with a key", "jws")
    # The policy has no key for this agent, so a signed claim is treated as an unsigned one.
    document = open_jws(envelope["jws"], key)
    if isinstance(document, Problem):
        return document
    if agent_named_by(document) != name:
        return Problem("differs inside the signature", "agent")
    if key is None:
        return document
    deployment, audience = partition.policy.deployment, document.get("aud")
    if audience != deployment:
        return Problem(f"must be {wire.quote(deployment)}", "aud")
    try:
        nonce = to_count(document.get("nonce"))
    except ValueError as error:
        return Problem(str(error), "nonce")
    nonces = partition.touch(name).state.nonces
    if nonce <= nonces.get(key, -1):
        return Problem(f"{nonce} is not above {nonces[key]}, which was already used", "nonce")
    nonces[key] = nonce
    return document


def _is_within_limit(limit: RateLimit, per_minute: int, now: int) -> bool:
    """Counts one more claim, unless the limit is reached."""
    if (minutes := (now - limit.start) // MINUTE) > 0:
        limit.start, limit.used = now, max(0, limit.used - minutes * per_minute)
    if limit.used >= per_minute:
        return False
    limit.used += 1
    return True


def _is_meant_as_claim(document: Document) -> bool:
    return document.get("type") is None or str(document["type"]).lower() == "claim"


def _claim_id(document: Document) -> str | None:
    try:
        return to_name(document.get("claim_id"))
    except ValueError:
        return None


def _to_filed_claim(
    record: Record, agent: Agent, document: Document, message: Claim | Problem
) -> FiledClaim:
    received = receipt(record)
    claim = FiledClaim(
        record.offset, received, _claim_id(document), received, None, Claimed(), None
    )
    if isinstance(message, Problem):
        claim.flaw = str(message)
        return claim
    as_of = message.as_of.ns if message.as_of else received
    claim.claimed = Claimed.read(message.scorecard)
    claim.since = message.since.ns if message.since else None
    if as_of > received + agent.max_skew:
        claim.flaw = f"as_of {format_time(as_of)} is in the future"
    elif claim.since is not None and claim.since > as_of:
        claim.flaw = f"since {format_time(claim.since)} is after as_of"
    else:
        claim.as_of = as_of
    return claim


def _is_repeat(
    partition: Partition, agent: Agent, claim: FiledClaim, message: Claim | Problem
) -> bool:
    figures = {
        name: None if value is None else format_decimal(value)
        for name, value in sorted(claim.claimed.figures.items())
    }
    stated_as_of = message.as_of.ns if isinstance(message, Claim) and message.as_of else None
    content = [claim.claim_id, stated_as_of, claim.since, claim.flaw, claim.claimed.unreadable]
    encoded = wire.encode_document({"claim": content, "figures": figures})
    return _was_sent_before(partition, agent, claim.received, encoded)


def _is_repeated_decision(
    partition: Partition, agent: Agent, record: Record, decision: Decision
) -> bool:
    if decision.id is None or not partition.rules.decisions_can_repeat:
        return False
    encoded = wire.encode(decision.model_copy(update={"aud": None, "nonce": None}))
    return _was_sent_before(partition, agent, receipt(record), encoded)


def _was_sent_before(partition: Partition, agent: Agent, received: int, content: bytes) -> bool:
    """Whether the same content came today or yesterday. If not, it remembers it."""
    digest = sha256(content).digest()[:16]
    today, yesterday = (("claims", agent.name, received // DAY - back) for back in (0, 1))
    page = page_or_new(partition.pages, today, ClaimDay)
    if (
        digest in page.digests
        or digest in page_or_new(partition.pages, yesterday, ClaimDay).digests
    ):
        return True
    page.digests[digest] = None
    partition.pages[today] = page
    return False
