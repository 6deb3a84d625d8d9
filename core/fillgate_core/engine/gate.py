"""The gate: open when no reason holds, else blocked with every reason that does."""

from collections.abc import Callable, Iterator
from itertools import islice

from msgspec.structs import replace

from fillgate_core.engine.agent import NEVER, Agent
from fillgate_core.engine.balances import balanced_at, checked_wallets, unbalanced
from fillgate_core.engine.book_faults import blocking_faults
from fillgate_core.engine.causes import MAX_CAUSES_SHOWN, Cause, details_of
from fillgate_core.engine.feeds import needed_watermarks
from fillgate_core.engine.figures import current_scorecard
from fillgate_core.engine.limits import LimitCheck
from fillgate_core.engine.partition import Partition
from fillgate_core.engine.skill import update_skill
from fillgate_core.engine.state import EVERYONE, Allocation, JudgedClaim
from fillgate_core.engine.trading import note_dependence
from fillgate_core.ledger.scorecard import figures
from fillgate_core.rules.arithmetic import ZERO
from fillgate_schemas.audit import GateRecord
from fillgate_schemas.gates import ALWAYS_ENFORCED, Reason, Skill, SkillState
from fillgate_schemas.times import HOUR, format_time
from fillgate_schemas.topics import Topic

_REASON_ORDER = list(Reason)
_NO_ALLOCATION = Allocation()

Finding = tuple[Reason, Cause]


def update_gate(partition: Partition, agent: Agent, allow_shadow: bool = True) -> None:
    """Drafts a gate event if anything in it has changed, other than its figures and wording."""
    state, standing = agent.state, agent.state.standing
    agent.next_deadline = NEVER
    causes = agent.causes = {}
    for check in _CHECKS:
        for reason, cause in check(partition, agent):
            causes.setdefault(reason, []).append(cause)
    # An agent that is catching up is blocked whatever its books would say.
    skill, skill_state, allocation = None, state.skill_state, state.allocation
    if not state.backlog:
        skill, allocation = _check_books(partition, agent)
        skill_state = skill.state if skill else None
    note_dependence(agent)
    reasons = sorted(causes, key=_REASON_ORDER.index)
    valid_until = standing.dated + agent.claim_ttl if standing and not reasons else None
    shadow = allow_shadow and partition.policy.for_agent(agent.name).shadow
    enforced = _enforced(partition, reasons) if shadow else []
    if reasons and partition.rules.books.keeps_cash:
        allocation = replace(allocation, size=ZERO)
    now = (reasons, valid_until, skill_state, shadow, enforced)
    before = (state.reasons, state.valid_until, state.skill_state, state.shadow, state.enforced)
    if state.events and now == before and _is_no_news(allocation, state.allocation):
        return
    state.reasons, state.valid_until, state.skill_state, state.shadow, state.enforced = now
    state.allocation = allocation
    partition.audit(
        GateRecord,
        agent=agent.name,
        gate_seq=state.events,
        state="BLOCKED" if reasons else "OPEN",
        reasons=tuple(reason.value for reason in reasons),
        valid_until=valid_until,
        claim_id=standing.claim.claim_id if standing else None,
        completeness=standing.completeness if standing else None,
        scorecard=figures(current_scorecard(agent, partition.context.at)),
        skill=skill,
        details=details_of(causes),
        shadow=shadow if "shadow" in partition.rules.policy_keys else None,
        enforced=tuple(reason.value for reason in enforced) if shadow else None,
        size=allocation.size,
        capital=allocation.capital,
        max_capital=allocation.max_capital,
        balanced_at=allocation.balanced_at,
    )
    state.events += 1


def _is_no_news(now: Allocation, before: Allocation) -> bool:
    """A feed states even an idle account every minute, which is too often for events."""
    at, was = now.balanced_at, before.balanced_at
    if at is not None and was is not None and was < at and was // HOUR == at // HOUR:
        return replace(now, balanced_at=was) == before
    return now == before


def _check_books(partition: Partition, agent: Agent) -> tuple[Skill | None, Allocation]:
    """Adds to the agent's causes. The allocation is what it gets if nothing blocks it."""
    causes, policy = agent.causes, agent.policy
    wallets, limits = checked_wallets(partition, agent), LimitCheck(partition, agent)
    for offset, text in unbalanced(partition, agent, wallets):
        found = Cause(text) if offset is None else _fault(partition, Topic.FILLS, offset, text)
        causes.setdefault(Reason.UNBALANCED, []).append(found)
    if limits.causes:
        causes[Reason.LIMIT] = limits.causes
    skill = update_skill(partition, agent)
    if policy.require_skill and not (skill and skill.state is SkillState.ESTABLISHED):
        text = f"{skill.state}: {skill.cause}" if skill else "no decisions"
        causes[Reason.NO_EDGE] = [Cause(text)]
    if not partition.rules.books.keeps_cash:
        return skill, _NO_ALLOCATION
    agent.balanced_at = balanced_at(agent, wallets)
    return skill, Allocation(limits.size, policy.max_capital, agent.balanced_at, limits.holds)


