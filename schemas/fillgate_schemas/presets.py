"""Policy presets: the definitions and metric names of well-known bots."""

from typing import Any

PRESETS: dict[str, dict[str, Any]] = {
    "freqtrade": {"cost_basis": "average", "break_even": "win"},
    "nautilus": {"cost_basis": "average", "break_even": "loss"},
}
