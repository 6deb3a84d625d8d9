"""What an agent's transfers and balances say about all of its history, wherever they fall in it."""

from msgspec import Struct

from fillgate_core.evidence.entries import Balance, Transfer


class Funding(Struct):
    accounts: dict[str, dict[str, Balance]] = {}
    """Each account that has a transfer or a balance, with its opening balances by currency."""
    paid_at: dict[str, int] = {}
    """By currency, the time of the latest transfer or opening balance, which a rate may value."""

    def note(self, entry: Transfer | Balance) -> bool:
        """Returns whether this changed, and with it the cash at every earlier time."""
        is_new = entry.cash_account not in self.accounts
        openings = self.accounts.setdefault(entry.cash_account, {})
        if type(entry) is not Balance:
            self._note_payment(entry)
            return is_new
        opened_at = next((opening.ts for opening in openings.values()), entry.ts)
        if entry.ts < opened_at:
            openings.clear()
        elif entry.ts > opened_at or openings.get(entry.currency, entry).order() < entry.order():
            return False
        openings[entry.currency] = entry
        self._note_payment(entry)
        return True

    def openings(self, account: str) -> dict[str, Balance]:
        return self.accounts.get(account, {})

    def _note_payment(self, entry: Transfer | Balance) -> None:
        self.paid_at[entry.currency] = max(entry.ts, self.paid_at.get(entry.currency, entry.ts))
