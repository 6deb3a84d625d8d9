"""The state that the parts of a step share, and what the step has decided so far."""

from copy import deepcopy
from datetime import date
from functools import partial
from heapq import heappush
from typing import Any

from fillgate_core.capital.limits import has_loss_limits
from fillgate_core.engine import costs
from fillgate_core.engine.agent import NEVER, Agent
from fillgate_core.engine.chain import Draft, StepContext
from fillgate_core.engine.price_index import PriceIndex
from fillgate_core.engine.state import (
    EVERYONE,
    AgentState,
    EngineState,
    LapsedAgent,
    StoredPolicy,
)
from fillgate_core.market.bars import Bars
from fillgate_core.market.marks import Marks
from fillgate_core.market.quotes import MarketData, NewPrices
from fillgate_core.pages import Pages
from fillgate_core.skill.track import SkillTrack, SkillTrackState
from fillgate_schemas import wire
from fillgate_schemas.audit import AuditHeader, FaultCode, FaultRecord
from fillgate_schemas.policy import AgentPolicy, Policy
from fillgate_schemas.policy_values import Reading
from fillgate_schemas.records import Record, partition_for
from fillgate_schemas.rule_sets import RULE_SETS, RuleSet
from fillgate_schemas.times import MILLISECOND
from fillgate_schemas.topics import Topic
from fillgate_schemas.values import to_name


