"""The bulk of an engine's state, in pages that its runner may keep on disk.

The core treats a page as changed only once it is stored again, and holds none between steps.
"""

from collections.abc import Iterator, MutableMapping
from decimal import Decimal
from functools import cached_property
from typing import TypeVar

from msgspec import Struct, field

from fillgate_core.entries import Entry
from fillgate_core.ledger.ledger import Ledger
from fillgate_core.skill.betting import Reading
from fillgate_core.skill.market import Prices
from fillgate_core.skill.measures import Totals
from fillgate_core.skill.rows import Call

Identity = tuple[type, str, str, str]
"""Type, account, symbol and id. With the page's agent and day, it identifies a record."""


class EvidenceDay(Struct, dict=True, array_like=True, tag="evidence"):
    """One agent's evidence on one UTC date."""

    entries: list[Entry] = []
    """In time order."""
    set_aside: list[Entry] = []
    """Busts and busted fills: they fold to nothing, but their repeats must be recognised."""
    busted: list[tuple[str, str, str]] = []
    """Account, symbol and id of busted fills that have yet to arrive."""

    @cached_property
    def by_identity(self) -> dict[Identity, Entry]:
        return {
            (type(entry), entry.account, entry.symbol, entry.id): entry
            for entry in self._all()
            if entry.id is not None
        }

    def _all(self) -> Iterator[Entry]:
        yield from self.entries
        yield from self.set_aside

    def weight(self) -> int:
        return 1 + len(self.entries) + len(self.set_aside)


class MarkDay(Struct, array_like=True, tag="marks"):
    """One symbol's marks on one UTC date, in time order."""

    times: list[int] = []
    prices: list[Decimal] = []

    def weight(self) -> int:
        return 1 + len(self.times) // 4


class ClaimDay(Struct, array_like=True, tag="claims"):
    """Digests of the claims with an id that one agent sent on one UTC date."""

    digests: dict[bytes, None] = {}  # a set, but with one order

    def weight(self) -> int:
        return 1 + len(self.digests) // 4


class BarDay(Struct, array_like=True, tag="bars"):
    """Every symbol's bar for one date."""

    by_symbol: dict[str, Prices] = {}

    def weight(self) -> int:
        return 1 + len(self.by_symbol)


class CallDay(Struct, array_like=True, tag="calls"):
    """One agent's decisions on one UTC date."""

    by_symbol: dict[str, list[Call]] = {}

    def weight(self) -> int:
        return 1 + len(self.by_symbol)


class ScoredSession(Struct, array_like=True, tag="scored"):
    """One agent's running totals by horizon, and its skill test, after one session."""

    totals: dict[int, Totals] = {}
    reading: Reading = field(default_factory=Reading)

    def weight(self) -> int:
        return 4 + 4 * len(self.totals)


Page = EvidenceDay | MarkDay | ClaimDay | BarDay | CallDay | ScoredSession | Ledger
PageKey = tuple[str, str, int]
"""The kind of page, whose it is, and its number: a day, or a count of what is folded."""
Pages = MutableMapping[PageKey, Page]

P = TypeVar("P", bound=Page)


def page_or_new(pages: Pages, key: PageKey, kind: type[P]) -> P:
    page = pages.get(key)
    if page is None:
        return kind()
    if not isinstance(page, kind):
        raise TypeError(f"page {key} is not a {kind.__name__}")
    return page
