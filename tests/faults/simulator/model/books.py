"""The scorecard, folded from an agent's first record every time."""

from dataclasses import dataclass, field
from fractions import Fraction

from tests.faults.simulator.model.rules import DAY, SECOND, number

UNDEFINED, UNKNOWN = "undefined", "unknown"
COUNTS = ("trades", "active_days", "wins", "losses", "open_positions")


@dataclass
class Position:
    lots: list = field(default_factory=list)
    """Signed quantity and unit price, oldest first. The price bears the entry fee."""
    trade_pnl: Fraction = 0

    @property
    def qty(self):
        return sum(qty for qty, _ in self.lots)


class Books:
    def __init__(self, records, rules, adopted=(), as_of=None, since=None):
        self.rules, self.positions = rules, {}
        self.disagreeing = {}
        """Each position's last statement, where the fold says otherwise."""
        self._spoken_of = set()
        self._start_counting()
        for record in sorted(records, key=_order):
            body = record.body
            if as_of is not None and body["ts"] > as_of:
                break
            getattr(self, f"_{body['type']}")(record, body, adopted)
            if since is not None and body["ts"] <= since:
                self._start_counting()

    def scorecard(self, marks, at):
        """`marks` gives a symbol's last mark as (ts, price), or None."""
        even = self.trades.count(0)
        wins = sum(pnl > 0 for pnl in self.trades) + even * (self.rules.break_even == "win")
        losses = sum(pnl < 0 for pnl in self.trades) + even * (self.rules.break_even == "loss")
        decided = wins + losses + even * (self.rules.break_even == "counted")
        return {
            "trades": len(self.trades),
            "active_days": len(self.days),
            "wins": wins,
            "losses": losses,
            "win_rate": Fraction(wins, decided) if decided else UNDEFINED,
            "realized_pnl": self.realized,
            "max_drawdown": self.drawdown,
            "fees": self.fees,
            "unrealized_pnl": self.unrealized(marks, at),
            "open_positions": len(self.positions),
        }

    def unrealized(self, marks, at):
        total = 0
        for symbol, position in self.positions.items():
            mark = marks(symbol)
            if mark is None or at - mark[0] > self.rules.max_mark_age * SECOND:
                return UNKNOWN
            total += sum(qty * (mark[1] - price) for qty, price in position.lots)
        return total

    def _start_counting(self):
        self.trades, self.days = [], set()
        self.realized = self.peak = self.drawdown = self.fees = 0

    def _realize(self, amount):
        self.realized += amount
        self.peak = max(self.peak, self.realized)
        self.drawdown = max(self.drawdown, self.peak - self.realized)

    def _fill(self, record, body, adopted):
        symbol, fee = body["symbol"], number(body.get("fee", 0))
        left = body["qty"] if body["side"] == "buy" else -body["qty"]
        price = number(body["price"])
        if fee and self.rules.fees == "net":
            price += Fraction(fee, left)
        self.fees += fee
        self.days.add(body["ts"] // DAY)
        self._spoken_of.add(symbol)
        position = self.positions.setdefault(symbol, Position())
        lots = position.lots
        if lots and lots[0][0] * left < 0:
            pnl = 0
            while lots and left:
                held, paid = lots.pop(0)
                closed = held if abs(held) <= abs(left) else -left
                pnl += closed * (price - paid)
                left += closed
                if closed != held:
                    lots.insert(0, (held - closed, paid))
            self._realize(pnl)
            position.trade_pnl += pnl
            if not lots or self.rules.trade == "closing_fill":
                self.trades.append(position.trade_pnl)
                position.trade_pnl = 0
        if left:
            lots.append((left, price))
            if self.rules.cost_basis == "average":
                lots[:] = [(position.qty, Fraction(sum(q * p for q, p in lots), position.qty))]
        if not lots:
            del self.positions[symbol]

    def _close(self, record, body, adopted):
        self.days.add(body["ts"] // DAY)
        self.trades.append(number(body["pnl"]))
        self._realize(number(body["pnl"]))

    def _open(self, record, body, adopted):
        self.days.add(body["ts"] // DAY)

    def _cash(self, record, body, adopted):
        if self.rules.fees == "net":
            self._realize(number(body["amount"]))
            if body.get("symbol") in self.positions:
                self.positions[body["symbol"]].trade_pnl += number(body["amount"])

    def _position(self, record, body, adopted):
        symbol, stated = body["symbol"], body["qty"]
        held = self.positions.get(symbol, Position())
        opening = symbol not in self._spoken_of
        self._spoken_of.add(symbol)
        self.disagreeing.pop(symbol, None)
        if stated == held.qty:
            return
        if not opening and record.offset not in adopted:
            self.disagreeing[symbol] = record
        elif stated:
            carried = held.trade_pnl if stated * held.qty > 0 else 0
            self.positions[symbol] = Position([(stated, number(body["price"]))], carried)
        else:
            del self.positions[symbol]


def _order(record):
    body = record.body
    return body["ts"], body["type"] == "position", body.get("seq", 0), record.offset


def verdict(name, claimed, card, rules):
    actual = card.get(name, UNKNOWN)
    if isinstance(actual, str):
        return "MATCH" if claimed is None and actual == UNDEFINED else "UNSUPPORTED"
    if claimed is None:
        return "DIVERGENT"
    if name in COUNTS:
        tolerance = 0
    elif name == "win_rate":
        tolerance = Fraction(5, 1000)
    else:
        tolerance = Fraction(rules.money_tolerance)
        actual = round(actual, len(rules.money_tolerance.partition(".")[2]))
    return "MATCH" if abs(number(claimed) - actual) <= tolerance else "DIVERGENT"
