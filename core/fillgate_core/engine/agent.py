"""One agent's stored state, with the books and the policy that go with it."""

from fillgate_core.capital.curve import Curve
from fillgate_core.capital.limits import LossLimits
from fillgate_core.engine.causes import Cause
from fillgate_core.engine.state import (
    AgentState,
    JudgedClaim,
)
from fillgate_core.ledger.history import History
from fillgate_core.market.quotes import MarketData
from fillgate_core.pages import Pages
from fillgate_core.rules.definitions import Definitions
from fillgate_schemas.gates import Reason
from fillgate_schemas.policy import AgentPolicy, nanoseconds

NEVER = 2**63


class Agent:
    def __init__(
        self, name: str, state: AgentState, policy: AgentPolicy, pages: Pages, market: MarketData
    ) -> None:
        self.name = name
        self.state = state
        self.history = History(name, Definitions.of(policy), pages, state.history, market)
        self.evidence = self.history.evidence
        self.curve = Curve(self.history, pages, state.curve)
        self.limits = LossLimits(self.history, state.limits)
        self.history.watch(self.forget_from)
        self.awaits_watermark = True
        """Whether a statement of its balance may be waiting for one."""
        self.next_deadline = 0
        """The gate can't change before this time, unless there is input or a feed goes silent."""
        self.wakes_at = 0
        """The time of its entry in `Partition.timers`. Any other entry there is outdated."""
        self.earliest_price = NEVER
        """The earliest `as_of` whose scorecard the new prices of its symbols could change."""
        self.late_from = NEVER
        """Where its returns and limits must be worked out again from, if that is long ago."""
        self.must_rejudge = False
        """Its claims are judged again in this step, whether or not its evidence has changed."""
        self.unmoved_after = NEVER
        """Fills that are later than this seldom move its gate."""
        self.account_count = 0
        self.balanced_at: int | None = None
        self.causes: dict[Reason, list[Cause]] = {}
        """These three are as of the gate's last update, which may be later than its last event."""
        self.follow(policy)

    def follow(self, policy: AgentPolicy) -> None:
        """The history must already be folded under this policy's definitions."""
        self.policy = policy
        self.max_skew = nanoseconds(policy.max_skew)
        self.settle = nanoseconds(policy.settle)
        self.claim_ttl = nanoseconds(policy.claim_ttl)
        self.max_feed_silence = nanoseconds(policy.max_feed_silence)

    def forget_from(self, ts: int) -> None:
        """Drops the returns and breaches that were worked out for this time and later."""
        self.curve.forget_from(ts)
        self.limits.forget_from(ts)

    def present(self, now: int) -> int:
        """A gate counts all the evidence, even if the venue's clock is a little ahead."""
        return max(now, self.history.head().last[0])

    def restatable(self) -> list[JudgedClaim]:
        """The judged claims that still affect the gate, in log order."""
        standing = [self.state.standing] if self.state.standing else []
        return sorted(self.state.failed + standing, key=lambda judged: judged.claim.offset)

    def latest_judged_as_of(self) -> int:
        state = self.state
        latest = state.standing.claim.as_of if state.standing else -1
        for judged in state.failed:
            latest = max(latest, judged.claim.as_of)
        return max(latest, state.acceptance.judged.claim.as_of) if state.acceptance else latest
