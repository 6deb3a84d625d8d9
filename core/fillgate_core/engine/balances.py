"""Whether an agent's books agree with the venue's statements that can be checked so far."""

from collections.abc import Iterator

from fillgate_core.engine.agent import Agent
from fillgate_core.engine.partition import Partition
from fillgate_core.evidence.entries import END_OF_TIME, Balance, after
from fillgate_core.ledger.fold import RECENT_SPACING
from fillgate_core.ledger.wallet import Wallet, Wallets, in_account
from fillgate_schemas.policy import nanoseconds
from fillgate_schemas.times import format_time


def checked_wallets(partition: Partition, agent: Agent) -> Wallets:
    """Each as of its last statement that no watermark holds back."""
    agent.awaits_watermark, checked = False, {}
    for key, latest in agent.history.head().wallets.items():
        wallet: Wallet | None = latest
        while wallet and (earlier := _before_waiting(partition, wallet)) is not None:
            agent.awaits_watermark = True
            wallet = agent.history.at(earlier).wallets.get(key)
        if wallet is not None:
            checked[key] = wallet
    return checked


def unbalanced(
    partition: Partition, agent: Agent, wallets: Wallets
) -> Iterator[tuple[int | None, str]]:
    """Each cause, with the offset of the statement that shows it if there is one."""
    for (account, currency), wallet in wallets.items():
        if wallet.imbalance:
            yield wallet.imbalance.statement.offset, wallet.imbalance.cause
        for trade in wallet.dropped:
            cost = f"what {trade.symbol} cost{in_account(account)}"
            yield None, f"the next {currency} balance must show {cost}"
    if not agent.policy.require_balances:
        return
    if not agent.history.is_funded:
        yield None, "there is no balance"
    for account, latest in _latest_statements(agent, wallets).items():
        if latest is None:
            yield None, f"there is no balance{in_account(account)}"
        elif partition.is_past(agent, latest + nanoseconds(agent.policy.max_balance_age) + 1):
            yield None, f"there is no balance{in_account(account)} since {format_time(latest)}"


def balanced_at(agent: Agent, wallets: Wallets) -> int | None:
    """The time up to which every account agrees with the venue."""
    times = [*_latest_statements(agent, wallets).values()]
    times += [wallet.imbalance.after for wallet in wallets.values() if wallet.imbalance]
    return None if None in times else min((at for at in times if at is not None), default=None)


def adopt_statement(partition: Partition, agent: Agent, offset: int) -> bool:
    """Acts on a waiver of a statement that is out of balance. False if this is no such one."""
    wallets = checked_wallets(partition, agent)
    starts = {
        key: wallet.imbalance.statement.ts for key, wallet in wallets.items() if wallet.imbalance
    }
    if not starts:
        return False
    for batch in agent.evidence.batches(
        after(min(starts.values()) - 1), END_OF_TIME, RECENT_SPACING
    ):
        for entry in batch:
            if entry.offset == offset and type(entry) is Balance:
                start = starts.get((entry.cash_account, entry.currency), END_OF_TIME)
                return start <= entry.ts and agent.history.waive(entry)
    return False


def _latest_statements(agent: Agent, wallets: Wallets) -> dict[str, int | None]:
    latest: dict[str, int | None] = dict.fromkeys(agent.history.head().accounts)
    for (account, _), wallet in wallets.items():
        if wallet.statement is not None:
            latest[account] = max(wallet.statement.ts, latest[account] or 0)
    return latest


def _before_waiting(partition: Partition, wallet: Wallet) -> int | None:
    """If the last statement waits for a watermark, the time from which to look for an earlier one.

    That passes over the rest of its source's that wait, but over no other source's.
    """
    statement = wallet.statement
    source = statement and statement.source and partition.state.sources.get(statement.source)
    if statement and source and not source.retired and source.watermark < statement.ts:
        return max(source.watermark, min(wallet.other_source_at, statement.ts - 1))
    return None
