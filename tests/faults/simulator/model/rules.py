"""The policy's defaults, and the form in which the model is handed a record."""

from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

SECOND = 1000
DAY = 86_400 * SECOND


class Input(NamedTuple):
    offset: int
    received: int
    key: str | None
    body: dict | None
    """None if it is not JSON."""


@dataclass(frozen=True)
class Rules:
    cost_basis: str = "fifo"
    trade: str = "round_trip"
    fees: str = "net"
    break_even: str = "excluded"
    money_tolerance: str = "0.01"
    required: tuple = ("trades", "active_days", "wins", "losses", "win_rate", "realized_pnl")
    settle: int = 2
    claim_ttl: int = 3600
    max_skew: int = 5
    max_feed_silence: int = 60
    max_mark_age: int = 300
    max_claims_per_minute: int = 600
    min_trades: int = 1
    require_watermarks: bool = False
    latch: bool = False
    public_key: str | None = None
    max_drawdown: int | None = None
    max_unrealized_loss: int | None = None


def rules_for(policy, agent):
    keys = policy.get("default", {}) | policy.get("agents", {}).get(agent, {})
    return Rules(**{k: tuple(v) if isinstance(v, list) else v for k, v in keys.items()})


def number(value):
    return value if isinstance(value, int) else Fraction(value)
