"""Faults that show only once evidence is folded. Later evidence can clear them, as can a waiver."""

from collections.abc import Iterator

from fillgate_core.engine.agent import Agent
from fillgate_core.engine.balances import checked_wallets
from fillgate_core.engine.partition import Partition
from fillgate_core.engine.state import FaultKind
from fillgate_core.evidence.entries import Entry
from fillgate_core.ledger.expiry import expiries
from fillgate_core.ledger.ledger import Mismatch
from fillgate_schemas.topics import Topic


def check_mismatches(partition: Partition, agent: Agent) -> None:
    """Audits each record that newly contradicts the books, and acts on those that are waived."""
    while True:
        has_changed = False
        for offset, mismatch in list(agent.history.head().mismatches.items()):
            _report(partition, agent, "mismatch", offset, mismatch.cause)
            has_changed |= _act_on_waiver(partition, agent, mismatch)
        partition.must_record |= has_changed
        # Correcting one position can reveal a later mismatch, which may be waived already.
        if not (has_changed and agent.history.definitions.rules.mismatches_hold):
            return


def check_balances(partition: Partition, agent: Agent) -> None:
    """Audits each statement at which the books newly part from the venue's balance."""
    for wallet in checked_wallets(partition, agent).values():
        if imbalance := wallet.imbalance:
            _report(partition, agent, "imbalance", imbalance.statement.offset, imbalance.cause)


def blocking_faults(partition: Partition, agent: Agent) -> Iterator[tuple[int, str]]:
    """The offset and cause of each. It audits an expiry as that falls overdue."""
    ledger = agent.history.head()
    for offset, mismatch in ledger.mismatches.items():
        if not (mismatch.is_overtaken and _is_waived(partition, mismatch.entry)):
            yield offset, mismatch.cause
    for entry, overdue_at, cause in expiries(ledger, agent.policy):
        if partition.is_past(agent, overdue_at):
            _report(partition, agent, "expiry", entry.offset, cause)
            if not _is_waived(partition, entry):
                yield entry.offset, cause


def is_at_fault(agent: Agent, offset: int) -> bool:
    """Whether a waiver of this record concerns the agent's books."""
    if not agent.state.reported.isdisjoint({("mismatch", offset), ("expiry", offset)}):
        return True
    openers = (mismatch.opened_by for mismatch in agent.history.head().mismatches.values())
    return any(opener and opener.offset == offset for opener in openers)


def _act_on_waiver(partition: Partition, agent: Agent, mismatch: Mismatch) -> bool:
    """Returns whether the books changed."""
    for entry in (mismatch.entry, mismatch.opened_by):
        if entry and _is_waived(partition, entry):
            return not mismatch.is_overtaken and agent.history.waive(entry)
    return False


def _is_waived(partition: Partition, entry: Entry) -> bool:
    return partition.is_waived(Topic.FILLS, entry.offset, entry.received)


def _report(partition: Partition, agent: Agent, kind: FaultKind, offset: int, cause: str) -> None:
    if (kind, offset) not in agent.state.reported:
        agent.state.reported.add((kind, offset))
        partition.audit_fault(
            Topic.FILLS, offset, agent.name, "position_mismatch", cause, blocks=True
        )
