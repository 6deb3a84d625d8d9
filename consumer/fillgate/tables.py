"""Plain text for a terminal, in which nobody's words can act as control codes."""

from collections.abc import Sequence
from decimal import Decimal

from fillgate_core.arithmetic import exact
from fillgate_core.scorecard import Value, spell

_SHOWN_PLACES = 8


def printable(text: str) -> str:
    return text if text.isprintable() else "".join(map(_escaped, text))


def table(rows: Sequence[Sequence[str]], align: str) -> list[str]:
    """Indented lines. `align` has `<` or `>` for each column."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [
        "".join(f"  {c:{a}{w}}" for c, a, w in zip(row, align, widths, strict=True)).rstrip()
        for row in cells
    ]


@exact
def shown(value: Value | None) -> str:
    if isinstance(value, Decimal):
        return "unknown" if value.is_nan() else spell(round(value, _SHOWN_PLACES))
    return spell(value)


def _escaped(character: str) -> str:
    return character if character.isprintable() else ascii(character)[1:-1]
