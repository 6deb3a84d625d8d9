"""Judging claims once their evidence is complete, and again when it changes."""

from copy import copy
from decimal import Decimal
from typing import Literal

from fillgate_core.claims.allowance import is_acceptable
from fillgate_core.claims.comparison import Comparison, reconciles
from fillgate_core.claims.tolerance import Tolerance
from fillgate_core.engine.admission import audit_unjudged
from fillgate_core.engine.agent import NEVER, Agent
from fillgate_core.engine.budget import ClaimBudget, drop_unwanted_books, keep_books_of
from fillgate_core.engine.feeds import completeness
from fillgate_core.engine.figures import acceptance_for, books_for
from fillgate_core.engine.gate import update_gate
from fillgate_core.engine.partition import Partition
from fillgate_core.engine.state import Acceptance, FiledClaim, JudgedClaim, Latch
from fillgate_core.ledger.scorecard import Missing, figure
from fillgate_schemas.audit import Allowance, MetricVerdict, Verdict, VerdictRecord
from fillgate_schemas.control import Accept
from fillgate_schemas.gates import Completeness, Reason
from fillgate_schemas.metrics import Kind, kind_of

MAX_RESTATABLE_FAILURES = 8
_REASONS = {Verdict.DIVERGENT: Reason.DIVERGENT, Verdict.UNSUPPORTED: Reason.UNSUPPORTED}


def judge_ready_claims(partition: Partition) -> None:
    """Judges, in log order, each waiting claim whose evidence is now complete.

    A claim that has waited too long expires, so that it does not hold up those behind it.
    """
    ready = [
        (claim, agent, complete_by)
        for _, agent in sorted(partition.waiting.items())
        if not agent.state.backlog
        for claim, complete_by in _take_ready(partition, agent)
    ]
    for claim, agent, complete_by in sorted(ready, key=lambda item: item[0].offset):
        judged = JudgedClaim(claim, complete_by)
        _judge(partition, agent, judged, "verdict")
        _update_standing(agent, judged)
        drop_unwanted_books(agent)
        update_gate(partition, agent)


def restate(partition: Partition, agent: Agent) -> None:
    """Judges again the claims that new evidence, prices or policy could affect."""
    priced, agent.earliest_price = min(agent.earliest_price, partition.earliest_price), NEVER
    changed = min(agent.history.take_earliest_change(), priced)
    if agent.history.is_funded and agent.curve.take_basis_change():
        changed = -1
    state = agent.state
    must_rejudge, agent.must_rejudge = agent.must_rejudge, False
    accepted = state.acceptance and state.acceptance.judged
    if accepted and (must_rejudge or changed <= accepted.claim.as_of):
        must_rejudge |= _end_acceptance_if_restated(partition, agent, accepted)
    if state.standing is None and not state.failed:
        return
    for judged in agent.restatable():
        if judged.completeness is None:
            # Only a new policy can make a bad claim valid. It never waited for its evidence, so
            # that must be checked now.
            if not must_rejudge or _problem(agent, judged.claim):
                continue
            judged.completeness = completeness(partition, agent, judged.claim.as_of)
            if judged.completeness is None:
                continue
        elif not must_rejudge and changed > judged.claim.as_of:
            continue
        if _judge(partition, agent, judged, "restatement") and not judged.reasons:
            if judged is state.standing:
                _clear_failures(agent, judged.claim.offset)
            else:
                state.failed.remove(judged)


def accept_differences(partition: Partition, accept: Accept) -> bool:
    """Returns False unless they are all that is wrong with a claim that still blocks or stands.

    So differences that were seen before a restatement can't be accepted after it.
    """
    agent = partition.agents.get(accept.agent)
    if agent is None or not accept.differences or not all(map(is_acceptable, accept.differences)):
        return False
    judged = next((j for j in agent.restatable() if j.claim.offset == accept.offset), None)
    if judged is None or not judged.reasons or judged.claim.since is not None:
        return False
    if judged.completeness is None or _problem(agent, judged.claim):
        return False
    acceptance = Acceptance(accept.id, accept.differences, copy(judged))
    comparisons = books_for(partition, agent, judged.claim, acceptance).compare(
        judged.claim.claimed
    )
    if not reconciles(comparisons) or accept.differences.keys() - {c.metric for c in comparisons}:
        return False
    partition.touch(agent.name).state.acceptance, agent.must_rejudge = acceptance, True
    return True


def _end_acceptance_if_restated(partition: Partition, agent: Agent, accepted: JudgedClaim) -> bool:
    claim = accepted.claim
    books = books_for(partition, agent, claim, None)
    if not _has_moved(accepted, books.compare(claim.claimed), books.tolerance):
        return False
    agent.state.acceptance = None
    if all(judged.claim.offset != claim.offset for judged in agent.restatable()):
        accepted.has_reconciled = True  # it no longer blocks, so it must not latch either
        _judge(partition, agent, accepted, "restatement")
    partition.must_record = True
    return True


def _has_moved(judged: JudgedClaim, comparisons: list[Comparison], tolerance: Tolerance) -> bool:
    """Whether a recomputed figure is beyond its tolerance of the one that was last audited."""
    for comparison in comparisons:
        if comparison.name in judged.recomputed:
            before, now = judged.recomputed[comparison.name], figure(comparison.recomputed)
            if before is None or now is None:
                if before != now:
                    return True
            elif abs(now - before) > tolerance.of(kind_of(comparison.metric)):
                return True
    return False


