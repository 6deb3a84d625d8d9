"""Sorts a stretch of the fills topic into what counts, what is repeated and what is at fault."""

from collections import defaultdict
from datetime import date
from typing import NamedTuple

from tests.faults.simulator.model.rules import DAY, SECOND, number

_NEEDS = {
    "fill": ("symbol", "side", "qty", "price"),
    "close": ("pnl",),
    "open": (),
    "cash": ("amount",),
    "position": ("symbol", "qty"),
    "bust": ("symbol", "ref"),
    "watermark": ("source",),
}
_AMOUNTS = ("qty", "price", "fee", "pnl", "amount")


class Fault(NamedTuple):
    received: int
    agent: str | None


class Evidence:
    """Of `records`, which start at offset zero. `agents` are the partition's own."""

    def __init__(self, records, agents, max_skew):
        self.faults = {}
        self.sources = defaultdict(set)
        self.watermarks, self.retired = {}, set()
        self._firsts, self._unmatched = {}, []
        self._kept, self._busted = [], set()
        for record in records:
            body = record.body or {}
            needs = _NEEDS.get(body.get("type"))
            if needs is None or not all(name in body for name in needs):
                self._fault(record, body.get("agent", record.key))
            elif body["ts"] > record.received + max_skew * SECOND:
                self._fault(record, body.get("agent"))
            elif body["type"] == "watermark":
                self._watermark(body)
            elif body["agent"] not in agents:
                self._fault(record, body["agent"])
            elif self._is_new(record, body):
                self._keep(record, body)
        self.counted = {agent: [] for agent in agents}
        for record in self._kept:
            if _identity(record.body) not in self._busted:
                self.counted[record.body["agent"]].append(record)

    def needed_watermarks(self, agent, rules):
        """One for each source that must vouch for the agent: None where it has sent none."""
        sources = self.sources[agent]
        if rules.require_watermarks and not sources:
            return [None]
        return [
            self.watermarks.get(source)
            for source in sources - self.retired
            if rules.require_watermarks or source in self.watermarks
        ]

    def _fault(self, record, agent):
        self.faults[record.offset] = Fault(record.received, agent)

    def _is_new(self, record, body):
        if "id" not in body:
            return True
        first = self._firsts.setdefault(_identity(body), body)
        if first is not body and _content(first) != _content(body):
            self._fault(record, body["agent"])
        return first is body

    def _keep(self, record, body):
        if "source" in body:
            self.sources[body["agent"]].add(body["source"])
        if body["type"] == "bust":
            self._busted.add(_target(body))
            self._unmatched.append(record)
        else:
            self._kept.append(record)

    def _watermark(self, body):
        source, ts = body["source"], body["ts"]
        self.watermarks[source] = max(ts, self.watermarks.get(source, ts))
        if body.get("final"):
            self.retired.add(source)
        for record in self._unmatched:
            bust = record.body
            is_covered = bust["ts"] <= ts and bust.get("source", source) == source
            if is_covered and _target(bust) not in self._firsts:
                self._fault(record, bust["agent"])


def _identity(body):
    return body["agent"], body["type"], body.get("symbol"), body.get("id"), body["ts"] // DAY


def _target(bust):
    return bust["agent"], "fill", bust["symbol"], bust["ref"], _ref_day(bust)


def _ref_day(bust):
    if "ref_date" not in bust:
        return bust["ts"] // DAY
    return (date.fromisoformat(bust["ref_date"]) - date(1970, 1, 1)).days


def _content(body):
    return [body.get("side"), body.get("ref"), *(number(body.get(name, 0)) for name in _AMOUNTS)]


def last_mark(prices, max_skew, symbol, by=None):
    marks = [
        (record.body["ts"], record.offset, record.body["price"])
        for record in prices
        if record.body is not None
        and record.body["symbol"] == symbol
        and record.body["ts"] <= record.received + max_skew * SECOND
        and (by is None or record.body["ts"] <= by)
    ]
    if not marks:
        return None
    ts, _, price = max(marks)
    return ts, number(price)
