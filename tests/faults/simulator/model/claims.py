"""One agent's claims: which are admitted, which stands, and which still block."""

import json
from base64 import urlsafe_b64decode
from dataclasses import dataclass, field

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from tests.faults.simulator.model.rules import SECOND, number

RESTATABLE_FAILURES = 8


@dataclass(eq=False)
class Claim:
    offset: int
    received: int
    as_of: int
    since: int | None
    scorecard: dict
    is_malformed: bool
    verdicts: dict = field(default_factory=dict)
    reasons: frozenset = frozenset()
    has_waited: bool = False
    """False for a claim that was judged as bad, and so before its evidence was complete."""
    has_reconciled: bool = False
    is_final: bool = False
    """It is never judged again."""

    def is_bad(self, rules):
        return self.is_malformed or any(name not in self.scorecard for name in rules.required)

    @property
    def dated(self):
        return self.as_of if self.has_waited else self.received


class Claimant:
    def __init__(self):
        self.waiting, self.failed = [], []
        self.standing = None
        self.latch_id, self.latched = None, set()
        self._newest = 0
        self._nonces, self._seen = {}, []
        self._minute_began, self._sent = 0, 0

    def admit(self, record, rules):
        """Queues the claim, or returns why it is refused."""
        body = self._authenticated(record.body, rules.public_key)
        if body is None:
            return "bad_signature"
        if record.received - self._minute_began >= 60 * SECOND:
            self._minute_began, self._sent = record.received, 0
        self._sent += 1
        if self._sent > rules.max_claims_per_minute:
            return "rate_limit"
        as_of = body.get("as_of", record.received)
        is_future = as_of > record.received + rules.max_skew * SECOND
        content = [body.get(name) for name in ("claim_id", "as_of", "since", "scorecard")]
        if "claim_id" in body and (content, is_future) in self._seen:
            return "repeat"
        self._seen.append((content, is_future))
        card = body["scorecard"]
        malformed = is_future or not all(map(_is_figure, card.values()))
        self.waiting.append(
            Claim(record.offset, record.received, as_of, body.get("since"), card, malformed)
        )
        return None

    def place(self, claim):
        """Takes a claim that has just had its first verdict."""
        if claim.since is None and claim.dated >= self._newest:
            if self.standing is not None and not self.standing.has_reconciled:
                self.failed.append(self.standing)
            self.standing, self._newest = claim, claim.dated
        elif claim.reasons:
            self.failed.append(claim)
        self.settle(claim)
        for old in [c for c in self.failed if not c.is_final][:-RESTATABLE_FAILURES]:
            old.is_final = True

    def settle(self, claim):
        """Ends the blocks that this claim's verdict ends."""
        if claim.reasons:
            return
        if claim is self.standing:
            self.failed = [other for other in self.failed if other.offset > claim.offset]
        elif claim in self.failed:
            self.failed.remove(claim)

    def restatable(self):
        bearing = [claim for claim in (*self.failed, self.standing) if claim and not claim.is_final]
        return sorted(bearing, key=lambda claim: claim.offset)

    def change_key(self):
        """Returns the claims that will now never be judged."""
        if self.standing is not None and not self.standing.has_reconciled:
            self.failed.append(self.standing)
        for claim in self.failed:
            claim.is_final = True
        dropped, self.waiting, self.standing, self._newest = self.waiting, [], None, 0
        return dropped

    def reasons(self, rules, now):
        found = self.latched.union(*(claim.reasons for claim in self.failed))
        standing = self.standing
        if standing is None:
            return found | {"NO_CLAIM"}
        if standing.reasons:
            found |= {"RESTATED"} if standing.has_reconciled else standing.reasons
        if now >= self.lease_end(rules):
            found.add("STALE_CLAIM")
        return found

    def lease_end(self, rules):
        return self.standing.dated + rules.claim_ttl * SECOND

    def _authenticated(self, envelope, key):
        if "jws" not in envelope:
            return None if key else envelope
        content, _, signature = envelope["jws"].rpartition(".")
        body = json.loads(_decode(content.partition(".")[2]))
        if body["agent"] != envelope["agent"]:
            return None
        if key is None:
            return body
        try:
            public = Ed25519PublicKey.from_public_bytes(_decode(key))
            public.verify(_decode(signature), content.encode())
        except InvalidSignature:
            return None
        if body["aud"] != "fillgate" or body["nonce"] <= self._nonces.get(key, -1):
            return None
        self._nonces[key] = body["nonce"]
        return body


def _decode(text):
    return urlsafe_b64decode(text + "==")


def _is_figure(value):
    try:
        return value is None or number(value) is not None
    except ValueError:
        return False
