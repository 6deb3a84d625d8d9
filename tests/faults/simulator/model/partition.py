"""One partition's gates.

It remembers commands and verdicts, which depend on when things were read. Evidence, books and
every standing verdict are worked out from nothing, so there is no rewind, checkpoint, timer or
dirty flag here to share a mistake with the engine's.
"""

from functools import partial
from typing import NamedTuple

from tests.faults.simulator.model.books import UNKNOWN, Books, verdict
from tests.faults.simulator.model.claims import Claimant
from tests.faults.simulator.model.evidence import Evidence, last_mark
from tests.faults.simulator.model.rules import SECOND, rules_for


class Gate(NamedTuple):
    reasons: frozenset
    valid_until: int | None


class Model:
    def __init__(self, number, agents):
        self.number, self.agents = number, agents
        self.claimants = {agent: Claimant() for agent in agents}
        self.gates = dict.fromkeys(agents, Gate(frozenset({"NO_CLAIM"}), None))
        self.evidence = Evidence([], agents, 0)
        self._policy, self._policy_ids = {}, set()
        self._rules = {agent: rules_for({}, agent) for agent in agents}
        self._max_skew = rules_for({}, None).max_skew
        self._halts, self._halts_seen = set(), set()
        self._waivers, self._control_faults, self._adopted = {}, {}, set()
        self._commands_read = self._claims_read = self._fills_read = 0
        self._books = {}

    def step(self, now, drained_at, control, prices, fills, claims):
        """Each input is all of its topic that has been read, from offset zero.

        Sets `outcomes`, what the audit must say of claims; `gates`; and `leases`, the
        (agent, valid_until) of each gate that was open at any point in the step.
        """
        self._now, self._drained_at, self._prices = now, drained_at, prices
        self.outcomes, self.leases = [], set()
        self._policy_changed = False
        for record in control[self._commands_read :]:
            self._command(record)
        self._commands_read = len(control)
        if len(fills) != self._fills_read:
            self.evidence = Evidence(fills, self.agents, self._max_skew)
            self._fills_read = len(fills)
        for agent in self.agents:
            for statement in self.books(agent).disagreeing.values():
                if self._is_waived("fills", statement.offset, statement.received):
                    self._adopted.add(statement.offset)
            self._restate(agent)
        for record in claims[self._claims_read :]:
            self._admit(record)
        self._claims_read = len(claims)
        for agent in self.agents:
            self._judge_waiting(agent)
            self._work_out(agent)

    def books(self, agent, as_of=None, since=None):
        records, rules = self.evidence.counted[agent], self._rules[agent]
        offsets = tuple(record.offset for record in records)
        everything = (offsets, rules, len(self._adopted), as_of, since)
        if everything not in self._books:
            self._books[everything] = Books(records, rules, self._adopted, as_of, since)
        return self._books[everything]

    def scorecard(self, agent):
        return self.books(agent).scorecard(self._marks(), self._now)

    def holds(self):
        return {agent for agent in self._faulted() if agent and agent not in self.agents}

    def _marks(self, by=None):
        return partial(last_mark, self._prices, self._max_skew, by=by)

    def _command(self, record):
        body = record.body or {}
        match body.get("type"):
            case "policy":
                if body["id"] not in self._policy_ids:
                    self._policy_ids.add(body["id"])
                    self._set_policy(body["policy"])
            case "halt":
                if body["id"] not in self._halts_seen:
                    self._halts_seen.add(body["id"])
                    self._halts.add((body["id"], body["agent"]))
            case "release":
                self._halts = {halt for halt in self._halts if halt[0] != body["id"]}
                for claimant in self.claimants.values():
                    if claimant.latch_id == body["id"]:
                        claimant.latch_id, claimant.latched = None, set()
            case "waive":
                if body["topic"] != "fills" or body["partition"] == self.number:
                    self._waivers[body["topic"], body["offset"]] = record.received
            case _:
                self._control_faults[record.offset] = record.received

    def _set_policy(self, policy):
        self._policy_changed |= policy != self._policy
        self._policy = policy
        for agent, before in self._rules.items():
            self._rules[agent] = rules_for(policy, agent)
            if self._rules[agent].public_key != before.public_key:
                dropped = self.claimants[agent].change_key()
                self.outcomes += [(claim.offset, "key_changed") for claim in dropped]

    def _is_waived(self, topic, offset, received):
        return self._waivers.get((topic, offset), -1) >= received

    def _faulted(self):
        """Who has a fault that is not waived. None stands for everyone."""
        faults = [("fills", offset, *fault) for offset, fault in self.evidence.faults.items()]
        faults += [("control", *fault, None) for fault in self._control_faults.items()]
        return {agent for *place, agent in faults if not self._is_waived(*place)}

    def _admit(self, record):
        if record.body is None:
            if self.number == 0:
                self.outcomes.append((record.offset, "unreadable"))
        elif (agent := record.body["agent"]) in self.agents:
            refusal = self.claimants[agent].admit(record, self._rules[agent])
            if refusal:
                self.outcomes.append((record.offset, refusal))

    def _is_complete(self, agent, as_of):
        rules = self._rules[agent]
        if needed := self.evidence.needed_watermarks(agent, rules):
            return all(ts is not None and ts >= as_of for ts in needed)
        return self._drained_at is not None and self._drained_at >= as_of + rules.settle * SECOND

    def _judge_waiting(self, agent):
        claimant, rules = self.claimants[agent], self._rules[agent]
        while claimant.waiting:
            claim = claimant.waiting[0]
            if claim.is_bad(rules) or self._is_complete(agent, claim.as_of):
                claim.has_waited = not claim.is_bad(rules)
                self._judge(agent, claim, "verdict")
                claimant.place(claim)
                self._work_out(agent)
            elif claim.received + rules.claim_ttl * SECOND <= (self._drained_at or 0):
                self.outcomes.append((claim.offset, "expired"))
            else:
                return
            del claimant.waiting[0]

    def _restate(self, agent):
        claimant = self.claimants[agent]
        for claim in claimant.restatable():
            if claim not in claimant.restatable():
                continue
            if not claim.has_waited:
                is_mended = self._policy_changed and not claim.is_bad(self._rules[agent])
                if not (is_mended and self._is_complete(agent, claim.as_of)):
                    continue
                claim.has_waited = True
            self._judge(agent, claim, "restatement")
            claimant.settle(claim)

    def _judge(self, agent, claim, kind):
        claimant, rules = self.claimants[agent], self._rules[agent]
        verdicts, reasons = {}, {"BAD_CLAIM"}
        if not claim.is_bad(rules):
            books = self.books(agent, claim.as_of, claim.since)
            card = books.scorecard(self._marks(claim.as_of), claim.as_of)
            verdicts = {n: verdict(n, value, card, rules) for n, value in claim.scorecard.items()}
            reasons = set(verdicts.values()) - {"MATCH"}
        if kind == "restatement" and verdicts == claim.verdicts:
            return
        claim.verdicts, claim.reasons = verdicts, frozenset(reasons)
        claim.has_reconciled |= not reasons
        self.outcomes.append((claim.offset, kind, not reasons, sorted(verdicts.items())))
        if rules.latch and not claim.has_reconciled:
            claimant.latch_id = claimant.latch_id or f"latch-{claim.offset}"
            claimant.latched |= reasons

    def _work_out(self, agent):
        claimant, rules, books = self.claimants[agent], self._rules[agent], self.books(agent)
        needed = self.evidence.needed_watermarks(agent, rules)
        oldest_alive = self._now - rules.max_feed_silence * SECOND
        holds = {
            "NO_EVIDENCE": len(books.trades) < rules.min_trades,
            "BAD_EVIDENCE": books.disagreeing or self._faulted() & {agent, None},
            "STALE_FEED": any(ts is None or ts < oldest_alive for ts in needed)
            or (rules.require_watermarks and not needed),
            "LIMIT": self._is_past_a_limit(books, rules),
            "HALTED": any(halted in (agent, "*") for _, halted in self._halts),
        }
        reasons = claimant.reasons(rules, self._now) | {name for name in holds if holds[name]}
        valid_until = None if reasons else claimant.lease_end(rules)
        self.gates[agent] = Gate(frozenset(reasons), valid_until)
        if not reasons:
            self.leases.add((agent, valid_until))

    def _is_past_a_limit(self, books, rules):
        if rules.max_drawdown is not None and books.drawdown > rules.max_drawdown:
            return True
        if rules.max_unrealized_loss is None:
            return False
        pnl = books.unrealized(self._marks(), self._now)
        return pnl is UNKNOWN or -pnl > rules.max_unrealized_loss
