"""Compares everything that one partition commits with the model."""

import json
import re
from collections import Counter
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from hashlib import sha256
from itertools import groupby

from fillgate_schemas.topics import Topic
from tests.faults.simulator.capital_coverage import situations
from tests.faults.simulator.coverage import features_that_mattered
from tests.faults.simulator.invariants import require
from tests.faults.simulator.model import claims, rules1
from tests.faults.simulator.model.audit import Outcome, outcomes
from tests.faults.simulator.model.control import rules_of
from tests.faults.simulator.model.gate import Gate, gate, holds, limit_may_be_unknown
from tests.faults.simulator.model.history import TOPICS, Step
from tests.faults.simulator.model.limits import held, hold_id
from tests.faults.simulator.model.measures import is_measure
from tests.faults.simulator.model.returns import METRICS, RATIOS
from tests.faults.simulator.model.scorecard import current_scorecard
from tests.faults.simulator.model.skill import score
from tests.faults.simulator.model.strangers import places
from tests.faults.simulator.undecided import stop_if_undecided

_EVIDENCE = ("control", "prices", "fills")
_EPOCH, _MILLISECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(milliseconds=1)
_SHARED_FIELDS = (
    *("agent", "state", "reasons", "valid_until", "claim_id", "scorecard", "at"),
    *("size", "capital", "max_capital", "balanced_at"),
)


