"""Every rule set that a log may have run under, with a named switch for each difference.

A switch defaults to what the newest rules do. A released entry must never change, or the logs
written under it would stop replaying. No other module compares version numbers.
"""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from fillgate_schemas import rules1
from fillgate_schemas.presets import PRESETS


@dataclass(frozen=True)
class _Everything:
    def __contains__(self, name: object) -> bool:
        return True


@dataclass(frozen=True)
class BookRules:
    """The switches that change the books. When one changes, all evidence is folded again."""

    checks_contract_terms: bool = True
    checks_expiry: bool = True
    keeps_residue: bool = True
    mismatches_hold: bool = True
    dropped_pnl_is_unknown: bool = True
    splits_every_account: bool = True
    splits_outdate_marks: bool = True
    counts_days_exactly: bool = True
    rounding_error_is_no_money: bool = True
    keeps_cash: bool = True
    values_at_closes: bool = True
    reads_at_least: bool = True


@dataclass(frozen=True)
class RuleSet:
    version: int
    revision: int = 0
    """A revision moves no gate, so a log takes it without an operator's upgrade."""

    # What it can read.
    evidence_types: Container[str] = _Everything()
    evidence_fields: Container[str] = _Everything()
    commands: Container[str] = _Everything()
    policy_keys: Container[str] = _Everything()
    metrics: Container[str] = _Everything()
    presets: Mapping[str, Mapping[str, Any]] = field(default_factory=lambda: PRESETS)

    books: BookRules = BookRules()
    parks_unknown_evidence: bool = True
    refolds_gradually: bool = True
    keeps_zones: bool = True
    policies_read_back: bool = True
    bust_look_back_days: int = 7
    busts_time_out: bool = True
    final_must_be_latest: bool = True
    tolerance_follows_currency: bool = True
    tolerance_needs_no_rounding: bool = True
    restates_figures: bool = True
    decisions_can_repeat: bool = True
    unknown_agents_lapse: bool = True
    names_gaps: bool = True
    budgets_work: bool = True

    @property
    def name(self) -> tuple[int, int]:
        return self.version, self.revision

    @property
    def can_upgrade(self) -> bool:
        return self.version < NEWEST.version

    def is_later_than(self, other: "RuleSet") -> bool:
        return self.name > other.name

    def revised(self, limit: "RuleSet") -> "RuleSet":
        """The last revision of this version that is no later than `limit`."""
        revisions = [
            rules
            for rules in RULE_SETS.values()
            if rules.version == self.version and not rules.is_later_than(limit)
        ]
        return max([self, *revisions], key=lambda rules: rules.name)

    def upgraded(self, version: int, limit: "RuleSet") -> "RuleSet | None":
        """The rules that an upgrade to `version` leads to, or None if it changes nothing."""
        target = RULE_SETS.get((version, 0), self)
        return target if target.is_later_than(self) and not target.is_later_than(limit) else None


RULES_1 = RuleSet(
    version=1,
    evidence_types=rules1.EVIDENCE_TYPES,
    evidence_fields=rules1.EVIDENCE_FIELDS,
    commands=rules1.COMMANDS,
    policy_keys=rules1.POLICY_KEYS,
    metrics=rules1.METRICS,
    presets=rules1.PRESETS,
    books=BookRules(
        checks_contract_terms=False,
        checks_expiry=False,
        keeps_residue=False,
        mismatches_hold=False,
        dropped_pnl_is_unknown=False,
        splits_every_account=False,
        splits_outdate_marks=False,
        counts_days_exactly=False,
        rounding_error_is_no_money=False,
        keeps_cash=False,
        values_at_closes=False,
        reads_at_least=False,
    ),
    parks_unknown_evidence=False,
    refolds_gradually=False,
    keeps_zones=False,
    policies_read_back=False,
    bust_look_back_days=0,
    busts_time_out=False,
    final_must_be_latest=False,
    tolerance_follows_currency=False,
    tolerance_needs_no_rounding=False,
    restates_figures=False,
    decisions_can_repeat=False,
    unknown_agents_lapse=False,
    names_gaps=False,
    budgets_work=False,
)
"""Release 1.0.0, faults included."""

RULES_1_REVISED = replace(
    RULES_1,
    revision=1,
    commands=rules1.COMMANDS | {"upgrade"},
    parks_unknown_evidence=True,
    refolds_gradually=True,
)
"""Rules 1 while an upgrade is waiting. A log takes it at the first step that needs it, so until
then release 1.0.0 can still take the log back.
"""

NEWEST = RuleSet(version=2)
"""Release 2.0.0."""

RULE_SETS = {rules.name: rules for rules in (RULES_1, RULES_1_REVISED, NEWEST)}
