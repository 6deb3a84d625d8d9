"""Evidence as the ledger keeps it: compact, immutable entries that sort in time order."""

from decimal import Decimal

from msgspec import Struct

from fillgate_core.market.symbols import settlement_currency
from fillgate_core.rules.arithmetic import ONE, ZERO
from fillgate_schemas import evidence
from fillgate_schemas.times import DAY, day_number

Order = tuple[int, int, int, int]
"""The sort key of an entry: `ts`, then its rank, `seq`, and offset."""

# The ranks within one moment. Money comes in before it is used, and leaves after its fee is paid.
_DEPOSIT, _ACTIVITY, _WITHDRAWAL, _POSITION, _BALANCE, _LAST = range(-1, 5)

PositionKey = tuple[str, str]
"""Account and symbol."""

BEFORE_ALL: Order = (-1, 0, 0, 0)
END_OF_TIME = 2**63
UNDATED = -2
"""The `written_day` of a record that a file gave no time for. It adds no active day."""


def after(ts: int) -> Order:
    """A key that sorts after every entry at `ts`, and before any later one."""
    return (ts, _LAST, 0, 0)


def cash_account(account: str) -> str:
    """In hedge mode a venue keeps a long and a short apart, but pays both from one wallet."""
    return "" if account in ("long", "short") else account


class _Entry(Struct, frozen=True, gc=False, array_like=True):
    ts: int
    seq: int
    offset: int
    received: int
    """When the log received it. A waiver that was written before then does not cover it."""
    written_day: int
    id: str | None
    account: str
    symbol: str
    currency: str
    """Empty where the record names none."""
    fx: dict[str, Decimal] | None

    @property
    def cash_account(self) -> str:
        return cash_account(self.account)

    def order(self) -> Order:
        return (self.ts, _ACTIVITY, self.seq, self.offset)

    def amounts(self) -> tuple[object, ...]:
        """The values that must be equal for another entry with this id to be a repeat."""
        return ()


class Fill(_Entry, frozen=True, omit_defaults=True, tag=0):
    qty: Decimal
    """Negative for a sale."""
    price: Decimal
    fee: Decimal
    fee_currency: str
    multiplier: Decimal
    inverse: bool
    lot_size: Decimal | None = None
    expires: int | None = None

    def amounts(self) -> tuple[object, ...]:
        return (self.qty, self.price, self.fee, self.multiplier, self.inverse)


class Close(_Entry, frozen=True, tag=1):
    pnl: Decimal

    def amounts(self) -> tuple[object, ...]:
        return (self.pnl,)


class Activity(_Entry, frozen=True, tag=2):
    pass


class Cash(_Entry, frozen=True, tag=3):
    amount: Decimal

    def amounts(self) -> tuple[object, ...]:
        return (self.amount,)


class Statement(_Entry, frozen=True, tag=4):
    qty: Decimal
    price: Decimal | None
    multiplier: Decimal | None
    inverse: bool | None
    expires: int | None
    at_least: bool

    def order(self) -> Order:
        return (self.ts, _POSITION, self.seq, self.offset)

    def amounts(self) -> tuple[object, ...]:
        return (self.qty, self.price)


class Split(_Entry, frozen=True, tag=5):
    numerator: Decimal
    denominator: Decimal

    def amounts(self) -> tuple[object, ...]:
        return (self.numerator, self.denominator)


class Bust(_Entry, frozen=True, tag=6):
    ref: str
    ref_day: int
    has_ref_date: bool

    def amounts(self) -> tuple[object, ...]:
        return (self.ref, self.ref_day)


class Settlement(_Entry, frozen=True, tag=7):
    price: Decimal
    fee: Decimal

    def amounts(self) -> tuple[object, ...]:
        return (self.price, self.fee)


class Transfer(_Entry, frozen=True, tag=8):
    amount: Decimal

    def order(self) -> Order:
        return (self.ts, _WITHDRAWAL if self.amount < 0 else _DEPOSIT, self.seq, self.offset)

    def amounts(self) -> tuple[object, ...]:
        return (self.amount,)


class Balance(_Entry, frozen=True, tag=9):
    amount: Decimal
    valued_at: dict[str, Decimal]
    source: str | None

    def order(self) -> Order:
        return (self.ts, _BALANCE, self.seq, self.offset)

    def amounts(self) -> tuple[object, ...]:
        return (self.amount, self.valued_at)


Entry = Fill | Close | Activity | Cash | Statement | Split | Bust | Settlement | Transfer | Balance


def order_of(entry: Entry) -> Order:
    return entry.order()


def to_entry(message: evidence.AccountEvidence, offset: int, received: int) -> Entry:
    currency = message.currency or ""
    if isinstance(message, evidence.Transfer | evidence.Balance):
        symbol = currency  # so that an id need only be unique within its currency
    else:
        symbol = message.symbol or ""
    if isinstance(message, evidence.Fill):
        currency = currency or settlement_currency(symbol, bool(message.inverse))
    head = (
        message.ts.ns,
        message.seq or 0,
        offset,
        received,
        message.ts.written_day,
        message.id,
        message.account or "",
        symbol,
        currency,
        message.fx,
    )
    match message:
        case evidence.Fill():
            return Fill(
                *head,
                message.qty if message.side == "buy" else message.qty.copy_negate(),
                message.price,
                message.fee or ZERO,
                message.fee_currency or "",
                message.multiplier or ONE,
                bool(message.inverse),
                message.lot_size,
                message.expires.ns if message.expires else None,
            )
        case evidence.Close():
            return Close(*head, message.pnl)
        case evidence.Open():
            return Activity(*head)
        case evidence.Cash():
            return Cash(*head, message.amount)
        case evidence.Transfer():
            return Transfer(*head, message.amount)
        case evidence.Balance():
            return Balance(*head, message.amount, message.valued_at or {}, message.source)
        case evidence.Position():
            terms = (message.multiplier, message.inverse)
            expires = message.expires.ns if message.expires else None
            at_least = bool(message.at_least)
            return Statement(*head, message.qty, message.price, *terms, expires, at_least)
        case evidence.Settlement():
            return Settlement(*head, message.price, message.fee or ZERO)
        case evidence.Split():
            return Split(*head, *message.ratio)
        case evidence.Bust():
            ref_day = day_number(message.ref_date) if message.ref_date else message.ts.ns // DAY
            return Bust(*head, message.ref, ref_day, message.ref_date is not None)
