"""Checks what spans partitions: the answers that allocators get, and the fate of each claim."""

from collections import Counter

from fillgate.client.view import GateView
from fillgate_schemas.topics import Topic
from tests.faults.simulator.budgeted_checker import BudgetedChecker
from tests.faults.simulator.invariants import require
from tests.faults.simulator.model.admission import admitted
from tests.faults.simulator.model.gate import gate, holds
from tests.faults.simulator.partition_checker import PartitionChecker

_HEARTBEAT_TTL = 15_000


class Checker:
    def __init__(self, broker, homes, seen, rules, has_tight_budgets):
        self._broker, self._homes, self._seen = broker, homes, seen
        self._view = GateView(broker.partitions)
        self._has_tight_budgets = has_tight_budgets
        self.partitions = [
            (BudgetedChecker if has_tight_budgets else PartitionChecker)(
                broker, n, tuple(agent for agent in homes if homes[agent] == n), seen, rules
            )
            for n in range(broker.partitions)
        ]

    def committed(self, records, now, positions):
        number = records[0].partition
        self.partitions[number].committed(records, now, positions)
        for record in records:
            if record.topic is Topic.GATES:
                self._view.apply(number, record.value)

    def ask_as_allocator(self):
        now = self._broker.now
        for agent, home in () if self._has_tight_budgets else self._homes.items():
            partition = self.partitions[home]
            expected = gate(partition.step, agent)
            is_open = not expected.reasons and now < expected.valid_until
            is_held = any(agent in holds(other.step) for other in self.partitions)
            may_pass = not expected.enforced if expected.shadow else is_open and not is_held
            may_fund = may_pass and now - partition.heartbeat_at < _HEARTBEAT_TTL
            self._seen["allocator funds in shadow"] += may_fund and not is_open
            answer = self._view.answer(agent, now * 1_000_000)
            require(may_fund or not answer.is_open, "wrongly funded", agent, expected)
            require(answer.is_open or not may_fund, "wrongly refused", agent, answer.details)
            self._seen["allocator funds" if may_fund else "allocator refuses"] += 1

    def check_caught_up(self):
        """Once faults have stopped, every gate must be what the whole log implies."""
        for partition in self.partitions:
            partition.check_caught_up()
        self.ask_as_allocator()
        new_view = GateView(self._broker.partitions)
        for number, heartbeat in self._view.heartbeats.items():
            for record in filter(None, self._broker.log("gates", number).slots):
                if record.offset >= heartbeat.from_offset:
                    new_view.apply(number, record.value)
        for agent in self._homes:
            old, new = (v.answer(agent, self._broker.now * 10**6) for v in (self._view, new_view))
            require(old.reasons == new.reasons, "a new reader disagrees", old, new)

    def check_claims_settled_once(self):
        """A decision that is taken in has no audit record. Every other record has exactly one."""
        settled = sum((partition.settled for partition in self.partitions), Counter())
        for agent, home in self._homes.items():
            settled.update(
                d.offset for d in admitted(self.partitions[home].step, agent, "decision")
            )
        for record in self._broker.log("claims").records():
            times = settled[record.offset]
            require(times == 1, "claim not settled once", f"offset {record.offset}: {times} times")