def _enforced(partition: Partition, reasons: list[Reason]) -> list[Reason]:
    """The reasons that block even in shadow. A fault in `control` might have been a halt."""
    faults = partition.state.faults.get(EVERYONE, {})
    has_control_fault = any(topic is Topic.CONTROL for topic, _ in faults)
    return [
        reason
        for reason in reasons
        if reason in ALWAYS_ENFORCED or (reason is Reason.BAD_EVIDENCE and has_control_fault)
    ]


def _claims(partition: Partition, agent: Agent) -> Iterator[Finding]:
    state, standing = agent.state, agent.state.standing
    if state.latch is not None:
        for reason in state.latch.reasons:
            yield reason, Cause(f"latched until {state.latch.id} is released", state.latch.id)
    if standing is None:
        yield Reason.NO_CLAIM, Cause("no claim has been judged under the current key")
    elif standing.reasons and standing.has_reconciled:
        yield Reason.RESTATED, Cause(f"{_claim_label(standing)} no longer reconciles")
    else:
        for reason in standing.reasons:
            yield reason, Cause(_claim_label(standing))
    for judged in reversed(state.failed):
        for reason in judged.reasons:
            yield reason, Cause(_claim_label(judged))
    for reason, offset in state.older_failures.items():
        yield reason, Cause(f"the claim at offset {offset}")
    if standing is not None and partition.is_past(agent, standing.dated + agent.claim_ttl):
        yield (
            Reason.STALE_CLAIM,
            Cause(f"{_claim_label(standing)} is as of {format_time(standing.dated)}"),
        )


def _evidence(partition: Partition, agent: Agent) -> Iterator[Finding]:
    faults, is_folded = partition.state.faults, not agent.state.backlog
    if is_folded and (trades := agent.history.head().totals.trades) < agent.policy.min_trades:
        yield Reason.NO_EVIDENCE, Cause(f"{trades} of {agent.policy.min_trades} trades")
    for blocked in (agent.name, EVERYONE) if faults else ():
        for (topic, offset), cause in islice(faults.get(blocked, {}).items(), MAX_CAUSES_SHOWN + 1):
            yield Reason.BAD_EVIDENCE, _fault(partition, topic, offset, cause)
    for offset, cause in blocking_faults(partition, agent) if is_folded else ():
        yield Reason.BAD_EVIDENCE, _fault(partition, Topic.FILLS, offset, cause)


def _feeds(partition: Partition, agent: Agent) -> Iterator[Finding]:
    needed = needed_watermarks(partition, agent)
    if not needed and agent.policy.require_watermarks:
        yield Reason.STALE_FEED, Cause("no live source sends this agent's evidence")
    for source, watermark in needed.items():
        if watermark < 0:
            yield Reason.STALE_FEED, Cause(f"{source} has sent no watermark")
        elif partition.context.at >= (stale_at := watermark + agent.max_feed_silence + 1):
            yield Reason.STALE_FEED, Cause(f"{source} is silent since {format_time(watermark)}")
        else:
            partition.wake(agent, stale_at)


def _work(partition: Partition, agent: Agent) -> Iterator[Finding]:
    if agent.state.backlog:
        yield Reason.CATCHING_UP, Cause("its books or claims are being worked out again")
    elif partition.rules.budgets_work and agent.state.policy != partition.policy_number:
        yield Reason.CATCHING_UP, Cause("its books are being folded under a new policy")


def _operators(partition: Partition, agent: Agent) -> Iterator[Finding]:
    state = partition.state
    for target in (agent.name, EVERYONE) if state.halts else ():
        for halt_id, explanation in state.halts.get(target, {}).items():
            yield Reason.HALTED, Cause(f"halt {halt_id} {explanation}", halt_id)
    for finding in () if state.unsafe_allowed else state.findings:
        yield Reason.UNSAFE_LOG, Cause(finding)


_CHECKS: tuple[Callable[[Partition, Agent], Iterator[Finding]], ...] = (
    _claims,
    _evidence,
    _feeds,
    _work,
    _operators,
)


def _claim_label(judged: JudgedClaim) -> str:
    claim = judged.claim
    return f"claim {claim.claim_id}" if claim.claim_id else f"the claim at offset {claim.offset}"


def _fault(partition: Partition, topic: Topic, offset: int, cause: str) -> Cause:
    where = f"{topic} partition {partition.number if topic.partitioned else 0} offset {offset}"
    return Cause(f"{where}: {cause}", fault=(topic, offset))
