"""`fillgate skill`."""

from fillgate.errors import FillgateError


def skill() -> None:
    """Score decisions against an agent that always says BUY."""
    raise FillgateError("decisions are not scored")
