"""Holds everything that is committed, and every answer an allocator gets, against the model."""

import json
from collections import Counter
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from hashlib import sha256
from itertools import groupby

from fillgate.client.view import GateView
from fillgate_schemas.topics import Topic
from tests.faults.simulator.model.partition import Gate, Model

_EVIDENCE = ("control", "prices", "fills")
_INPUTS = (*_EVIDENCE, "claims")
_EPOCH, _MILLISECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(milliseconds=1)
_HEARTBEAT_TTL = 15_000
_SHARED_FIELDS = ("agent", "state", "reasons", "valid_until", "claim_id", "scorecard", "at")


class BrokenPromiseError(Exception):
    def __init__(self, promise, detail):
        super().__init__(f"{promise}: {detail}")
        self.promise = promise


def require(holds, promise, *detail):
    if not holds:
        raise BrokenPromiseError(promise, " ".join(map(str, detail)))


class Referee:
    def __init__(self, broker, homes, seen):
        self._broker, self._homes, self._seen = broker, homes, seen
        self.view = GateView(broker.partitions)
        self.partitions = [
            PartitionReferee(broker, n, [agent for agent in homes if homes[agent] == n], seen)
            for n in range(broker.partitions)
        ]

    def committed(self, records, now, positions):
        number = records[0].partition
        self.partitions[number].committed(records, now, positions)
        for record in records:
            if record.topic is Topic.GATES:
                self.view.apply(number, record.value)

    def ask_as_allocator(self):
        now = self._broker.now
        for agent, home in self._homes.items():
            referee = self.partitions[home]
            gate = referee.model.gates[agent]
            is_held = any(agent in other.model.holds() for other in self.partitions)
            is_live = now - referee.beat_at < _HEARTBEAT_TTL
            may_fund = not gate.reasons and now < gate.valid_until and is_live and not is_held
            answer = self.view.answer(agent, now * 1_000_000)
            require(may_fund or not answer.is_open, "wrongly funded", agent, gate)
            require(answer.is_open or not may_fund, "wrongly refused", agent, answer.details)
            self._seen["allocator funds" if may_fund else "allocator refuses"] += 1

    def check_caught_up(self):
        """After a calm spell the model has had the whole log, so its gates are the last word."""
        for referee in self.partitions:
            referee.check_caught_up()
        self.ask_as_allocator()
        newcomer = GateView(self._broker.partitions)
        for number, heartbeat in self.view.heartbeats.items():
            for record in filter(None, self._broker.tape("gates", number).slots):
                if record.offset >= heartbeat.from_offset:
                    newcomer.apply(number, record.value)
        for agent in self._homes:
            old, new = (v.answer(agent, self._broker.now * 10**6) for v in (self.view, newcomer))
            require(old.reasons == new.reasons, "a new reader disagrees", old, new)

    def check_claims_accounted_for(self):
        accounts = sum((referee.accounts for referee in self.partitions), Counter())
        for claim in filter(None, self._broker.tape("claims").slots):
            times = accounts[claim.offset]
            require(times == 1, "claim not settled once", f"offset {claim.offset}: {times} times")


