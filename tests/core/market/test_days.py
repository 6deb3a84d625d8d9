"""When a day starts and ends, and which day's return a moment counts in."""

import pytest

from fillgate_core.market.days import Days, instant
from fillgate_schemas.policy import AgentPolicy
from fillgate_schemas.times import parse_moment

NEW_YORK = {"timezone": "America/New_York", "day_start": "17:00"}


@pytest.fixture(autouse=True)
def nothing_cached():
    instant.cache_clear()


def ns(text):
    return parse_moment(text).ns


@pytest.mark.parametrize(
    ("rules", "start", "next_start"),
    [
        ({}, "2026-06-03T00:00Z", "2026-06-04T00:00Z"),
        ({"timezone": "Asia/Tokyo"}, "2026-06-02T15:00Z", "2026-06-03T15:00Z"),
        (NEW_YORK, "2026-06-03T21:00Z", "2026-06-04T21:00Z"),
        pytest.param(NEW_YORK, "2026-03-07T22:00Z", "2026-03-08T21:00Z", id="23 hours"),
        pytest.param(NEW_YORK, "2026-10-31T21:00Z", "2026-11-01T22:00Z", id="25 hours"),
    ],
)
def test_a_day_runs_from_its_start_until_just_before_the_next(rules, start, next_start):
    days, first, last = Days.of(AgentPolicy(**rules)), ns(start), ns(next_start) - 1
    for at in (first, (first + last) // 2, last):
        assert (days.start(at), days.end(at), days.period_end(at)) == (first, last, last)


# 5 June 2026 is a Friday.
@pytest.mark.parametrize(
    ("day_start", "at", "next_start"),
    [
        ("00:00", "2026-06-05T23:59Z", "2026-06-06T00:00Z"),
        ("00:00", "2026-06-06T00:00Z", "2026-06-09T00:00Z"),
        ("00:00", "2026-06-07T10:00Z", "2026-06-09T00:00Z"),
        ("00:00", "2026-06-08T10:00Z", "2026-06-09T00:00Z"),
        ("12:00", "2026-06-05T13:00Z", "2026-06-06T12:00Z"),
        ("12:00", "2026-06-06T13:00Z", "2026-06-09T12:00Z"),
    ],
)
def test_with_252_periods_a_weekend_joins_the_next_monday(day_start, at, next_start):
    days = Days.of(AgentPolicy(day_start=day_start, periods_per_year=252))
    assert days.period_end(ns(at)) == ns(next_start) - 1


@pytest.mark.parametrize(
    ("at", "next_start"),
    [
        ("2026-06-04T13:00Z", "2026-06-05T12:01Z"),
        ("2026-06-05T13:00Z", "2026-06-08T12:01Z"),
        ("2026-06-07T13:00Z", "2026-06-08T12:01Z"),
    ],
)
def test_a_day_that_starts_after_noon_counts_as_the_next_date(at, next_start):
    days = Days.of(AgentPolicy(day_start="12:01", periods_per_year=252))
    assert days.period_end(ns(at)) == ns(next_start) - 1
