"""Books kept from a file's records. Unlike a log, a file has no receipt times and no clock."""

from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from fillgate_core.capital.curve import Curve
from fillgate_core.capital.figures import capital_figures
from fillgate_core.evidence.entries import UNDATED, Bust, Entry, to_entry
from fillgate_core.evidence.plain_records import read_plain_fill
from fillgate_core.evidence.store import (
    Outcome,
    Search,
    ambiguous_bust_cause,
    conflict_cause,
    unmatched_bust_cause,
)
from fillgate_core.ledger.expiry import expiries
from fillgate_core.ledger.history import History, HistoryState
from fillgate_core.ledger.scorecard import Scorecard, scorecard
from fillgate_core.market.quotes import MarketData, PriceChanges, Quotes, note_change
from fillgate_core.pages import Pages
from fillgate_core.rules.definitions import Definitions
from fillgate_schemas.evidence import Fill, Watermark, parse_evidence
from fillgate_schemas.policy import Policy
from fillgate_schemas.prices import PRICE_MODELS, Bar, Mark, parse_price
from fillgate_schemas.wire import Problem

_FILL_FIELDS = frozenset(Fill.model_fields)
_encode = msgspec.json.Encoder(decimal_format="number").encode


class Journal:
    def __init__(self, policy: Policy, pages: Pages | None = None) -> None:
        self.policy = policy
        self._pages = {} if pages is None else pages
        self._unsaved: set[History] = set()
        self.histories: dict[str, History] = {}
        self.market = MarketData.empty()
        self.has_marks = False
        self._last_record = 0
        self._price_changes: PriceChanges = {}
        self._watermark = -1
        self._busts: list[tuple[History, Search]] = []

    @property
    def end(self) -> int:
        """The latest time in the journal, which stands in for the present.

        A daily bar counts only beside funding. Otherwise it is there to score decisions.
        """
        last_day = self.market.bars.last_day
        funded = [name for name, history in self.histories.items() if history.is_funded]
        quotes = (Quotes.of(self.market, self.policy.for_agent(name)) for name in funded)
        closes = [each.close_of(last_day) for each in quotes] if last_day else []
        return max([self._last_record, *closes])

    def add(self, index: int, document: Mapping[str, Any], dated: bool = True) -> Problem | None:
        """Adds evidence or a price. `index` is its place in the file, and breaks ties."""
        if plain := _as_plain_fill(document, index):
            return self._file(*plain, dated)
        is_price = str(document.get("type")).lower() in PRICE_MODELS
        message = parse_price(document) if is_price else parse_evidence(document, self.policy.rules)
        match message:
            case Problem():
                return message
            case Bar():
                self.market.bars.add(message)
                note_change(self._price_changes, message)
                return None
            case Watermark():
                self._watermark = max(self._watermark, message.ts.ns)
                return None
        if isinstance(message, Mark):
            self._last_record = max(self._last_record, message.ts.ns)
            self.market.marks.add(message.symbol, message.ts.ns, message.price)
            note_change(self._price_changes, message)
            self.has_marks = True
            return None
        return self._file(message.agent, to_entry(message, index, 0), dated)

    def save(self) -> None:
        """Hands what has been added to the pages, so that they may put it away."""
        while self._unsaved:
            self._unsaved.pop().evidence.save()

    def _file(self, agent: str, entry: Entry, dated: bool) -> Problem | None:
        self._last_record = max(self._last_record, entry.ts)
        self._unsaved.add(history := self.history(agent))
        if not dated:
            entry = replace(entry, written_day=UNDATED)
        outcome = history.evidence.add(entry)
        if outcome is Outcome.CONFLICT:
            return Problem(conflict_cause(entry))
        if isinstance(entry, Bust) and outcome is Outcome.NEW:
            search = history.evidence.search_for(entry, self.policy.rules.bust_look_back_days)
            self._busts.append((history, search))
        return None

    def history(self, agent: str) -> History:
        if self._price_changes:
            for history in self.histories.values():
                history.reprice(self._price_changes)
            self._price_changes = {}
        if agent not in self.histories:
            definitions = Definitions.of(self.policy.for_agent(agent))
            self.histories[agent] = History(
                agent, definitions, self._pages, HistoryState(), self.market
            )
        return self.histories[agent]

    def faults(self) -> list[tuple[int, str]]:
        """The index and cause of each fault that shows only once every record has been added."""
        faults, end = [], self.end
        for agent in self.histories:
            ledger = self.history(agent).head()
            faults += [(offset, mismatch.cause) for offset, mismatch in ledger.mismatches.items()]
            faults += [
                (expiry.entry.offset, expiry.cause)
                for expiry in expiries(ledger, self.policy.for_agent(agent))
                if expiry.overdue_at <= end
            ]
        faults += [
            (search.bust.offset, ambiguous_bust_cause(search))
            for history, search in self._busts
            if len(history.evidence.matches(search)) > 1
        ]
        return faults + self.unmatched_busts(overdue=True)

    def unmatched_busts(self, overdue: bool) -> list[tuple[int, str]]:
        """The index and cause of each bust that names no fill.

        With `overdue`, these are the busts that a watermark has passed. Without it, they are the
        others, whose fill might be in another file.
        """
        return [
            (search.bust.offset, unmatched_bust_cause(search))
            for history, search in self._busts
            if not history.evidence.matches(search)
            and overdue == (search.bust.ts <= self._watermark)
        ]

    def scorecard(
        self, agent: str, as_of: int | None = None, since: int | None = None
    ) -> Scorecard:
        at = self.end if as_of is None else as_of
        history, policy = self.history(agent), self.policy.for_agent(agent)
        quotes = Quotes.of(self.market, policy).current(at)
        card = scorecard(history.at(at, since), policy, quotes)
        if history.is_funded:
            card |= capital_figures(history, Curve.temporary(history, since), policy, at, quotes)
        return card


def _as_plain_fill(document: Mapping[str, Any], index: int) -> tuple[str, Entry] | None:
    """The engine's fast path shares the names and amounts that recur, which halves the memory."""
    try:
        value = _encode({key: document[key] for key in _FILL_FIELDS.intersection(document)})
    except (TypeError, UnicodeEncodeError):
        return None
    plain = read_plain_fill(value, index, 0)
    return plain and (plain[0], plain[2])
