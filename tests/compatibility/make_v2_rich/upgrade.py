"""What waits for the upgrade, the upgrade itself, and the rules about names and decisions."""

from fillgate_schemas.times import DAY, HOUR
from fillgate_schemas.topics import Topic
from tests.compatibility.make_v2_rich.agent import Agent


def upgrade(stage):
    agent = Agent(stage, "parked", min_trades=1)
    agent.transfer(1000)
    agent.on_symbol("position", qty=2, price=10, at_least=True)
    agent.on_symbol("settlement", price=12)
    agent.balance(1024)
    agent.claim({"trades": 1})
    yield
    agent.expect("DIVERGENT", "NO_EVIDENCE")
    stage.command("upgrade")
    yield
    agent.expect()
    stage.command("upgrade")
    stage.policy["max_unknown_agents"] = 1000
    yield


def strangers(stage):
    """Silent names give their places to new ones, and a decision's id outlasts its day."""
    stage.policy["max_unknown_agents"] = 1
    stage.policy["default"]["claim_ttl"] = 3600
    caller = Agent(stage, "repeats-a-decision", horizons=[1])
    decision = {"type": "decision", "agent": caller.name, "id": "d", "symbol": "A", "action": "BUY"}
    for names in ("abcd", "efgh", "abcd"):
        for name in names:
            Agent(stage, f"stranger-{name}").claim({"trades": 0})
        stage.send(Topic.CLAIMS, decision)
        yield
        yield DAY + HOUR
