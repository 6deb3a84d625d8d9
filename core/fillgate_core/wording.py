"""How faults in evidence are described, in the audit and in offline reports alike."""

from fillgate_core.entries import Bust, Entry
from fillgate_core.ledger.ledger import Mismatch
from fillgate_schemas.times import DAY, calendar_date
from fillgate_schemas.values import format_decimal


def conflict_cause(entry: Entry) -> str:
    date = calendar_date(entry.ts // DAY)
    return f"id {entry.id} was already used on {date} with other amounts or another side"


def unmatched_bust_cause(bust: Bust) -> str:
    return f"ref {bust.ref} names no fill in {bust.symbol} on {calendar_date(bust.ref_day)}"


def mismatch_cause(mismatch: Mismatch) -> str:
    statement = mismatch.statement
    return (
        f"qty is {format_decimal(statement.qty)} for {statement.symbol}, "
        f"but the fills come to {format_decimal(mismatch.folded_qty)}"
    )
