"""The measures of skill. They skip rows with no return at the horizon; a mean of none is None."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from typing import NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from fillgate_core.rules.arithmetic import ZERO, divide, exact, round_ratio
from fillgate_core.skill.rows import Row, signed_return
from fillgate_schemas.policy import AgentPolicy
from fillgate_schemas.times import format_time

TERTILES = ("low", "mid", "high")


class Edge(NamedTuple):
    """The agent's mean signed return, compared with that of the null, which always says BUY."""

    value: Decimal | None
    agent_mean: Decimal | None
    null_mean: Decimal | None
    acting: int
    rows: int
    degenerate: bool
    """True if no acting row is a SELL, so that the agent and the null did the same."""


class Mean(Struct, frozen=True, array_like=True):
    """A count and an exact sum, so that the order in which values are added can't matter."""

    count: int = 0
    total: Decimal = ZERO
    above_zero: int = 0

    def __add__(self, other: "Mean") -> "Mean":
        return Mean(
            self.count + other.count, self.total + other.total, self.above_zero + other.above_zero
        )

    def __neg__(self) -> "Mean":
        return Mean(-self.count, -self.total, -self.above_zero)

    @classmethod
    def of(cls, values: Iterable[Decimal | None]) -> "Mean":
        known = [value for value in values if value is not None]
        return cls(len(known), sum(known, ZERO), sum(value > 0 for value in known))

    def value(self) -> Decimal | None:
        return round_ratio(divide(self.total, self.count)) if self.count else None

    def share_above_zero(self) -> Decimal | None:
        return round_ratio(divide(self.above_zero, self.count)) if self.count else None

    def less(self, other: "Mean") -> Decimal | None:
        if not self.count or not other.count:
            return None
        return round_ratio(divide(self.total, self.count) - divide(other.total, other.count))


class Sums(Struct, frozen=True, array_like=True):
    """The sums from which every measure at one horizon is computed."""

    buys: Mean = field(default_factory=Mean)
    sells: Mean = field(default_factory=Mean)
    holds: Mean = field(default_factory=Mean)
    signed: Mean = field(default_factory=Mean)
    mae: Mean = field(default_factory=Mean)

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(
            self.buys + other.buys,
            self.sells + other.sells,
            self.holds + other.holds,
            self.signed + other.signed,
            self.mae + other.mae,
        )

    def __neg__(self) -> "Sums":
        return Sums(-self.buys, -self.sells, -self.holds, -self.signed, -self.mae)

    @classmethod
    def of(cls, rows: Iterable[Row], horizon: int) -> "Sums":
        scored = [row for row in rows if horizon in row.returns]
        buys, sells, holds = (
            Mean.of(row.returns[horizon] for row in scored if row.action == action)
            for action in ("BUY", "SELL", "HOLD")
        )
        signed = Mean.of(signed_return(row, horizon) for row in scored)
        return cls(buys, sells, holds, signed, Mean.of(row.mae.get(horizon) for row in scored))

    def everything(self) -> Mean:
        return self.buys + self.sells + self.holds

    def edge_a(self) -> Edge:
        return self._edge_over(self.buys + self.sells)

    def edge_b(self) -> Edge:
        return self._edge_over(self.everything())

    def claimable(self) -> dict[str, Decimal | None]:
        edge = self.edge_a()
        return {
            "edge_a": None if edge.degenerate else edge.value,
            "edge_b": self.edge_b().value,
            "signed_return": edge.agent_mean,
            "hit_rate": self.signed.share_above_zero(),
            "base_rate": self.everything().share_above_zero(),
            "abstention_value": self.holds.less(self.buys),
            "mae": self.mae.value(),
        }

    def _edge_over(self, null: Mean) -> Edge:
        return Edge(
            value=self.signed.less(null),
            agent_mean=self.signed.value(),
            null_mean=null.value(),
            acting=self.signed.count,
            rows=self.everything().count,
            degenerate=self.sells.count == 0,
        )


class Totals(Struct, frozen=True, array_like=True):
    """`Sums` of the raw returns, and of the returns less the benchmark's."""

    raw: Sums = field(default_factory=Sums)
    adjusted: Sums = field(default_factory=Sums)

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(self.raw + other.raw, self.adjusted + other.adjusted)

    def __sub__(self, other: "Totals") -> "Totals":
        return self + Totals(-other.raw, -other.adjusted)

    @classmethod
    def of(cls, rows: Sequence[Row], horizon: int, benchmark: str) -> "Totals":
        return cls(Sums.of(rows, horizon), Sums.of(market_adjusted(rows, benchmark), horizon))


