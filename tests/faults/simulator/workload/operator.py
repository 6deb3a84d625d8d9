"""The operator, who sets the policy and halts, releases and waives."""

from dataclasses import replace

from tests.faults.simulator.model.policy import Policy
from tests.faults.simulator.model.values import DAY, SECOND
from tests.faults.simulator.workload.keys import KEYS
from tests.faults.simulator.workload.market import RATES
from tests.faults.simulator.workload.wire import GARBAGE, encode

LONGEST_TTL = 40

_SETTINGS = {
    "cost_basis": ["average"],
    "trade": ["closing_fill"],
    "fees": ["gross"],
    "break_even": ["counted", "win", "loss"],
    "money_tolerance": ["0.1", "1"],
    "required": [["trades", "realized_pnl"], ["trades", "fees"]],
    "settle": [0, 1],
    "max_feed_silence": [3, 10],
    "max_mark_age": [4, 15],
    "min_trades": [0, 3],
    "latch": [True],
    "max_drawdown": [7, 25],
    "max_unrealized_loss": [4, 30],
}
_RULES_2_SETTINGS = {
    "dust": ["0", "0.3"],
    "volume_tolerance": ["0.0001", "0.02"],
    "zero_means_undefined": [True],
    "settlement_grace": [0, 4],
    "shadow": [True],
}
_CAPITAL_SETTINGS = {
    "max_valuation_age": [3600, 86_400],
    "market_hours": [True],
    "periods_per_year": [252],
}
_LIMIT_SETTINGS = {
    "max_daily_loss": [3, 30, 100],
    "max_total_loss": [5, 40, 100],
    "max_trailing_loss": [5, 40, 100],
    "day_base": ["equity"],
}
_FUNDED_SETTINGS = {
    "balance_tolerance": ["0", "0.5"],
    "require_balances": [True],
    "max_balance_age": [5, 20, 1_000_000, 1_000_000],
}
_LADDERS = (
    [["0.002", "0.75"], ["0.01", "0.5"], ["0.03", "0.25"], ["0.2", "0"]],
    [["0.001", "0.9"], ["0.005", "0.6"], ["0.015", "0.3"], ["0.05", "0.1"]],
    [["0.005", "0.5"], ["0.02", "0"]],
)
# A run begins just before midnight UTC, which is when the day ends under most of these.
_DAYS = (
    {},
    {},
    {"timezone": "Asia/Tokyo", "day_start": "09:00"},
    {"timezone": "America/New_York", "day_start": "20:00"},
    {"timezone": "Europe/Prague"},
    {"day_start": "17:00"},
)
# These are lenient enough that an agent can establish its skill in a few sessions.
_SKILL_SETTINGS = {
    "require_skill": [True, True, False],
    "horizons": [[1, 2], [1, 2, 3]],
    "skill_horizon": [1, 1, 2, 3],
    "alpha": ["0.9", "0.9", "0.8", "0.5"],
    "attempts": [1, 1, 1, 1, 2],
    "max_bet": [4, 32, 32, 64],
    "skill_ttl": [5, 86_400, 2_592_000, 2_592_000],
    "bar_grace": [0, 2, 60],
}


