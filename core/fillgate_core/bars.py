"""Daily bars by date."""

from bisect import insort
from datetime import date

from fillgate_core.pages import BarDay, Pages, page_or_new
from fillgate_core.skill.market import Market, Prices
from fillgate_schemas.prices import Bar


class Bars:
    def __init__(self, pages: Pages, days: list[date]) -> None:
        self._pages = pages
        self._days = days
        self._market: Market | None = None

    def add(self, bar: Bar) -> None:
        """Of two bars for one symbol and date, the later in the log stands."""
        page = self._page(bar.date)
        if not page.by_symbol:
            insort(self._days, bar.date)
        page.by_symbol[bar.symbol] = Prices.of(bar)
        self._pages["bars", "", bar.date.toordinal()] = page
        self.let_go()

    def market(self) -> Market:
        """One for all agents, so that they share what it works out."""
        if self._market is None:
            self._market = Market(self._days, lambda day: self._page(day).by_symbol)
        return self._market

    def let_go(self) -> None:
        self._market = None

    def _page(self, day: date) -> BarDay:
        return page_or_new(self._pages, ("bars", "", day.toordinal()), BarDay)
