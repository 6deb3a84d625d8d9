"""Which reasons hold for an agent. docs/runbook.md has an entry for each."""

from fractions import Fraction
from typing import NamedTuple

from tests.faults.simulator.model import claims
from tests.faults.simulator.model.balances import balanced_at, imbalances, lacks_balance
from tests.faults.simulator.model.books import books_of
from tests.faults.simulator.model.control import has_control_fault, is_halted, is_waived, policy_for
from tests.faults.simulator.model.evidence import agents_with_faults, needed_watermarks
from tests.faults.simulator.model.history import cached
from tests.faults.simulator.model.latch import latched_reasons
from tests.faults.simulator.model.limits import held, passed_now
from tests.faults.simulator.model.prices import prices_of
from tests.faults.simulator.model.rules1 import MayBeUnknown
from tests.faults.simulator.model.scorecard import trading_figures, unrealized_pnl
from tests.faults.simulator.model.size import size
from tests.faults.simulator.model.skill import skill_state
from tests.faults.simulator.model.values import SECOND, UNKNOWN


class Gate(NamedTuple):
    reasons: frozenset
    """The gate is open if there are none."""
    valid_until: int | None
    skill: str | None
    shadow: bool
    enforced: frozenset
    """The reasons that block in spite of shadow."""
    size: Fraction | None = None
    capital: Fraction | None = None
    max_capital: Fraction | None = None
    balanced_at: int | None = None


@cached
def gate(step, agent):
    policy, book = policy_for(step, agent), books_of(step, agent).ledger
    card = trading_figures(book, policy, prices_of(step).latest(step.now, policy))
    standing, skill = claims.standing(step, agent), skill_state(step, agent)
    valid_until = standing and claims.lease_end(step, standing)
    conditions = {
        "STALE_CLAIM": valid_until is not None and step.now >= valid_until,
        "NO_EVIDENCE": card["trades"] < policy.min_trades,
        "BAD_EVIDENCE": _has_bad_evidence(step, agent),
        "UNBALANCED": imbalances(step, agent) or lacks_balance(step, agent),
        "STALE_FEED": _has_stale_feed(step, agent, policy),
        "LIMIT": _is_over_drawdown(card, policy)
        or _is_over_unrealized_loss(step, agent, policy)
        or passed_now(step, agent)
        or held(step, agent)
        or not size(step, agent),
        "NO_EDGE": policy.require_skill and skill != "ESTABLISHED",
        "HALTED": is_halted(step, agent),
    }
    reasons = {reason for reason, holds in conditions.items() if holds}
    reasons |= claims.reasons(step, agent) | latched_reasons(step, agent)
    enforced = reasons & {"HALTED", *["BAD_EVIDENCE"] * has_control_fault(step)}
    shadow = policy.shadow, frozenset(enforced if policy.shadow else ())
    found = Gate(frozenset(reasons), None if reasons else valid_until, skill, *shadow)
    if policy.rules == 1:
        return found
    share, most = 0 if reasons else size(step, agent), policy.max_capital
    return found._replace(
        size=share,
        capital=most and most * share,
        max_capital=most,
        balanced_at=balanced_at(step, agent),
    )


def limit_may_be_unknown(step, agent):
    """Whether rules 1 may block it or not, as `MayBeUnknown` explains."""
    policy, book = policy_for(step, agent), books_of(step, agent).ledger
    view = prices_of(step).latest(step.now, policy)
    limited = (
        (policy.max_drawdown, trading_figures(book, policy, view)["max_drawdown"]),
        (policy.max_unrealized_loss, unrealized_pnl(book, policy, view, for_limit=True)),
    )
    return any(limit is not None and isinstance(x, MayBeUnknown) for limit, x in limited)


def holds(step):
    """The agents of other partitions that have a fault in this one."""
    return agents_with_faults(step) - {None, *step.agents}


def _is_over_drawdown(card, policy):
    limit, figure = policy.max_drawdown, card["max_drawdown"]
    return limit is not None and (figure is UNKNOWN or figure > limit)


def _is_over_unrealized_loss(step, agent, policy):
    if policy.max_unrealized_loss is None:
        return False
    view = prices_of(step).latest(step.now, policy)
    figure = unrealized_pnl(books_of(step, agent).ledger, policy, view, for_limit=True)
    return figure is UNKNOWN or -figure > policy.max_unrealized_loss


def _has_bad_evidence(step, agent):
    has_fault = bool({agent, None} & agents_with_faults(step))
    book, policy = books_of(step, agent).ledger, policy_for(step, agent)
    is_mismatched = any(
        not (mismatch.is_overtaken and is_waived(step, "fills", mismatch.record))
        for mismatch in book.mismatches
    )
    is_overdue = policy.rules == 2 and any(
        step.now >= record.body["expires"] + policy.settlement_grace * SECOND
        and not is_waived(step, "fills", record)
        for record in filter(None, (position.expiry for position in book.positions.values()))
    )
    return has_fault or has_control_fault(step) or is_mismatched or is_overdue


def _has_stale_feed(step, agent, policy):
    oldest_allowed = step.now - policy.max_feed_silence * SECOND
    watermarks = needed_watermarks(step, agent)
    if policy.require_watermarks and not watermarks:
        return True
    return any(ts is None or ts < oldest_allowed for ts in watermarks)
