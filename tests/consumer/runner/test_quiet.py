"""What a gate with nothing to do keeps."""

import json
from collections import Counter

from fillgate_schemas.times import HOUR
from tests.support.engine import card
from tests.support.idle import IdleGate
from tests.support.site import closed


async def test_an_idle_hour_keeps_a_few_checkpoints_and_only_the_latest_heartbeats(file_site):
    async with IdleGate(file_site.path, agents=3) as gate:
        await gate.idle_for(HOUR, tick_s=5)
    rows = file_site.sql("SELECT topic, value FROM records WHERE topic IN ('audit', 'gates')")
    kept = Counter((topic, json.loads(value)["type"]) for topic, value in rows)
    assert kept["audit", "checkpoint"] == 5 and kept["audit", "step"] == 0
    assert kept["gates", "gate"] == kept["audit", "gate"] > 0
    assert kept["gates", "heartbeat"] <= 2 * 60 + 3 and kept["gates", "state"] == 2 * 3
    assert file_site("replay").stdout.startswith("IDENTICAL")
    assert json.loads(file_site("check", "agent-2", "--json", expect=2).stdout)["seq"] >= 0


def test_short_runs_prune_too_but_not_what_was_there_before_the_first(quick):
    quick("init")
    quick.policy()
    quick.publish("fills", closed(1))
    quick.claim(card(1))
    counts = []
    for _ in range(6):
        quick.run_until_idle()
        counts.append(len(quick.tail("gates", "state")))
    assert counts == [0, 1, 2, 2, 2, 2]
    quick.sql("DROP TABLE pruned")
    quick.run_until_idle()
    assert len(quick.tail("gates", "state")) == 3
