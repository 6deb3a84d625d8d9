"""Which agents a new price can affect: those for which a price of that time or later was needed."""

from collections import defaultdict
from collections.abc import Mapping

from fillgate_core.market.quotes import PriceChanges


class PriceIndex:
    def __init__(self) -> None:
        self._needs: dict[str, dict[str, int]] = defaultdict(dict)
        """By symbol and then by agent, the latest time whose price was needed."""
        self._latest: dict[str, int] = {}

    def add_agent(self, name: str, needs: Mapping[str, int]) -> None:
        for symbol, at in needs.items():
            self._add(name, symbol, at)

    def note(self, name: str, needs: dict[str, int], symbol: str, at: int) -> None:
        """`needs` is the agent's own part, which is kept in its state."""
        if at > needs.get(symbol, -2):
            needs[symbol] = at
            self._add(name, symbol, at)

    def affected(self, changes: PriceChanges) -> dict[str, PriceChanges]:
        by_agent: dict[str, PriceChanges] = defaultdict(dict)
        for symbol, at in changes.items():
            if at <= self._latest.get(symbol, at - 1):
                for name, needed_at in self._needs[symbol].items():
                    if at <= needed_at:
                        by_agent[name][symbol] = at
        return by_agent

    def _add(self, name: str, symbol: str, at: int) -> None:
        self._needs[symbol][name] = at
        self._latest[symbol] = max(at, self._latest.get(symbol, at))
