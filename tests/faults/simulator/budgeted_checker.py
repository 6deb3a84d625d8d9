"""For seeds whose budgets are so tight that work waits, which the model knows nothing of.

A claim may then be judged later than the model says, on later evidence. All that does not rest on
claims must still be the model's, unless the agent is catching up, and that must end. A waived
statement is adopted only then, when a later one may have overtaken it, so the books of an agent
that has such a waiver are checked no further.
"""

from tests.faults.simulator.invariants import require
from tests.faults.simulator.model.books import books_of
from tests.faults.simulator.partition_checker import PartitionChecker

_NOT_OF_CLAIMS = {
    *("NO_EVIDENCE", "BAD_EVIDENCE", "UNBALANCED", "STALE_FEED", "LIMIT", "NO_EDGE", "HALTED"),
}


class BudgetedChecker(PartitionChecker):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self._judged, self._waived_meanwhile = set(), set()

    def check_caught_up(self):
        super().check_caught_up()
        for agent, gate in self._gates.items():
            require("CATCHING_UP" not in gate.reasons, "not caught up", agent)

    def _check_outcomes(self, found):
        self._seen["outcomes under a tight budget"] += len(found)

    def _check_agent(self, agent, actual, expected):
        if actual is None:
            return
        step, is_behind = self.step, "CATCHING_UP" in actual.reasons
        if is_behind and step.previous:
            adopted = books_of(step, agent).adopted - books_of(step.previous, agent).adopted
            self._waived_meanwhile |= {agent for r in adopted if r.body["type"] != "balance"}
        checked = {"HALTED"} if is_behind or agent in self._waived_meanwhile else _NOT_OF_CLAIMS
        agrees = actual.reasons & checked == expected.reasons & checked
        require(agrees, "gate differs", agent, actual, "but the model", expected)

    def _check_books(self, agent, actual, body):
        if agent not in self._waived_meanwhile:
            super()._check_books(agent, actual, body)

    def _check_lease(self, agent, actual):
        require((agent, True) in self._judged, "wrongly open", agent, "has had no true claim")

    def _check_skill(self, body):
        """Not checked, since an agent keeps its old policy until it has caught up."""

    def _check_recomputed(self, body):
        self._judged.add((body["agent"], body["reconciled"]))