class PartitionChecker:
    def __init__(self, broker, number, agents, seen, rules):
        self._broker, self._seen = broker, seen
        self._logs = {topic: broker.log(topic, number) for topic in TOPICS}
        self.step = Step(number, agents, rules)
        """The last step that was checked."""
        self.faults, self.latch_ids = [], []
        """The workload's operator reads these to know what to waive and release."""
        self.settled = Counter()
        """How many audit records settle each offset in `claims`."""
        self.heartbeat_at = 0
        self._seq, self.head = 0, "0" * 64
        self._recorded, self._read = self.step, dict.fromkeys(TOPICS, 0)
        self._gates, self._last_event_steps, self._held = {}, {}, set()
        self._limit_causes = {}

    def committed(self, records, now, positions):
        audit, events, heartbeat = [], [], None
        for record in records:
            body = json.loads(record.value)
            if record.topic is Topic.AUDIT:
                require((body["seq"], body["prev"]) == (self._seq, self.head), "chain broken", body)
                self._seq, self.head = self._seq + 1, sha256(record.value).hexdigest()
                audit.append(body | {"hash": self.head})
            elif body["type"] == "gate":
                events.append(body)
            elif body["type"] == "heartbeat":
                heartbeat = body
        _check_events_are_audited(events, [body for body in audit if body["type"] == "gate"])
        for step, group in groupby(audit, key=lambda body: body["step"]):
            read = {topic: step["inputs"][topic]["offset"] for topic in TOPICS}
            self._check_step(_ms(step["at"]), _ms(step["drained_at"]), read, list(group))
        if heartbeat is not None:
            # A stopping owner repeats its last heartbeat, and takes no step to do so.
            follows_a_step = _ms(heartbeat["at"]) > self.heartbeat_at
            self.heartbeat_at = _ms(heartbeat["at"])
            if follows_a_step and not audit:
                # A step that reads one of the partition's claims is always recorded.
                read = self._read | {topic: positions[topic] for topic in _EVIDENCE}
                self._check_step(now, self.heartbeat_at, read, [])
            if follows_a_step:  # a new owner may repeat one before it has read as far
                self._check_drained(self.heartbeat_at)
            self._seen["heartbeats"] += 1
            self._held = set(heartbeat["holds"])
        require(self._held == holds(self.step), "holds differ", self._held, holds(self.step))

    def check_caught_up(self):
        now = self._broker.now
        require(now - self.heartbeat_at < 2000, "not caught up", "no recent heartbeat")
        for topic in _EVIDENCE:
            unread = self._logs[topic].first_unread(self._read[topic])
            require(unread is None, "not caught up", topic, unread)
        everything = {topic: len(log.slots) for topic, log in self._logs.items()}
        self._check_step(now, self.heartbeat_at, everything, [])

    def hold_ids(self, agent):
        return re.findall(r"limit-\w+", self._limit_causes.get(agent, ""))

    def count_features(self):
        for agent, step in self._last_event_steps.items():
            features = features_that_mattered(step, agent)
            self._seen.update(f"scorecard depends on {feature}" for feature in features)

    def _check_step(self, now, drained_at, read, records):
        claims_before, self._read = self._read["claims"], read
        if drained_at is not None:
            self._check_drained(drained_at)
        if records and read["claims"] > claims_before:
            self._check_evidence_came_first(self._logs["claims"].written[read["claims"] - 1])
        inputs = {topic: log.records(read[topic]) for topic, log in self._logs.items()}
        self.step = step = self._recorded.then(now, drained_at, inputs)
        if records:
            # Only recorded steps join the history, because a replay sees no others.
            self._recorded = step
        found = sorted(outcome for body in records for outcome in _outcomes_in(body))
        if rules_of(step) == 1:
            stop_if_undecided(step, records)
        self._check_outcomes(found)
        self.settled.update(outcome.offset for outcome in found if outcome.kind != "restatement")
        lapsed = [body["agent"] for body in records if body["type"] == "lapsed"]
        require(lapsed == places(step).lapsed, "lapses differ", lapsed, places(step))
        for body in records:
            require(body["step"]["rules"] == rules_of(step), "rules differ", body)
            self._check_record(body)
        self._seen["upgrade"] += bool(records) and rules_of(step) != rules_of(step.previous)
        for agent in step.agents:
            self._check_agent(agent, self._gates.get(agent), gate(step, agent))
        self._seen["steps checked"] += 1

    def _check_outcomes(self, found):
        expected = outcomes(self.step)
        require(found == expected, "verdicts differ", found, "but the model", expected)

    def _check_agent(self, agent, actual, expected):
        if actual is None:
            require("NO_CLAIM" in expected.reasons, "gate differs", agent, "has no event")
            return
        require(actual.reasons or not expected.reasons, "wrongly open", agent, expected)
        if "LIMIT" in actual.reasons - expected.reasons and limit_may_be_unknown(self.step, agent):
            expected = expected._replace(reasons=expected.reasons | {"LIMIT"}, valid_until=None)
        told = _as_last_told(expected, actual.balanced_at)
        require(actual == told, "gate differs", agent, actual, "but the model", expected)
        self._check_hold_ids(agent)
        self._seen.update(situations(self.step, agent))

    def _check_record(self, body):
        kind = body["type"]
        detail = body.get("cause" if kind == "unjudged" else "code", "")
        self._seen[f"audit {kind} {detail}".strip()] += 1
        if kind != "fault" and body.get("agent") not in (None, *self.step.agents):
            require(body.get("state") != "OPEN", "wrongly open", body)  # a stranger's
        elif kind == "gate":
            self._check_gate(body)
        elif kind in ("verdict", "restatement"):
            self._check_recomputed(body)
        elif kind == "skill":
            self._check_skill(body)
        elif kind == "fault" and body["blocks"] != "nothing":
            self.faults.append({name: body[name] for name in ("topic", "partition", "offset")})

    def _check_gate(self, body):
        agent, reasons = body["agent"], frozenset(body["reasons"])
        skill = body["skill"] and body["skill"]["state"]
        shadow = bool(body.get("shadow")), frozenset(body.get("enforced", ()))
        sizes = (body.get(n) and Fraction(body[n]) for n in ("size", "capital", "max_capital"))
        actual = self._gates[agent] = Gate(
            reasons, _ms(body["valid_until"]), skill, *shadow, *sizes, _ms(body.get("balanced_at"))
        )
        require((body["state"] == "OPEN") == (not reasons), "gate differs", body)
        if not reasons:
            self._check_lease(agent, actual)
        for latch_id in re.findall(r"latch-\d+", str(body["details"])):
            self.latch_ids += [latch_id] * (latch_id not in self.latch_ids)
        self._limit_causes[agent] = body["details"].get("LIMIT", "")
        self._seen.update(f"gate {reason}" for reason in reasons or ["OPEN"])
        if "CATCHING_UP" not in reasons:
            self._check_books(agent, actual, body)

    def _check_books(self, agent, actual, body):
        step = self.step
        is_current = actual.balanced_at == gate(step, agent).balanced_at
        require(is_current, "gate differs", agent, "balanced_at is old in", body)
        _check_figures(agent, body["scorecard"], current_scorecard(step, agent))
        self._last_event_steps[agent] = step

    def _check_lease(self, agent, actual):
        """A step can write several events for one agent. Each open one needs a true claim."""
        step = self.step
        true = (c for c in claims.have_stood(step, agent) if claims.has_reconciled(step, c))
        is_leased = any(claims.lease_end(step, claim) == actual.valid_until for claim in true)
        require(is_leased, "wrongly open", agent, actual, gate(step, agent))

    def _check_hold_ids(self, agent):
        """`LIMIT` has many causes, and one could hide another that is wrong."""
        actual = set(self.hold_ids(agent))
        expected = {hold_id(agent, breach) for breach in held(self.step, agent)}
        is_cut_short = self._limit_causes[agent].endswith("and more")
        agrees = actual <= expected if is_cut_short else actual == expected
        require(agrees, "limits differ", self._limit_causes[agent], held(self.step, agent))

    def _check_recomputed(self, body):
        judged = claims.judged(self.step, body["agent"])
        [claim] = (claim for claim in judged if claim.offset == body["offset"])
        figures = {metric["name"]: metric["recomputed"] for metric in body["metrics"]}
        _check_figures(f"claim {claim.offset}", figures, claims.latest(self.step, claim).recomputed)
        for metric in body["metrics"]:
            if is_measure(metric["name"]) and metric["recomputed"] is not None:
                self._seen[f"measure of decisions {metric['verdict']}"] += 1
            elif metric["name"] in (*METRICS, "total_pnl", "expectancy") and metric["recomputed"]:
                self._seen.update(
                    f"{metric['name']} {how}" for how in ("is checked", metric["verdict"])
                )

    def _check_skill(self, body):
        actual, expected = body["skill"], score(self.step, body["agent"])
        agrees = abs(Fraction(actual["e_value"]) - expected.e_value) * 10**6 <= 1
        agrees &= actual["sessions"] == len(expected.days)
        require(agrees, "skill differs", actual, "but the model", expected)
        self._seen[f"skill {actual['state']}"] += 1

    def _check_drained(self, at):
        for topic in _EVIDENCE:
            unread = self._logs[topic].first_unread(self._read[topic])
            is_newer = unread is None or unread.received_ms >= at
            require(is_newer, "drained too soon", f"at {at}, with {topic} unread:", unread)

    def _check_evidence_came_first(self, claim_written):
        for topic in _EVIDENCE:
            log = self._logs[topic]
            unread = log.first_unread(self._read[topic])
            is_newer = unread is None or log.written[unread.offset] > claim_written
            require(is_newer, "a claim was read before its evidence", topic, unread)