class PartitionReferee:
    def __init__(self, broker, number, agents, seen):
        self.model = Model(number, agents)
        self.faults = []
        """The place of each that blocks, for the workload's operator to waive."""
        self.accounts = Counter()
        self.beat_at = 0
        self._broker, self._seen = broker, seen
        self._tapes = {topic: broker.tape(topic, number) for topic in _INPUTS}
        self._seq, self.head = 0, "0" * 64
        self._recorded = self._read = dict.fromkeys(_INPUTS, 0)
        self._gates, self._held = {}, set()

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
            self._recorded = {topic: step["inputs"][topic]["offset"] for topic in _INPUTS}
            self._step(_ms(step["at"]), _ms(step["drained_at"]), self._recorded, list(group))
        if heartbeat is not None:
            self.beat_at = _ms(heartbeat["at"])
            if not audit:  # a step that reads one of the partition's claims is always recorded
                read = {topic: positions[topic] for topic in _EVIDENCE}
                self._step(now, self.beat_at, self._read | read, [])
            self._check_drained(self.beat_at)
            self._seen["heartbeats"] += 1
        held = set(heartbeat["holds"]) if heartbeat else self._held
        require(held == self.model.holds(), "holds differ", held, self.model.holds())
        self._held = held

    def check_caught_up(self):
        require(self._broker.now - self.beat_at < 2000, "not caught up", "no recent heartbeat")
        for topic in _EVIDENCE:
            unread = self._tapes[topic].first_unread(self._read[topic])
            require(unread is None, "not caught up", topic, unread)
        everything = {topic: len(tape.slots) for topic, tape in self._tapes.items()}
        self._step(self._broker.now, self.beat_at, everything, [])

    def _step(self, now, drained_at, read, records):
        model = self.model
        claims_before, self._read = self._read["claims"], read
        if drained_at is not None:
            self._check_drained(drained_at)
        if records and read["claims"] > claims_before:
            self._check_not_outrun(self._tapes["claims"].written[read["claims"] - 1])
        model.step(now, drained_at, *(self._tapes[t].inputs(read[t]) for t in _INPUTS))
        outcomes = [outcome for body in records for outcome in self._note(body)]
        for agent in model.agents:
            gate, expected = self._gates.get(agent), model.gates[agent]
            if gate is None:
                require("NO_CLAIM" in expected.reasons, "gate differs", agent, "has no event")
            else:
                require(gate.reasons or not expected.reasons, "wrongly open", agent, expected)
                require(gate == expected, "gate differs", agent, gate, "but the model", expected)
        expected = sorted(model.outcomes, key=str)
        require(sorted(outcomes, key=str) == expected, "verdicts differ", outcomes, expected)
        self._seen["steps checked"] += 1

    def _note(self, body):
        """Yields what an audit record says of claims, in the model's terms."""
        kind = body["type"]
        self._seen[f"audit {kind} {body.get('cause' if kind == 'unjudged' else 'code', '')}"] += 1
        if kind == "gate":
            self._note_gate(body)
        elif kind in ("verdict", "restatement"):
            self.accounts[body["offset"]] += kind == "verdict"
            metrics = sorted((metric["name"], metric["verdict"]) for metric in body["metrics"])
            yield body["offset"], kind, body["reconciled"], metrics
        elif kind == "unjudged":
            self.accounts.update(body["offsets"])
            yield from ((offset, body["cause"]) for offset in body["offsets"])
        elif kind == "fault" and body["topic"] == "claims":
            self.accounts[body["offset"]] += 1
            yield body["offset"], body["code"]
        elif kind == "fault" and body["blocks"] != "nothing":
            self.faults.append({name: body[name] for name in ("topic", "partition", "offset")})

    def _note_gate(self, body):
        agent, model = body["agent"], self.model
        gate = self._gates[agent] = Gate(frozenset(body["reasons"]), _ms(body["valid_until"]))
        require((body["state"] == "OPEN") == (not gate.reasons), "gate differs", body)
        is_leased = (agent, gate.valid_until) in model.leases
        require(gate.reasons or is_leased, "wrongly open", agent, gate, model.gates[agent])
        self._seen.update(f"gate {reason}" for reason in gate.reasons or ["OPEN"])
        for name, expected in model.scorecard(agent).items():
            figure = body["scorecard"][name]
            agrees = figure is None if isinstance(expected, str) else _is_near(figure, expected)
            require(agrees, "scorecard differs", agent, name, figure, "but the model", expected)

    def _check_drained(self, at):
        for topic in _EVIDENCE:
            unread = self._tapes[topic].first_unread(self._read[topic])
            is_newer = unread is None or unread.received_ms >= at
            require(is_newer, "drained too soon", f"at {at}, with {topic} unread:", unread)

    def _check_not_outrun(self, claim_written):
        for topic in _EVIDENCE:
            tape = self._tapes[topic]
            unread = tape.first_unread(self._read[topic])
            is_newer = unread is None or tape.written[unread.offset] > claim_written
            require(is_newer, "a claim outran its evidence", topic, unread)


def _check_events_are_audited(events, records):
    require(len(events) == len(records), "event and audit apart", events, records)
    for event, record in zip(events, records, strict=True):
        cites = (event["audit"]["seq"], event["audit"]["hash"]) == (record["seq"], record["hash"])
        agrees = all(event[name] == record[name] for name in _SHARED_FIELDS)
        require(cites and agrees, "event and audit apart", event, record)


def _is_near(figure, exact):
    """Equal, but for the last of the 18 or more places to which figures are written."""
    if figure is None or isinstance(figure, int):
        return figure == exact
    return figure == str(exact) or abs(Fraction(figure) - exact) * 10**18 <= 1


def _ms(time):
    return time and (datetime.fromisoformat(time) - _EPOCH) // _MILLISECOND
