"""The bulk of an engine's state, split into pages that its runner may keep on disk.

After changing a page, the core must assign it to its key again, or the change may be lost. The core
keeps no reference to a page between steps.
"""

from collections.abc import MutableMapping
from typing import Protocol, TypeVar


class Page(Protocol):
    def weight(self) -> int:
        """Its size, counted in entries, so that a runner can bound its memory."""


PageKey = tuple[str, str, int]
"""The kind of page, its agent or symbol, and its number: a day, a time or a count."""
Pages = MutableMapping[PageKey, Page]

P = TypeVar("P", bound=Page)


def page_or_new(pages: Pages, key: PageKey, kind: type[P]) -> P:
    page = pages.get(key)
    if page is None:
        return kind()
    if not isinstance(page, kind):
        raise TypeError(f"page {key} is not a {kind.__name__}")
    return page
