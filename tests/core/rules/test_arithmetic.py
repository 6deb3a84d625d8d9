from decimal import Decimal, getcontext, localcontext

import pytest

from fillgate_core.rules.arithmetic import (
    compound,
    divide,
    exact,
    exp,
    ln,
    round_money,
    round_ratio,
    sqrt,
)


@exact
def product(one, *, other):
    return one * other


def test_products_are_exact_whatever_the_callers_context():
    large = 10**63 + 1
    with localcontext(prec=3):
        assert product(Decimal(large), other=Decimal(large)) == large**2


def test_one_exact_function_may_call_another():
    square = exact(lambda number: product(number, other=number))
    assert square(Decimal(10**30 + 1)) == (10**30 + 1) ** 2


def test_the_callers_context_is_put_back_even_after_an_error():
    with localcontext(prec=3) as callers:
        with pytest.raises(TypeError):
            product(Decimal(1), other=None)
        assert getcontext() is callers


def test_division_keeps_60_digits():
    assert divide(2, 3) == Decimal("0." + "6" * 59 + "7")


def test_a_chain_of_returns_keeps_60_digits_too():
    assert compound(10**30 + 1, 10**30 + 1) == 10**60 + 2 * 10**30  # the 61st would be a 1


def test_roots_and_powers_are_right_to_about_60_digits():
    with localcontext(prec=200):
        assert abs(sqrt(2) ** 2 - 2) < Decimal("1e-58")
        assert abs(exp(3 * ln(2)) - 8) < Decimal("1e-57")


@pytest.mark.parametrize(
    ("rounded", "places"), [(round_money, 28), (round_ratio, 18)], ids=["money", "ratio"]
)
def test_figures_are_rounded_half_to_even(rounded, places):
    whole = "1" * 40
    for tail, kept in (("15", "2"), ("25", "2"), ("26", "3")):
        zeros = "0" * (places - 1)
        assert rounded(Decimal(f"{whole}.{zeros}{tail}")) == Decimal(f"{whole}.{zeros}{kept}")


@pytest.mark.parametrize("exponent", [999_999, -999_999])
def test_no_chain_of_splits_can_overflow_or_underflow(exponent):
    extreme, squared = Decimal(f"1e{exponent}"), Decimal(f"1e{2 * exponent}")
    assert product(extreme, other=extreme) == squared
    assert divide(extreme, Decimal(f"1e{-exponent}")) == squared


def test_what_cannot_be_worked_out_is_unknown_and_raises_nothing():
    assert divide(0, 0).is_nan()
    assert round_money(Decimal("1e971")) == Decimal("1e971")  # 972 digits and 28 places
    assert round_money(Decimal("1e972")).is_nan()


def test_an_exact_function_gets_its_arguments_at_any_depth():
    add = exact(lambda one, *, other: one + other)
    assert exact(lambda: add(1, other=2))() == add(1, other=2) == 3


def test_a_function_made_exact_keeps_more_digits_than_its_caller():
    assert exact(lambda: Decimal(10**40) + 1)() == 10**40 + 1