class Operator:
    def __init__(self, rng, broker, agents, market, checker, rules):
        self._rng, self._broker, self._market, self._checker = rng, broker, market, checker
        self._rate_limit = rng.choice((600, 600, 600, 600, 4))
        self.rules, self._places = rules, rng.choice((1, 2))
        self._tables, self.policies = {agent: {} for agent in agents}, dict.fromkeys(agents)
        self._sent, self._halts, self._lifted = [], [], []

    def set_policy(self, agent):
        rng = self._rng
        if rng.random() < 0.4:
            tables = [{"latch": True}, *({"public_key": key} for key in KEYS)]
            self._tables[agent] = rng.choice(tables)
        document = {"default": self._default_table(), "agents": self._tables}
        document["max_unknown_agents"] = self._places
        self.policies = {name: Policy.of(document, name, self.rules) for name in self.policies}
        self._command("policy", id=f"p{len(self._sent)}", policy=document)

    def upgrade(self, agent):
        self.rules = 2
        self.policies = {name: replace(policy, rules=2) for name, policy in self.policies.items()}
        self._command("upgrade")

    def _default_table(self):
        rng, market = self._rng, self._market
        settings = _SETTINGS | (_RULES_2_SETTINGS if self.rules == 2 else {})
        table = self._some_of(settings, 0.08 if market.is_calm else 0.25)
        if self.rules == 2:
            table |= self._capital_table()
        table["claim_ttl"] = rng.choice((6, 15, LONGEST_TTL, LONGEST_TTL))
        table["max_claims_per_minute"] = self._rate_limit
        table["require_watermarks"] = rng.random() < 0.08
        if rng.random() < 0.1:
            table["since"] = self._broker.now - rng.choice((0, 2 * SECOND, DAY))
        if market.has_currencies and (market.is_funded or rng.random() < 0.85):
            table["currency"] = "USD"
            table["rates"] = {name: rate for name, rate in RATES.items() if rng.random() < 0.85}
        if market.has_sessions:
            table |= {key: rng.choice(choices) for key, choices in _SKILL_SETTINGS.items()}
            table |= market.session_hours
        return table

    def _capital_table(self):
        rng, market = self._rng, self._market
        table = self._some_of(_CAPITAL_SETTINGS, 0.3) | rng.choice(_DAYS)
        if rng.random() < 0.6:
            table["max_capital"] = rng.choice((1000, 2500))
        if market.has_limits:
            table |= self._some_of(_LIMIT_SETTINGS, 0.5)
        if "max_trailing_loss" in table and rng.random() < 0.4:
            table["trailing_stops_at"] = rng.choice((0, -4))
        if market.is_funded:
            table |= self._some_of(_FUNDED_SETTINGS, 0.25)
        if rng.random() < (0.6 if market.is_funded else 0.02):
            table["ladder"] = rng.choice(_LADDERS)
        if rng.random() < (0.4 if market.is_funded else 0.02):
            table["target_volatility"] = rng.choice(("0.02", "0.05", "0.1"))
            table["volatility_days"] = rng.choice((5, 45))
        return table

    def _some_of(self, settings, chance):
        rng = self._rng
        return {key: rng.choice(settings[key]) for key in settings if rng.random() < chance}

    def release_hold(self, agent):
        """The same id may be released again, since it holds while the figure is below the floor."""
        ids = [each for p in self._checker.partitions for each in p.hold_ids(agent)]
        if ids:
            self._command("release", id=self._rng.choice(ids))

    def halt(self, agent):
        self._halts.append(f"h{len(self._sent)}")
        self._command("halt", id=self._halts[-1], agent=self._rng.choice((agent, agent, "*")))

    def unblock(self, agent):
        """Releases or waives one thing that blocks, if there is one."""
        blocks = [("release", {"id": halt}) for halt in self._halts]
        for partition in self._checker.partitions:
            blocks += [("release", {"id": latch}) for latch in partition.latch_ids]
            blocks += [("waive", place) for place in partition.faults if self._may_waive(**place)]
        if blocks := [block for block in blocks if block not in self._lifted]:
            kind, fields = block = self._rng.choice(blocks)
            self._lifted.append(block)
            self._command(kind, **fields)

    def _may_waive(self, topic, partition, offset):
        """A shortfall would convert at a currency's mark, and the model's ledger has no prices."""
        if topic != "fills" or not self._market.has_currency_marks:
            return True
        body = self._broker.log(topic, partition).records(offset + 1)[-1].body or {}
        return body.get("type") != "balance" or body["currency"] == "USD"

    def mistake(self, agent):
        rng, broker = self._rng, self._broker
        match rng.randrange(5):
            case 0:
                broker.append(broker.log("control"), None, GARBAGE)
            case 1:
                # This waives a record that the gate may not have read, or that may not exist yet.
                partition = rng.randrange(broker.partitions)
                offset = max(0, len(broker.log("fills", partition).slots) + rng.randint(-2, 1))
                self._command("waive", topic="fills", partition=partition, offset=offset)
            case 2:
                unreadable = {"shadow": True} if self.rules == 1 else {"timezone": "localtime"}
                self._command("policy", id="unreadable", policy={"default": unreadable})
                self._sent.pop()  # it is not sent again, since later rules might read it
            case _:
                broker.append(broker.log("control"), None, rng.choice(self._sent))

    def _command(self, kind, **fields):
        self._sent.append(encode({"type": kind, "by": "ops", "why": "simulated", **fields}))
        self._broker.append(self._broker.log("control"), None, self._sent[-1])
