"""The limit on names with neither evidence nor a table in the policy, which anyone can make up."""

from functools import cached_property

from fillgate_core.engine.agent import Agent
from fillgate_core.engine.gate import update_gate
from fillgate_core.engine.partition import Partition
from fillgate_core.engine.state import LapsedAgent
from fillgate_schemas.audit import LapsedRecord


class UnknownAgents:
    """Their places, during one step."""

    def __init__(self, partition: Partition) -> None:
        self._partition = partition
        self._newcomers = 0

    def make_room(self) -> bool:
        """Counts one more name, and says whether it has a place. A silent name gives up its own."""
        partition = self._partition
        excess = len(self._present) + self._newcomers + 1 - partition.policy.max_unknown_agents
        while excess > 0 and self._silent:
            agent = self._silent.pop()
            if agent.state.heard_at < partition.context.at:  # or it has just been heard
                self._lapse(agent)
                excess -= 1
        self._newcomers += excess <= 0
        return excess <= 0

    @cached_property
    def _present(self) -> set[str]:
        return self._partition.without_evidence.difference(self._partition.policy.agents)

    @cached_property
    def _silent(self) -> list[Agent]:
        """Those that have sent nothing for `claim_ttl`, with the longest silent last."""
        partition = self._partition
        silent = [
            agent
            for agent in map(partition.agents.__getitem__, self._present)
            if partition.rules.unknown_agents_lapse
            and agent.state.heard_at + agent.claim_ttl + agent.max_skew <= partition.context.at
            and not agent.state.waiting
        ]
        return sorted(silent, key=lambda agent: (agent.state.heard_at, agent.name), reverse=True)

    def _lapse(self, agent: Agent) -> None:
        partition = self._partition
        # Readers keep an agent's last event, so that one must block whatever happens later.
        update_gate(partition, agent, allow_shadow=False)
        partition.audit(LapsedRecord, agent=agent.name)
        agent.state.backlog = agent.state.scoring_backlog = 0  # it starts afresh if it comes back
        partition.note_work(agent)
        partition.lapsed[agent.name] = LapsedAgent(agent.state, agent.policy.public_key)
        partition.touched.pop(agent.name, None)
        self._present.remove(agent.name)
        partition.without_evidence.remove(agent.name)
        del partition.agents[agent.name]
