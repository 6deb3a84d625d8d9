"""Why an agent's gate stood as it did at some time, and what has come to light since."""

import time
from contextlib import aclosing
from dataclasses import dataclass, replace
from typing import NamedTuple

from fillgate.audit.listing import ListedRecord
from fillgate.audit.reader import offset_after
from fillgate.client.view import NO_LIVE_GATE
from fillgate.errors import InputError
from fillgate.readmodel import ReadModel
from fillgate.reports.against import BotFile, Contrast, contrast
from fillgate.reports.evidence import Evidence, evidence_in, likely_causes
from fillgate.reports.history import commands_on, holds, in_partition_of, silences
from fillgate_core.claims.books import Books
from fillgate_core.claims.causes import Cause
from fillgate_core.claims.comparison import Comparison
from fillgate_core.engine.agent import Agent
from fillgate_core.engine.balances import checked_wallets
from fillgate_core.engine.figures import acceptance_for, books_for
from fillgate_core.engine.partition import Partition
from fillgate_core.engine.state import Acceptance, FiledClaim
from fillgate_schemas import wire
from fillgate_schemas.gates import HEARTBEAT_TTL, GateEvent
from fillgate_schemas.policy import AgentPolicy
from fillgate_schemas.records import partition_for
from fillgate_schemas.times import format_time


class ExplainedClaim(NamedTuple):
    claim: FiledClaim
    problem: str | None
    """What makes it a bad claim. A bad claim has no comparisons."""
    comparisons: list[Comparison]
    causes: list[Cause] | None
    acceptance: Acceptance | None = None


class Hindsight(NamedTuple):
    """What was learned after the time that was asked about."""

    restatements: list[ListedRecord]
    standing_claim_then: list[Comparison]
    standing_claim_now: list[Comparison]
    """The same claim, judged by today's evidence and policy."""


@dataclass(frozen=True)
class Explanation:
    agent: str
    at: int
    event: GateEvent
    waiting_claims: int
    silent_since: int | None
    """The last heartbeat, if it was so old that allocators refused the agent."""
    holds: list[ListedRecord]
    """The agent's unwaived faults in other partitions, for which allocators refused it."""
    policy: AgentPolicy
    policy_record: ListedRecord
    claims: list[ExplainedClaim]
    commands: list[ListedRecord]
    outages: list[ListedRecord]
    evidence: Evidence
    contrast: Contrast | None = None
    hindsight: Hindsight | None = None


async def explain_agent(
    model: ReadModel, name: str, at: int | None, against: BotFile | None = None
) -> Explanation:
    """As of `at`, or the present. The books are replayed from the audit, and so are verified."""
    await model.index.catch_up()
    if at is None:
        async with model.replica_of(name).caught_up() as partition:
            return await _explain(model, partition, name, time.time_ns(), against)
    number = partition_for(name, model.partitions)
    async with (
        aclosing(model.new_replica(number, at)) as past,
        past.caught_up(await offset_after(model.log, number, at)) as partition,
    ):
        explanation = await _explain(model, partition, name, at, against)
        standing = find_agent(partition, name, at).state.standing
        then = _comparisons(partition, name, standing.claim) if standing else []
    async with model.replica(number).caught_up() as partition:
        now = _comparisons(partition, name, standing.claim) if standing else []
    restatements = list(model.records(name, ["restatement"], since=at + 1))
    return replace(explanation, hindsight=Hindsight(restatements, then, now))


def find_agent(partition: Partition, name: str, moment: int) -> Agent:
    if (agent := partition.find(name)) is None:
        raise InputError(f"the audit knows no agent {wire.quote(name)} by {format_time(moment)}")
    return agent


async def _explain(
    model: ReadModel, partition: Partition, name: str, moment: int, against: BotFile | None
) -> Explanation:
    agent = find_agent(partition, name, moment)
    books = Books(agent.history, agent.policy, _as_of(agent, moment))
    refusals = [*await silences(model, name, moment), *holds(model, name, moment)]
    refusals = [each for each in refusals if each.start <= moment < each.end]
    return Explanation(
        agent=name,
        at=moment,
        event=GateEvent.model_validate_json(agent.state.last_event),
        waiting_claims=len(agent.state.waiting),
        silent_since=next(
            (r.start - HEARTBEAT_TTL for r in refusals if r.reason == NO_LIVE_GATE), None
        ),
        holds=[each.record for each in refusals if each.record and each.reason != NO_LIVE_GATE],
        policy=agent.policy,
        policy_record=[*in_partition_of(model, name, "policy", moment)][-1],
        claims=[_explain_claim(partition, agent, judged.claim) for judged in agent.restatable()],
        commands=commands_on(model, name, moment),
        outages=[*in_partition_of(model, name, "outage", moment)],
        evidence=evidence_in(books, checked_wallets(partition, agent)),
        contrast=contrast(books, name, against) if against else None,
    )


def _as_of(agent: Agent, moment: int) -> int:
    return agent.state.standing.claim.as_of if agent.state.standing else moment


def _explain_claim(partition: Partition, agent: Agent, claim: FiledClaim) -> ExplainedClaim:
    if problem := claim.flaw or claim.claimed.problem(agent.policy):
        return ExplainedClaim(claim, problem, [], None)
    books = _books(partition, agent, claim)
    return ExplainedClaim(
        claim,
        None,
        books.compare(claim.claimed),
        likely_causes(books, claim.claimed),
        acceptance_for(agent, claim),
    )


def _comparisons(partition: Partition, name: str, claim: FiledClaim) -> list[Comparison]:
    return _books(partition, find_agent(partition, name, claim.received), claim).compare(
        claim.claimed
    )


def _books(partition: Partition, agent: Agent, claim: FiledClaim) -> Books:
    return books_for(partition, agent, claim, acceptance_for(agent, claim))