def _as_last_told(expected, told):
    """`balanced_at` makes no event by moving on within one hour."""
    at = expected.balanced_at
    is_same_hour = at and told and told < at and told // 3_600_000 == at // 3_600_000
    return expected._replace(balanced_at=told) if is_same_hour else expected


def _outcomes_in(body):
    """What an audit record says of claims and decisions, in the model's terms."""
    if body["type"] in ("verdict", "restatement"):
        verdicts = sorted((metric["name"], metric["verdict"]) for metric in body["metrics"])
        return [Outcome(body["offset"], body["type"], body["reconciled"], tuple(verdicts))]
    if body["type"] == "unjudged":
        return [Outcome(offset, body["cause"]) for offset in body["offsets"]]
    if body["type"] == "fault" and body["topic"] == "claims":
        return [Outcome(body["offset"], body["code"])]
    return []


def _check_events_are_audited(events, records):
    require(len(events) == len(records), "event and audit differ", events, records)
    for event, record in zip(events, records, strict=True):
        cites = (event["audit"]["seq"], event["audit"]["hash"]) == (record["seq"], record["hash"])
        agrees = all(event.get(name) == record.get(name) for name in _SHARED_FIELDS)
        require(cites and agrees, "event and audit differ", event, record)


def _check_figures(owner, figures, exact_figures):
    for name, exact in exact_figures.items():
        figure = figures.get(name)
        agrees = _agrees(figure, exact, is_ratio=name in RATIOS)
        require(agrees, "figures differ", owner, name, figure, "but the model", exact)


def _agrees(figure, exact, is_ratio):
    """Figures are written to 18 places or more, and the last of them may be rounded.

    A day's return is rounded, so a yearly ratio that magnifies it is right only to 18 digits.
    """
    if figure is None:
        return isinstance(exact, str | rules1.MayBeUnknown)
    if isinstance(exact, str):
        return False
    error = abs(Fraction(figure) - exact) * 10**18
    return error <= (max(1, abs(exact)) if is_ratio else 1)


def _ms(time):
    return time and (datetime.fromisoformat(time) - _EPOCH) // _MILLISECOND