def _take_ready(partition: Partition, agent: Agent) -> list[tuple[FiledClaim, Completeness | None]]:
    waiting, expired = agent.state.waiting, []
    ready: list[tuple[FiledClaim, Completeness | None]] = []
    budget = ClaimBudget(partition, agent)
    while waiting:
        claim = waiting[0]
        if _problem(agent, claim):
            if not budget.allows_bad_claim():
                break
            ready.append((claim, None))
        elif complete_by := completeness(partition, agent, claim.as_of):
            if not budget.allows(claim):
                break
            ready.append((claim, complete_by))
        elif _has_expired(partition, agent, claim):
            expired.append((claim.offset, claim.claim_id))
        else:
            break
        del waiting[0]
    audit_unjudged(partition, agent.name, "expired", expired)
    partition.note_work(agent)
    if not waiting:
        del partition.waiting[agent.name]
    return ready


def _has_expired(partition: Partition, agent: Agent, claim: FiledClaim) -> bool:
    # This goes by `drained_at`, as evidence may be unread rather than missing until then.
    drained_at = partition.context.drained_at
    return drained_at is not None and claim.received + agent.claim_ttl <= drained_at


def _problem(agent: Agent, claim: FiledClaim) -> str | None:
    return claim.flaw or claim.claimed.problem(agent.policy)


def _judge(
    partition: Partition, agent: Agent, judged: JudgedClaim, kind: Literal["verdict", "restatement"]
) -> bool:
    """Judges a claim and audits it. A restatement that changes nothing returns False."""
    claim, problem = judged.claim, _problem(agent, judged.claim)
    acceptance = None if problem else acceptance_for(agent, claim)
    books = None
    if not problem:
        keep_books_of(agent, claim)
        books = books_for(partition, agent, claim, acceptance)
    comparisons = books.compare(claim.claimed) if books else []
    verdicts = [comparison.verdict for comparison in comparisons]
    reasons = [reason for verdict, reason in _REASONS.items() if verdict in verdicts]
    reasons = [Reason.BAD_CLAIM] if problem else reasons
    if kind == "restatement" and (verdicts, reasons) == (judged.verdicts, judged.reasons):
        watches_figures = agent.policy.rules.restates_figures
        if not (watches_figures and books and _has_moved(judged, comparisons, books.tolerance)):
            return False
    judged.verdicts, judged.reasons = verdicts, reasons
    judged.recomputed = {
        c.name: None if isinstance(c.recomputed, Missing) else Decimal(c.recomputed)
        for c in comparisons
    }
    judged.has_reconciled |= not reasons
    partition.audit(
        VerdictRecord,
        type=kind,
        agent=agent.name,
        claim_id=claim.claim_id,
        offset=claim.offset,
        as_of=claim.received if problem else claim.as_of,
        since=claim.since,
        completeness=judged.completeness,
        reconciled=not reasons,
        problem=problem,
        metrics=tuple(map(_metric_verdict, comparisons)),
        allowance=acceptance and _allowance(acceptance),
    )
    if agent.policy.latch and not judged.has_reconciled:
        latch = agent.state.latch = agent.state.latch or Latch(f"latch-{claim.offset}", [])
        latch.reasons += [reason for reason in reasons if reason not in latch.reasons]
    return True


def _allowance(acceptance: Acceptance) -> Allowance:
    offset = acceptance.judged.claim.offset
    return Allowance(id=acceptance.id, offset=offset, differences=acceptance.differences)


def _metric_verdict(comparison: Comparison) -> MetricVerdict:
    claimed: int | Decimal | None = comparison.claimed
    is_count = kind_of(comparison.metric) is Kind.COUNT
    if is_count and claimed is not None and claimed == int(claimed):
        claimed = int(claimed)
    return MetricVerdict(
        name=comparison.name,
        claimed=claimed,
        recomputed=figure(comparison.recomputed),
        verdict=comparison.verdict,
    )


def _update_standing(agent: Agent, judged: JudgedClaim) -> None:
    """Makes a newly judged claim the standing one, a failure that blocks, or neither."""
    state, claim, dated = agent.state, judged.claim, judged.dated
    if claim.since is None and dated >= state.newest_as_of:
        displaced, state.standing, state.newest_as_of = state.standing, judged, dated
        if not judged.reasons:
            _clear_failures(agent, claim.offset)
        elif displaced is not None and not displaced.has_reconciled:
            state.failed.append(displaced)
    elif judged.reasons:
        state.failed.append(judged)
    if len(state.failed) > MAX_RESTATABLE_FAILURES:
        oldest = state.failed.pop(0)
        for reason in oldest.reasons:
            latest = max(oldest.claim.offset, state.older_failures.get(reason, 0))
            state.older_failures[reason] = latest


def _clear_failures(agent: Agent, before_offset: int) -> None:
    state = agent.state
    state.failed = [judged for judged in state.failed if judged.claim.offset > before_offset]
    state.older_failures = {r: at for r, at in state.older_failures.items() if at > before_offset}
