"""Which claims and decisions the gate takes in.

See "claims" in docs/messages.md, and the table of causes in docs/concepts.md.
"""

import json
from base64 import urlsafe_b64decode
from dataclasses import dataclass, replace

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from tests.faults.simulator.model import known_bugs
from tests.faults.simulator.model.control import policy_for, rules_of
from tests.faults.simulator.model.history import Step, depends_on
from tests.faults.simulator.model.sessions import first_open_after
from tests.faults.simulator.model.values import DAY, MINUTE, SECOND

DEPLOYMENT = "fillgate"


@dataclass(frozen=True, eq=False)
class Message:
    """A claim or a decision."""

    offset: int
    received: int
    read_in: Step
    agent: str | None
    body: dict | None
    """What was signed, if it is a signed message. None if it can't be read or verified."""
    refusal: str | None = None
    """The code of its fault, or the cause for which it was set aside on arrival."""

    @property
    def type(self):
        return self.body.get("type", "claim")

    @property
    def key(self):
        return policy_for(self.read_in, self.agent).public_key

    @property
    def time(self):
        """A decision's time is the later of its `ts` and its receipt."""
        return max(self.body.get("ts", 0), self.received)

    @property
    def as_of(self):
        return self.body.get("as_of", self.received)

    @property
    def is_in_the_future(self):
        return self.as_of > self.received + policy_for(self.read_in, self.agent).max_skew * SECOND


@depends_on("claims")
def messages(step, agent):
    """Everything sent in the agent's name so far. With None, the records that name nobody."""
    if step.previous is None:
        return ()
    earlier = messages(step.previous, agent)
    for record in step.new("claims"):
        if (record.body or {}).get("agent") == agent:
            body = _verified(record.body, policy_for(step, agent).public_key)
            message = Message(record.offset, record.received, step, agent, body)
            refusal = "unreadable" if record.body is None else _refusal(message, earlier)
            earlier += (replace(message, refusal=refusal),)
    return earlier


@depends_on("claims")
def admitted(step, agent, kind):
    return tuple(m for m in messages(step, agent) if m.refusal is None and m.type == kind)


def _refusal(message, earlier):
    """Each test sees only the earlier messages that passed the tests before it."""
    tests = {
        "bad_signature": _is_forged,
        "rate_limit": _is_over_rate_limit,
        "repeat": _is_repeat,
        "in_the_future": _is_too_far_ahead,
    }
    earlier = [other for other in earlier if other.body is not None]
    for refusal, applies in tests.items():
        if applies(message, earlier):
            return refusal
        earlier = [other for other in earlier if other.refusal != refusal or refusal == "repeat"]
    return "repeat" if _has_same_open(message, earlier) else None


def _verified(envelope, key):
    """The message itself, or None if it is not signed as the agent's policy demands."""
    if envelope is None or "jws" not in envelope:
        return None if key else envelope
    header, payload, signature = envelope["jws"].split(".")
    body = json.loads(_decode(payload))
    if key is None:
        return body
    try:
        public_key = Ed25519PublicKey.from_public_bytes(_decode(key))
        public_key.verify(_decode(signature), f"{header}.{payload}".encode())
    except InvalidSignature:
        return None
    return body if body["aud"] == DEPLOYMENT else None


def _decode(text):
    return urlsafe_b64decode(text + "==")


def _is_forged(message, earlier):
    if message.body is None or message.key is None:
        return message.body is None
    return any(m.key == message.key and m.body["nonce"] >= message.body["nonce"] for m in earlier)


def _is_repeat(message, earlier):
    recent = [m for m in earlier if m.received // DAY >= message.received // DAY - 1]
    if message.type == "decision":  # rules 1 does not look at a decision's id
        same = (
            m for m in recent if rules_of(m.read_in) == 2 and _unsigned(m) == _unsigned(message)
        )
        return "id" in message.body and any(
            not _is_repeat(m, earlier[: earlier.index(m)]) for m in same
        )
    return "claim_id" in message.body and any(
        m.body == message.body and m.refusal is None and not known_bugs.misses_repeat(m, message)
        for m in recent
    )


def _unsigned(message):
    return {name: value for name, value in message.body.items() if name not in ("aud", "nonce")}


def _is_over_rate_limit(message, earlier):
    """A minute starts with the first message after the last minute has ended."""
    minute = []
    for other in (*earlier, message):
        is_within = minute and other.received < minute[0].received + MINUTE
        minute = [*minute, other] if is_within else [other]
    return len(minute) > policy_for(message.read_in, message.agent).max_claims_per_minute


def _is_too_far_ahead(message, _):
    return message.type == "decision" and message.time > message.received + 30 * DAY


def _has_same_open(message, earlier):
    policy = policy_for(message.read_in, message.agent)
    return message.type == "decision" and any(
        m.refusal is None
        and m.type == "decision"
        and m.body["symbol"] == message.body["symbol"]
        and first_open_after(m.time, policy) == first_open_after(message.time, policy)
        for m in earlier
    )