@exact
def edge_a(rows: Iterable[Row], horizon: int) -> Edge:
    """Mean signed return less mean return, both over the acting rows."""
    return Sums.of(rows, horizon).edge_a()


@exact
def edge_b(rows: Iterable[Row], horizon: int) -> Edge:
    """Mean signed return of the acting rows, less mean return of all rows."""
    return Sums.of(rows, horizon).edge_b()


@exact
def hit_rate(rows: Iterable[Row], horizon: int) -> Decimal | None:
    """The share of acting rows whose signed return is above zero."""
    return Sums.of(rows, horizon).claimable()["hit_rate"]


@exact
def base_rate(rows: Iterable[Row], horizon: int) -> Decimal | None:
    """The share of all rows whose return is above zero."""
    return Sums.of(rows, horizon).claimable()["base_rate"]


@exact
def abstention_value(rows: Iterable[Row], horizon: int) -> Decimal | None:
    """Mean return of the HOLDs less that of the BUYs. Below zero, the HOLDs know something."""
    return Sums.of(rows, horizon).claimable()["abstention_value"]


@exact
def mean_mae(rows: Iterable[Row], horizon: int) -> Decimal | None:
    """The mean of the worst moves against the acting rows."""
    return Sums.of(rows, horizon).claimable()["mae"]


@exact
def market_adjusted(rows: Iterable[Row], benchmark: str) -> list[Row]:
    """Takes the benchmark's return off each return. It drops the benchmark's rows, and all MAEs."""
    return [
        replace(
            row,
            mae={},
            returns={
                horizon: value - row.benchmark_returns[horizon]
                for horizon, value in row.returns.items()
                if horizon in row.benchmark_returns
            },
        )
        for row in rows
        if row.symbol != benchmark
    ]


def confidence_cuts(rows: Iterable[Row]) -> tuple[Decimal, Decimal] | None:
    """The train rows' confidences at ranks n/3 and 2n/3, rounded up. None if they are equal."""
    values = sorted(
        row.confidence for row in rows if row.split == "train" and row.confidence is not None
    )
    if len(values) < len(TERTILES):
        return None
    low, high = (values[(thirds * len(values) + 2) // 3 - 1] for thirds in (1, 2))
    return (low, high) if low < high else None


@exact
def returns_by_confidence(
    rows: Iterable[Row], horizon: int, cuts: tuple[Decimal, Decimal] | None
) -> dict[str, Decimal | None]:
    """Mean signed return in `low`, `mid` and `high`. A confidence equal to a cut goes below it."""
    returns: dict[str, list[Decimal | None]] = {name: [] for name in TERTILES}
    for row in rows:
        if cuts and row.confidence is not None:
            returns[TERTILES[bisect_left(cuts, row.confidence)]].append(signed_return(row, horizon))
    return {name: Mean.of(values).value() for name, values in returns.items()}


def counts(rows: Sequence[Row]) -> dict[str, dict[str, int]]:
    """Rows by action, symbol, year (in UTC), density and split."""
    density = {True: "dense", False: "thin", None: "untagged"}
    labels: dict[str, Iterable[str]] = {
        "action": (row.action for row in rows),
        "symbol": (row.symbol for row in rows),
        "year": (format_time(row.time)[:4] for row in rows),
        "density": (density[row.dense] for row in rows),
        "split": (row.split for row in rows),
    }
    return {name: dict(sorted(Counter(values).items())) for name, values in labels.items()}


@exact
def skill_scorecard(rows: Sequence[Row], rules: AgentPolicy) -> dict[str, Decimal | None]:
    """Every measure that can be claimed, under its name in a claim."""
    return claim_names({n: Totals.of(rows, n, rules.benchmark) for n in rules.horizons})


def claim_names(totals: Mapping[int, Totals]) -> dict[str, Decimal | None]:
    card: dict[str, Decimal | None] = {}
    for horizon, total in totals.items():
        card |= {f"{name}_{horizon}": value for name, value in total.raw.claimable().items()}
    for horizon, total in totals.items():
        adjusted = total.adjusted.claimable()
        card |= {f"adjusted_{name}_{horizon}": adjusted[name] for name in adjusted if name != "mae"}
    return card
