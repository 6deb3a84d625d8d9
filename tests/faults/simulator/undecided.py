"""Ends a seed in which a verdict turns on something that the docs of rules 1 don't fix."""

from tests.faults.simulator.model import claims
from tests.faults.simulator.model.rules1 import MayBeUnknown


class UndecidedError(Exception):
    """The model can't say what follows. Such seeds are counted, and are no failure."""


def stop_if_undecided(step, records):
    for body in records:
        if body["type"] in ("verdict", "restatement") and body["agent"] in step.agents:
            unknown = [metric["name"] for metric in body["metrics"] if metric["recomputed"] is None]
            judged = (c for c in claims.judged(step, body["agent"]) if c.offset == body["offset"])
            figures = (claims.latest(step, c).recomputed.get(n) for c in judged for n in unknown)
            if any(isinstance(figure, MayBeUnknown) for figure in figures):
                raise UndecidedError
