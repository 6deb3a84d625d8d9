"""Decimal arithmetic with one precision and rounding, whatever the caller's context.

Sums and products are exact. Only division rounds, to 60 digits. Figures are reported to 28 places,
so a division's rounding error can never turn a break-even into a win.
"""

from collections.abc import Callable
from decimal import MAX_EMAX, MIN_EMIN, ROUND_HALF_EVEN, Context, Decimal, getcontext, setcontext
from functools import wraps
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")

ZERO = Decimal(0)
ONE = Decimal(1)
UNKNOWN = Decimal("NaN")
"""An amount that the evidence doesn't give. Whatever is computed from it is unknown too."""

_EXACT = Context(prec=1000, rounding=ROUND_HALF_EVEN, Emin=MIN_EMIN, Emax=MAX_EMAX, traps=[])
_DIVISION = Context(prec=60, rounding=ROUND_HALF_EVEN, Emin=MIN_EMIN, Emax=MAX_EMAX, traps=[])
_MONEY_PLACES = Decimal("1e-28")
_RATIO_PLACES = Decimal("1e-18")

divide = _DIVISION.divide
compound = _DIVISION.multiply
"""A product that rounds as division does, for a chain of returns that would otherwise grow long."""
sqrt, ln, exp = _DIVISION.sqrt, _DIVISION.ln, _DIVISION.exp


def exact(function: Callable[P, R]) -> Callable[P, R]:
    """Runs `function` in the core's decimal context. Put it on every entry point that computes."""

    @wraps(function)
    def in_context(*args: P.args, **kwargs: P.kwargs) -> R:
        callers = getcontext()
        if callers is _EXACT:
            return function(*args, **kwargs)
        setcontext(_EXACT)
        try:
            return function(*args, **kwargs)
        finally:
            setcontext(callers)

    return in_context


def round_money(amount: Decimal) -> Decimal:
    return _EXACT.quantize(amount, _MONEY_PLACES)


def round_ratio(ratio: Decimal) -> Decimal:
    return ratio.quantize(_RATIO_PLACES, context=_EXACT)
