"""Folds an agent's records into positions, trades and PnL. See docs/metrics.md."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

from tests.faults.simulator.model import known_bugs
from tests.faults.simulator.model.cash import Cash, is_spot_pair, wallet_of
from tests.faults.simulator.model.currency import (
    Money,
    base_asset,
    converted,
    fee_of,
    named_currency,
    plus,
    rate,
    times,
)
from tests.faults.simulator.model.days import local_day
from tests.faults.simulator.model.position import Lot, Position, unit_value
from tests.faults.simulator.model.residue import Residue
from tests.faults.simulator.model.values import DAY, number

_TERMS = ("multiplier", "inverse")


class Entry(NamedTuple):
    ts: int
    kind: str
    """One of "volume", "fee", "realized" and "trade"."""
    money: Money
    is_marginal: bool = False


@dataclass
class Mismatch:
    record: object
    difference: object = None
    """For a statement."""
    opener: object = None
    """For a fill, the record that it contradicts."""
    is_overtaken: bool = False


@lru_cache(maxsize=512)
def ledger(records, policy, adopted):
    return Ledger(records, policy, adopted)


def in_order(records):
    return tuple(sorted(records, key=_order))


def _order(record):
    """At one time, deposits come first, then trading, withdrawals, positions and balances."""
    body = record.body
    rank = {"transfer": 1, "position": 2, "balance": 3}.get(body["type"], 0)
    is_deposit = body["type"] == "transfer" and number(body["amount"]) >= 0
    return body["ts"], -1 if is_deposit else rank, body.get("seq", 0), record.offset


def _place(body):
    return body.get("account"), body.get("symbol")


def _signed_qty(fill):
    """On spot, a fee in the base asset also shrinks the holding."""
    qty = number(fill["qty"]) * (1 if fill["side"] == "buy" else -1)
    is_spot = "multiplier" not in fill and not fill.get("inverse")
    if is_spot and "fee_currency" in fill and fill["fee_currency"] == base_asset(fill):
        return qty - number(fill.get("fee", 0))
    return qty


class Ledger:
    """The result of one fold, from the agent's first record. Nothing changes it afterwards."""

    def __init__(self, records, policy, adopted):
        self.positions, self.entries, self.activity = {}, [], []
        self.mismatches, self.splits = [], {}
        self._policy, self._started, self._residues = policy, set(), {}
        self._is_corrected = policy.rules == 2
        self._is_averaged = policy.cost_basis == "average"
        self.cash = Cash(policy)
        for record in records:
            match record.body["type"]:
                case "fill" if record not in adopted:
                    self._fill(record)
                case "close":
                    self._close(record.body)
                case "open":
                    self._note_activity(record.body)
                case "cash":
                    self._cash(record.body)
                case "transfer":
                    self.cash.transfer(record.body, number(record.body["amount"]))
                case "balance":
                    self._balance(record, is_adopted=record in adopted)
                case "settlement":
                    self._settlement(record)
                case "split":
                    self._split(record.body)
                case "position":
                    self._statement(record, is_adopted=record in adopted)

    def residue_held(self):
        return [(place, part) for place, r in self._residues.items() for part in r.parts]

    def symbols_held(self):
        return {symbol for (_, symbol), _ in (*self.positions.items(), *self.residue_held())}

    def _note_activity(self, body):
        ts, zone = body["ts"], self._policy.timezone
        written = (ts + body.get("utc_offset", 0)) // DAY
        self.activity.append((ts, local_day(ts, zone) if zone else written))

    def _book(self, kind, amount, body, currency=None):
        money = Money(amount, currency or named_currency(body))
        self.entries.append(Entry(body["ts"], kind, converted(money, self._policy, body)))

    def _book_trade(self, trade, fill):
        self._book("trade", trade.trade_pnl, fill)
        volume = 2 * trade.largest * abs(unit_value(fill, number(fill["price"])))
        if (
            trade.trade_pnl
            and abs(trade.trade_pnl) <= number(self._policy.volume_tolerance) * volume
        ):
            self.entries[-1] = self.entries[-1]._replace(is_marginal=True)

    def _fill(self, record):
        fill, place = record.body, _place(record.body)
        position, residue = self.positions.get(place), self._residues.get(place)
        if self._is_corrected and position and position.differs_from(fill):
            self.mismatches.append(Mismatch(record, opener=position.opener))
            return
        qty, fee = _signed_qty(fill), fee_of(fill, self._policy)
        value = unit_value(fill, number(fill["price"]))
        self._started.add(place)
        self._note_activity(fill)
        self.cash.trade(fill, number(fill["qty"]) * (1 if fill["side"] == "buy" else -1))
        self._book("fee", fee, fill)
        self._book("volume", abs(number(fill["qty"]) * value), fill)
        if self._policy.fees == "net" and fee != 0:
            value = plus(value, times(fee, 1 / qty))

        is_spot = "multiplier" not in fill and not fill.get("inverse")
        pays_in_base = self._is_corrected and abs(qty) != number(fill["qty"])
        if position:
            position.take_terms_from(record)
        if residue and is_spot and qty > 0:
            residue.note_purchase()
        trade = position or (residue and residue.last_trade)
        is_long = trade and (not position or position.qty > 0)
        if is_spot and qty < 0 and is_long and (residue or trade.paid_in_base or pays_in_base):
            trade.paid_in_base |= pays_in_base and position is not None
            self._sell(trade, fill, -qty, value)
        else:
            self._trade(record, qty, value)
        if position := self.positions.get(place):
            position.paid_in_base |= pays_in_base and position.qty > 0
            position.expiry = record if "expires" in fill else position.expiry

    def _trade(self, record, qty, value):
        fill, place = record.body, _place(record.body)
        position = self.positions.setdefault(place, Position(fill, named_currency(fill)))
        if position.qty * qty < 0:
            qty = self._reduce(position, fill, qty, value)
        if qty and not position.lots:
            position.opener, position.largest, position.paid_in_base = record, 0, False
        if qty:
            position.add(Lot(qty, value), fill, self._is_averaged)
        if not position.lots:
            del self.positions[place]

    def _sell(self, trade, fill, qty, value):
        """A sale by a trade that may leave dust, or that can take from residue."""
        place, pnl, rest = _place(fill), 0, qty
        residue = self._residues.get(place)
        largest = max(trade.largest, trade.qty)
        for source in filter(None, (trade, residue and residue.unsold)):
            taken = min(rest, max(source.qty, 0))
            pnl, rest = plus(pnl, source.close_oldest(taken, value)), rest - taken
        if rest:
            trade.add(Lot(-rest, value), trade.contract, self._is_averaged)
        trade.largest = largest  # what it oversold, it never held
        self._book("realized", pnl, fill)
        trade.trade_pnl = plus(trade.trade_pnl, pnl)

        left, lot = abs(trade.qty), number(fill.get("lot_size", 0))
        is_small = left <= number(self._policy.dust) * trade.largest or left < lot
        is_dust = not left or (trade.paid_in_base and is_small)
        has_ended = is_dust or trade.qty < 0 or place not in self.positions
        if has_ended and residue is None:
            pools = (Position(trade.contract, trade.currency) for _ in range(2))
            residue = self._residues[place] = Residue(*pools)
        if self._policy.trade == "closing_fill":
            if rest < qty:
                self._book_trade(trade, fill)
            trade.trade_pnl = 0
        elif has_ended:
            self._book_trade(trade, fill)
            if residue.entry is None:
                residue.entry = len(self.entries) - 1
            else:  # It is the same trade, and it ended when it first did.
                ended_at = self.entries[residue.entry].ts
                self.entries[residue.entry] = self.entries.pop()._replace(ts=ended_at)
        if has_ended and trade.qty < 0 and not is_dust:
            trade.trade_pnl, trade.largest, trade.paid_in_base = 0, 0, False
            self.positions[place], residue.last_trade, residue.entry = trade, None, None
        elif has_ended:
            self.positions.pop(place, None)
            residue.last_trade = trade

    def _settlement(self, record):
        """It is a fill of whatever is held. Residue goes at the same price, and is no trade."""
        body, place = record.body, _place(record.body)
        position, residue = self.positions.get(place), self._residues.pop(place, None)
        terms = {k: v for k, v in (position.contract if position else {}).items() if k in _TERMS}
        fill = {"currency": position and position.currency} | body | terms | {"type": "fill"}
        if position:
            fill |= {"side": "sell" if position.qty > 0 else "buy", "qty": abs(position.qty)}
            self._fill(replace(record, body=fill))
            self._residues.pop(place, None)
        elif fee := number(body.get("fee", 0)):
            self._book("fee", fee, fill)
            self.cash.move(fill, -fee)
            if self._policy.fees == "net":
                self._book("realized", -fee, fill)
        for part in residue.parts if residue else ():
            self.cash.trade(fill | {"fee": 0}, -part.qty)
            self._book("volume", abs(part.qty * number(body["price"])), fill)
            self._book("realized", part.pnl_at(number(body["price"])), fill)

    def _reduce(self, position, fill, qty, value):
        """Returns the quantity that is left over for a flip."""
        closed = min(qty, -position.qty, key=abs)
        position.largest = max(position.largest, abs(position.qty))
        pnl = position.close_oldest(-closed, value)
        self._book("realized", pnl, fill)
        position.trade_pnl = plus(position.trade_pnl, pnl)
        if not position.lots or self._policy.trade == "closing_fill":
            self._book_trade(position, fill)
            position.trade_pnl = 0
        return qty - closed

    def _close(self, close):
        self._note_activity(close)
        self.cash.move(close, number(close["pnl"]))
        self._book("realized", number(close["pnl"]), close)
        self._book("trade", number(close["pnl"]), close)

    def _cash(self, cash):
        """Cash on an open position belongs to its trade, and so is booked in its currency."""
        amount, position = number(cash["amount"]), self.positions.get(_place(cash))
        self.cash.move(cash, amount, cash.get("currency") or (position and position.currency))
        if self._policy.fees == "gross":
            return
        if position is None:
            self._book("realized", amount, cash)
        elif position.currency is None:
            self._book("realized", amount, cash)
            share = known_bugs.cash_in_unnamed_currency(amount)
            position.trade_pnl = plus(position.trade_pnl, share)
        else:
            cash = {"currency": position.currency} | cash
            share = times(amount, rate(cash["currency"], position.currency, self._policy, cash))
            position.trade_pnl = plus(position.trade_pnl, share)
            if share is None:
                self._book("realized", amount, cash)
            else:
                self._book("realized", share, cash, position.currency)

    def _balance(self, record, is_adopted):
        """An adopted shortfall is a realized loss, and a surplus is a transfer."""
        balance, listed = record.body, record.body.get("valued_at", {})
        stated, unlisted_futures = number(balance["amount"]), []
        pairs = {symbol for symbol in listed if symbol.endswith(f"/{balance['currency']}")}
        for (account, symbol), held in self.positions.items():
            if is_spot_pair(held.contract):
                continue
            if wallet_of(held.contract) == wallet_of(balance) and symbol in listed:
                stated -= held.qty * unit_value(held.contract, number(listed[symbol]))
                pairs.discard(symbol)
            elif wallet_of(held.contract) == wallet_of(balance) and symbol.endswith("PERP"):
                unlisted_futures.append((account, symbol))
        for pair in pairs:
            stated -= self.cash.held(wallet_of(balance, pair.split("/")[0])) * number(listed[pair])
        if not self.cash.state(record, stated) or not is_adopted:
            return
        closed = [self.positions.pop(place) for place in unlisted_futures]
        for future in closed:
            self.cash.move(balance, sum(lot.qty * lot.cost for lot in future.lots))
        if loss := self.cash.adopt(balance, stated):
            self._book("realized", loss, balance)
        for future in closed:
            self._book("trade", future.trade_pnl + loss, balance)

    def _split(self, split):
        self.splits[split["symbol"]] = split["ts"]
        is_for_all = self._is_corrected and "account" not in split
        for (account, symbol), position in (*self.positions.items(), *self.residue_held()):
            is_named = symbol == split["symbol"] and (is_for_all or account == split.get("account"))
            if is_named and not (self._is_corrected and position.split_at == split["ts"]):
                position.split(number(split["ratio"]))
                position.split_at = split["ts"]

    def _statement(self, record, is_adopted):
        """The first statement is an opening balance. A later one counts only if it is adopted."""
        statement, place = record.body, _place(record.body)
        held, residue = self.positions.get(place), self._residues.get(place)
        is_adopted |= place not in self._started
        self._started.add(place)
        difference = number(statement["qty"]) - sum(each.qty for each in (held, residue) if each)
        has_other_terms = self._is_corrected and held and held.differs_from(statement)
        agrees = not difference and not has_other_terms

        earlier = [m for m in self.mismatches if not m.opener and _place(m.record.body) == place]
        if not self._is_corrected:
            self.mismatches = [m for m in self.mismatches if m not in earlier]
        elif agrees or is_adopted:
            for mismatch in earlier:
                mismatch.is_overtaken = True
        elif any(m.difference == difference and not m.is_overtaken for m in earlier):
            return
        if is_adopted and not agrees:
            self._adopt(record, keeps_lots=not has_other_terms)
        elif not agrees:
            self.mismatches.append(Mismatch(record, difference))
            return
        if "expires" in statement and place in self.positions:
            self.positions[place].expiry = record

    def _adopt(self, record, keeps_lots):
        statement, place, stated = record.body, _place(record.body), number(record.body["qty"])
        position = self.positions.pop(place, None) or Position(statement, named_currency(statement))
        if residue := self._residues.get(place):
            if 0 <= residue.qty <= stated:
                stated -= residue.qty
            elif self._residues.pop(place).parts:
                self._book("realized", None, statement, residue.unsold.currency)
        is_gone = stated * position.qty <= 0
        if self._is_corrected and position.lots and (is_gone or abs(stated) < abs(position.qty)):
            self._book("realized", None, statement, position.currency)
            if is_gone or self._policy.trade == "closing_fill":
                self._book("trade", None, statement, position.currency)
            elif self._policy.since is None or statement["ts"] > self._policy.since:
                position.trade_pnl = None
        position.restate(record, stated, self._is_averaged, keeps_lots)
        if position.lots:
            self.positions[place] = position
