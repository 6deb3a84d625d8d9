"""Keeps readers' figures fresh between gate events, by adding what has moved to heartbeats.

An event is written only when a gate's status changes. Auditing each move of a figure would swell
the chain, so these are not audited, and no reader decides by them.
"""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, TypeVar

import msgspec

from fillgate_core.engine import Engine, Inputs
from fillgate_core.engine.agent import Agent
from fillgate_core.engine.causes import MAX_CAUSES_SHOWN, details_of
from fillgate_core.engine.feeds import needed_watermarks
from fillgate_core.engine.figures import current_scorecard
from fillgate_core.engine.state import EVERYONE, RecordLocation
from fillgate_core.ledger.scorecard import currencies_in, figures
from fillgate_core.rules.arithmetic import exact
from fillgate_schemas.control import EVERY_AGENT
from fillgate_schemas.gates import AgentFigures, Blocks, FaultRef, OpenFault, OpenHalt
from fillgate_schemas.times import MILLISECOND, SECOND
from fillgate_schemas.topics import Topic

REFRESH_INTERVAL = 2 * SECOND
_TIME_SHARE = 8
"""Working out figures takes at most one part in this many of the time. Beyond that they age."""
_LONGEST_TURN = 60 * MILLISECOND
_AGENTS_A_HEARTBEAT = 200
_FEEDS_A_HEARTBEAT = 2000
_BLOCKS_LISTED = 50

T = TypeVar("T")
News = dict[str, Any]
"""Further fields of one heartbeat."""


class _Audited(msgspec.Struct):
    details: dict[str, str]
    scorecard: dict[str, Any]


class FreshFigures:
    def __init__(self, engine: Engine, clock: Callable[[], int]) -> None:
        self._partition, self._clock = engine.partition, clock
        self._due = dict.fromkeys(engine.partition.agents)
        """The agents to work out in this round, in order."""
        self._next_round: dict[str, None] = {}
        self._round_at = self._turn_at = 0
        self._has_new_prices = False
        self._latest: dict[str, AgentFigures] = {}
        self._unsent: dict[str, None] = {}
        self._sent_feeds: dict[str, int | None] = {}
        self._sent_blocks = Blocks()

    def note_step(self, inputs: Inputs) -> None:
        self._has_new_prices |= bool(inputs.get(Topic.PRICES))
        for name, agent in self._partition.touched.items():
            latest = self._latest.get(name)
            has_new_event = latest is None or latest.seq != agent.state.events - 1
            (self._due if has_new_event else self._next_round)[name] = None

    def refresh(self, finishing: bool = False) -> None:
        """Works out as many as its share of the time allows, or when finishing, all."""
        now = self._clock()
        deadline = now + min((now - self._turn_at) // _TIME_SHARE, _LONGEST_TURN)
        self._turn_at = now
        if finishing or (not self._due and now - self._round_at >= REFRESH_INTERVAL):
            self._start_round(now)
        while self._due and (finishing or self._clock() <= deadline):
            del self._due[name := next(iter(self._due))]
            if agent := self._partition.agents.get(name):
                self._work_out(agent, now)

    def repeat_all(self) -> None:
        """For a reader that starts from here."""
        self._latest = {n: f for n, f in self._latest.items() if n in self._partition.agents}
        self._unsent, self._sent_feeds, self._sent_blocks = (
            dict.fromkeys(self._latest),
            {},
            Blocks(),
        )

    def take(self) -> Iterator[News]:
        """What has changed, in parts that each fit in a record."""
        sources = self._partition.state.sources.items()
        feeds = {name: None if source.retired else source.watermark for name, source in sources}
        moved = iter([item for item in feeds.items() if self._sent_feeds.get(item[0]) != item[1]])
        agents, blocks = iter([(name, self._latest[name]) for name in self._unsent]), self._blocks()
        news: News = {"blocks": blocks} if blocks != self._sent_blocks else {}
        self._unsent, self._sent_feeds, self._sent_blocks = {}, feeds, blocks
        while True:
            news["figures"] = dict(islice(agents, _AGENTS_A_HEARTBEAT)) or None
            news["feeds"] = dict(islice(moved, _FEEDS_A_HEARTBEAT)) or None
            if not any(news.values()):
                return
            yield news
            news = {}

    def _start_round(self, now: int) -> None:
        self._due |= self._next_round
        if self._has_new_prices:
            agents = self._partition.agents.items()
            self._due |= {name: None for name, agent in agents if _is_priced(agent)}
        self._next_round, self._has_new_prices, self._round_at = {}, False, now

    @exact
    def _work_out(self, agent: Agent, now: int) -> None:
        partition, state = self._partition, agent.state
        audited = msgspec.json.decode(state.last_event, type=_Audited)
        causes = {reason.value: found[:MAX_CAUSES_SHOWN] for reason, found in agent.causes.items()}
        releases = {
            r: ids for r, c in causes.items() if (ids := [x.release for x in c if x.release])
        }
        faults = {
            r: at for r, c in causes.items() if (at := [self._ref(x.fault) for x in c if x.fault])
        }
        details, card = details_of(agent.causes), figures(current_scorecard(agent, now))
        currencies = currencies_in(agent.history.head(), agent.policy) if card else set()
        found = AgentFigures(
            seq=state.events - 1,
            at=now,
            details=None if details == audited.details else details,
            scorecard=card,
            currency=min(currencies) if len(currencies) == 1 else None,
            claim_as_of=state.standing.dated if state.standing else None,
            balanced_at=None
            if agent.balanced_at == state.allocation.balanced_at
            else agent.balanced_at,
            feeds=tuple(needed_watermarks(partition, agent)) or None,
            releases={reason: tuple(ids) for reason, ids in releases.items()} or None,
            faults={reason: tuple(refs) for reason, refs in faults.items()} or None,
        )
        if found.model_dump(mode="json", include={"scorecard"})["scorecard"] == audited.scorecard:
            found = found.model_copy(update={"scorecard": None})
        latest = self._latest.get(agent.name)
        if latest is None or found != latest.model_copy(update={"at": now}):
            self._latest[agent.name], self._unsent[agent.name] = found, None
        if card.get("unrealized_pnl") is not None and agent.history.head().positions:
            self._next_round[agent.name] = None  # its marks go stale with no input

    def _ref(self, location: RecordLocation) -> FaultRef:
        topic, offset = location
        number = self._partition.number if topic.partitioned else 0
        return FaultRef(topic=topic.value, partition=number, offset=offset)

    def _blocks(self) -> Blocks:
        state = self._partition.state
        halts = (
            OpenHalt(id=halt_id, agent=EVERY_AGENT if name == EVERYONE else name, cause=cause)
            for name, halts in _everyone_first(state.halts)
            for halt_id, cause in halts.items()
        )
        faults = (
            OpenFault(**dict(self._ref(at)), agent=name or None, cause=cause)
            for name, causes in _everyone_first(state.faults)
            for at, cause in causes.items()
        )
        return Blocks(
            halts=tuple(islice(halts, _BLOCKS_LISTED)),
            faults=tuple(islice(faults, _BLOCKS_LISTED)),
            halt_count=sum(map(len, state.halts.values())),
            fault_count=len(state.faulted),
        )


def _is_priced(agent: Agent) -> bool:
    history = agent.history
    return not agent.state.backlog and (history.is_funded or bool(history.head().positions))


def _everyone_first(by_agent: dict[str, T]) -> list[tuple[str, T]]:
    """So that a list which is cut short keeps what matters most."""
    return sorted(by_agent.items(), key=lambda item: item[0] != EVERYONE)
