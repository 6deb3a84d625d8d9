"""An agent's records with what is needed to fold them, so that any past time can be looked at."""

from bisect import bisect_right
from dataclasses import dataclass, replace
from functools import cached_property

from tests.faults.simulator.model.cash import wallet_of
from tests.faults.simulator.model.control import is_waived, new_commands, policy_for
from tests.faults.simulator.model.evidence import counted, reached
from tests.faults.simulator.model.history import depends_on
from tests.faults.simulator.model.ledger import in_order, ledger
from tests.faults.simulator.model.policy import Policy


@dataclass(frozen=True, eq=False)
class Books:
    records: tuple
    """In the order in which they are folded."""
    policy: Policy
    adopted: frozenset = frozenset()

    @classmethod
    def of(cls, records, policy, adopted=frozenset()):
        return cls(in_order(records), policy, adopted)

    @cached_property
    def ledger(self):
        return ledger(self.records, self.policy, self.adopted)

    def present(self, view):
        """A gate counts all the evidence, even what is dated a little ahead."""
        is_ahead = view.sees_ahead and self.records
        return max(view.at, self.records[-1].body["ts"]) if is_ahead else view.at

    def at(self, ts):
        count = bisect_right(self.records, ts // 1, key=lambda record: record.body["ts"])
        return ledger(self.records[:count], self.policy, self.adopted)


@depends_on("fills", "control")
def books_of(step, agent):
    return Books.of(counted(step, agent), policy_for(step, agent), _adopted(step, agent))


def before_command(step, agent, command=None):
    """The last step's books, with the balances that this step's earlier waivers have adopted."""
    books = books_of(step.previous, agent)
    for waiver in new_commands(step, "waive"):
        if command is None or waiver.offset < command.offset:
            adopted = books.adopted.union(_balances_waived(step, books, waiver.body))
            books = replace(books, adopted=adopted)
    return books


def _balances_waived(step, books, waiver):
    """A waiver adopts a balance only if the books are out of balance by then, as they stand."""
    if (waiver["topic"], waiver["partition"]) != ("fills", step.partition):
        return
    for record in books.records:
        if record.offset == waiver["offset"] and record.body["type"] == "balance":
            last = compared(step.previous, books.ledger).get(wallet_of(record.body))
            if last and last.imbalance and last.imbalance.began <= record.body["ts"]:
                yield record


def compared(step, book):
    """The last balance of each account and currency that no watermark holds back."""
    found = {}
    for wallet, statements in book.cash.statements.items():
        waits_from = None
        for statement in reversed(statements):
            balance = statement.record.body
            if (reached(step, balance.get("source")) or balance["ts"]) < balance["ts"]:
                waits_from = balance["ts"]
            elif balance["ts"] != waits_from:
                found[wallet] = statement
                break
    return found


@depends_on("fills", "control")
def _adopted(step, agent):
    """The statements that an operator's waiver has adopted, and the fills that it has left out."""
    if step.previous is None:
        return frozenset()
    policy, waived = policy_for(step, agent), before_command(step, agent).adopted
    unread = set(counted(step, agent)).difference(counted(step.previous, agent))
    waived = waived.union(
        r for r in unread if r.body["type"] == "balance" and is_waived(step, "fills", r)
    )
    while True:
        book = Books.of(counted(step, agent), policy, waived).ledger
        records = [
            next((r for r in (m.record, m.opener) if r and is_waived(step, "fills", r)), None)
            for m in book.mismatches
            if not m.is_overtaken
        ]
        more = waived | set(filter(None, records))
        if more == waived or policy.rules == 1:
            return more
        waived = more