class Partition:
    def __init__(self, number: int, count: int, pages: Pages, state: EngineState) -> None:
        self.number = number
        self.count = count
        self.pages = pages
        self.state = state
        self.rules = RULE_SETS[state.rules]
        policies = {number: read_policy(stored) for number, stored in state.policies.items()}
        self.policy_number = max(policies)
        self.set_policy(policies[self.policy_number])
        self._market = MarketData(Marks(pages, state.marks), Bars(pages, state.bar_days))
        self.marks, self.bars = self._market.marks, self._market.bars
        self.price_index = PriceIndex()
        self.timers: list[tuple[int, str]] = sorted((0, name) for name in state.agents)
        """A heap of the times at which to look at each agent again."""
        self.agents = {
            name: self._agent(name, agent, policies[agent.policy].for_agent(name))
            for name, agent in state.agents.items()
        }
        self.without_evidence = {name for name, a in self.agents.items() if a.evidence.is_empty}
        self.waiting = {name: agent for name, agent in self.agents.items() if agent.state.waiting}
        self.busy: dict[str, Agent] = {}
        """The agents whose work did not fit in the last step."""
        self.by_source: dict[str, list[Agent]] = {}
        for agent in self.agents.values():
            self.note_work(agent)
            for source in agent.state.sources:
                self.by_source.setdefault(source, []).append(agent)
        self.begin(StepContext(state.chain.at))

    def begin(self, context: StepContext) -> None:
        self.context = context
        self.drafts: list[Draft] = []
        self.touched: dict[str, Agent] = {}
        """The agents whose gates must be updated in this step."""
        self.only_traded: set[str] = set()
        """Those of them that have had nothing but fills, from sources that they had before."""
        self.must_record = False
        self.watermarks_read = self.spent_on_claims = 0
        self.lapsed: dict[str, LapsedAgent] = {}
        """The agents that lapsed in this step. They leave the state once their events are made."""
        self.earliest_price = NEVER
        """The earliest `as_of` whose measures of skill this step's bars could change."""
        self.late_prices = NewPrices({}, {})
        """Those of this step that came long enough after their time to be counted as work."""
        self.bars.clear_cache()

    @property
    def revised_rules(self) -> RuleSet:
        """The rules that this step may move to by itself. Call `use` before relying on them."""
        return self.rules.revised(self.context.rules)

    @property
    def stored_policy(self) -> StoredPolicy:
        return self.state.policies[self.policy_number]

    @property
    def is_refolding(self) -> bool:
        """Whether an agent may still follow an earlier policy."""
        return len(self.state.policies) > 1

    def set_policy(self, policy: Policy) -> None:
        self.policy = policy
        tables = (policy.defaults, *map(policy.for_agent, policy.agents))
        self.has_loss_limits = any(map(has_loss_limits, tables))

    def note_work(self, agent: Agent) -> None:
        state = agent.state
        if state.backlog or (state.credit is not None and state.waiting):
            self.busy[agent.name] = agent
        else:
            self.busy.pop(agent.name, None)

    def use(self, rules: RuleSet) -> None:
        self.rules, self.state.rules = rules, rules.name

    def owns(self, name: str) -> bool:
        return partition_for(name, self.count) == self.number

    def touch(self, name: str) -> Agent:
        """Marks the agent's gate to be updated in this step, and creates the agent if it is new."""
        agent = self.agents.get(name)
        if agent is None:
            agent = self.agents[name] = self._create(name)
        self.touched[name] = agent
        self.only_traded.discard(name)
        return agent

    def find(self, name: str) -> Agent | None:
        """For a report. One that has lapsed comes back as a copy, so that nothing here changes."""
        lapsed = self.pages.get(("lapsed", name, 0))
        if not isinstance(lapsed, LapsedAgent):
            return self.agents.get(name)
        return Agent(
            name, deepcopy(lapsed.state), self.policy.for_agent(name), self.pages, self._market
        )

    def _create(self, name: str) -> Agent:
        policy = self.policy.for_agent(name)
        lapsed = self.lapsed.pop(name, None) or self.pages.pop(("lapsed", name, 0), None)
        state = lapsed.state if isinstance(lapsed, LapsedAgent) else AgentState()
        state.policy, state.heard_at = self.policy_number, self.context.at
        self.state.agents.pop(name, None)  # so that its place is the same as in `agents`
        self.state.agents[name] = state
        agent = self._agent(name, state, policy)
        self.without_evidence.add(name)
        agent.wakes_at = NEVER  # it is being touched, which will set its timer
        if isinstance(lapsed, LapsedAgent):  # it has missed any new policy, and any new bars
            agent.forget_from(-1)
            if lapsed.public_key != policy.public_key:
                state.drop_claims()
            self.rescore(agent, date.min)
            agent.must_rejudge, self.must_record = not state.backlog, True
        return agent

    def _agent(self, name: str, state: AgentState, policy: AgentPolicy) -> Agent:
        self.price_index.add_agent(name, state.priced)
        note = partial(self.price_index.note, name, state.priced)
        return Agent(name, state, policy, self.pages, self._market._replace(note_need=note))

    def store_lapsed_agents(self) -> None:
        for name, lapsed in self.lapsed.items():
            del self.state.agents[name]
            self.pages["lapsed", name, 0] = lapsed

    def touch_affected(self, name: str) -> None:
        """Touches this partition's agents that a halt or fault on `name` affects."""
        if name == EVERYONE:
            self.touched.update(self.agents)
            self.only_traded.clear()
        elif self.owns(name):
            self.touch(name)

    def track(self, agent: Agent) -> SkillTrack:
        state = agent.state.skill.track if agent.state.skill else SkillTrackState()
        return SkillTrack(agent.name, state, agent.policy, self.pages, self.bars.market())

    def rescore(self, agent: Agent, first: date) -> None:
        """Has its decisions scored again from that date, over several steps if they are many."""
        self.track(agent).rescore_from(first)
        state, cost = agent.state, costs.rescoring_cost(agent, first, self.context.at)
        if self.rules.budgets_work and cost > self._share_of_step(agent):
            more = max(0, cost - state.scoring_backlog)
            state.backlog += more
            state.scoring_backlog += more
            self.note_work(agent)

    def _share_of_step(self, agent: Agent) -> int:
        """Only agents with evidence have one, so that made-up names can't lessen it."""
        if agent.name in self.without_evidence:
            return 0
        return costs.WHOLE_STEP // (len(self.agents) - len(self.without_evidence))

    def is_past(self, agent: Agent, deadline: int) -> bool:
        """Whether the deadline has come. If not, it schedules an update of the gate for then."""
        if self.context.at >= deadline:
            return True
        agent.next_deadline = min(agent.next_deadline, deadline)
        self.wake(agent, deadline)
        return False

    def wake(self, agent: Agent, at: int) -> None:
        if at < agent.wakes_at:
            agent.wakes_at = at
            heappush(self.timers, (at, agent.name))

    def is_unknown_agent(self, name: str) -> bool:
        """Whether the name has neither evidence nor a table in the policy."""
        agent = self.agents.get(name)
        return name not in self.policy.agents and (agent is None or agent.evidence.is_empty)

    def audit(self, model: type[AuditHeader], **fields: Any) -> None:
        self.drafts.append(Draft(model, fields))

    def audit_fault(
        self,
        topic: Topic,
        offset: int,
        agent: str | None,
        code: FaultCode,
        cause: str,
        blocks: bool = False,
    ) -> None:
        self.audit(
            FaultRecord,
            topic=topic,
            partition=self.number if topic.partitioned else 0,
            offset=offset,
            agent=agent,
            code=code,
            cause=cause,
            blocks=("agent" if agent else "partition") if blocks else "nothing",
        )

    def block_on_fault(
        self,
        topic: Topic,
        offset: int,
        received: int,
        agent: str | None,
        code: FaultCode,
        cause: str,
    ) -> None:
        """Audits a fault that blocks `agent`, or everyone, until it is waived."""
        self.audit_fault(topic, offset, agent, code, cause, blocks=True)
        blocked = agent or EVERYONE
        if not self.is_waived(topic, offset, received):
            self.state.faults.setdefault(blocked, {})[topic, offset] = cause
            self.state.faulted[topic, offset] = blocked
        self.touch_affected(blocked)

    def is_waived(self, topic: Topic, offset: int, received: int) -> bool:
        """A waiver counts even if read before its fault, but not if it was written before it."""
        return self.state.waivers.get((topic, offset), -1) >= received


def read_policy(stored: StoredPolicy) -> Policy:
    reading = Reading(RULE_SETS[stored.rules], is_stored=True, zones=stored.zones)
    return Policy.model_validate(wire.JSON_DECODER.decode(stored.text.decode()), context=reading)


def receipt(record: Record) -> int:
    return record.received_ms * MILLISECOND


def agent_named_by(document: wire.Document | wire.Problem, key: bytes | None = None) -> str | None:
    """The agent that a faulty record is about, going by its body and then by its key."""
    candidates = [None if isinstance(document, wire.Problem) else document.get("agent")]
    if key is not None:
        # `to_name` refuses a key that is not UTF-8
        candidates.append(key.decode(errors="surrogateescape"))
    for candidate in candidates:
        try:
            return to_name(candidate)
        except ValueError:
            continue
    return None
