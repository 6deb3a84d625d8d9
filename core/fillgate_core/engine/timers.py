"""Finds the gates that time alone may have changed, without looking at the others."""

from heapq import heappop

from fillgate_core.engine.agent import NEVER
from fillgate_core.engine.feeds import needed_watermarks
from fillgate_core.engine.partition import Partition


def touch_due_agents(partition: Partition) -> None:
    now, timers = partition.context.at, partition.timers
    while timers and timers[0][0] <= now:
        at, name = heappop(timers)
        agent = partition.agents.get(name)
        if agent is None or agent.wakes_at != at:
            continue
        # A live feed has moved its deadline on since the timer was set.
        watermarks = (at for at in needed_watermarks(partition, agent).values() if at >= 0)
        due = min(agent.next_deadline, min(watermarks, default=NEVER) + agent.max_feed_silence + 1)
        agent.wakes_at = NEVER
        if due <= now:
            partition.touch(name)
        else:
            partition.wake(agent, due)
