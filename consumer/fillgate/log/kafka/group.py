"""Membership of a consumer group that only shares out the partitions, and fetches nothing."""

import asyncio
import math
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from io import BytesIO
from typing import Any, NamedTuple

from aiokafka import errors as kafka
from aiokafka.coordinator.protocol import (
    ConsumerProtocolMemberAssignment,
    ConsumerProtocolMemberMetadata,
)
from aiokafka.protocol.group import (
    HeartbeatRequest,
    JoinGroupRequest,
    LeaveGroupRequest,
    SyncGroupRequest,
)
from aiokafka.protocol.types import Array, Int32

from fillgate.errors import LogError
from fillgate.log.kafka.cluster import Cluster, Coordinating
from fillgate.log.kafka.errors import check
from fillgate_schemas.topics import Topic

SESSION_S = 6  # the least that a broker allows by default
_REBALANCE_S = 6
_HEARTBEAT_S = 0.5  # also how soon a member hears of a rebalance
_LEAVE_S = 2
_PROTOCOL = "fillgate"
_PARTITIONS = Array(Int32)
_REJOIN = (kafka.RebalanceInProgressError.errno, kafka.IllegalGenerationError.errno)


class Tenure(NamedTuple):
    """Our partitions, and the `time.monotonic` before which no timeout can give them away."""

    partitions: frozenset[int] = frozenset()
    sure_until: float = 0.0
    generation: int = -1
    member_id: str = ""


def share_out(partitions: int, owned: Mapping[str, Sequence[int]]) -> dict[str, list[int]]:
    """Even shares that move as few partitions as they can, since recovering one is costly."""
    members = sorted(owned, key=lambda member: (-len(owned[member]), member))
    least, larger_shares = divmod(partitions, len(members))
    quotas = {member: least + (rank < larger_shares) for rank, member in enumerate(members)}
    free = set(range(partitions))
    shares = {}
    for member in members:
        shares[member] = sorted(free.intersection(owned[member]))[: quotas[member]]
        free.difference_update(shares[member])
    for member in members:
        shares[member] += sorted(free)[: quotas[member] - len(shares[member])]
        free.difference_update(shares[member])
    return shares


class Member:
    """Keeps its partitions through a rebalance. Fencing, not the group, keeps writers apart."""

    def __init__(self, cluster: Cluster, partitions: int, report: Callable[[Tenure], None]) -> None:
        self._cluster = cluster
        self._partitions = partitions
        self._report = report
        self._group = cluster.settings.group_id
        self._doing = f"take part in the group {self._group}"
        self._channel = cluster.channel()
        self._tenure = Tenure()
        self._joined = False

    async def run(self, healthy: Callable[[], bool]) -> None:
        """Stays in the group, while `healthy`, until cancelled or refused."""
        try:
            while True:
                if not healthy():
                    await self._leave()
                    await asyncio.sleep(_HEARTBEAT_S)
                    continue
                await self._cluster.persist(
                    self._heartbeat if self._joined else self._join, math.inf
                )
                if self._joined:
                    await asyncio.sleep(_HEARTBEAT_S)
        finally:
            await self._leave()
            self._channel.close()

    async def _heartbeat(self) -> None:
        sent = time.monotonic()
        request = HeartbeatRequest(self._group, self._tenure.generation, self._tenure.member_id)
        code = (await self._ask(request)).error_code
        if self._accepted(code):
            self._update(sure_until=sent + SESSION_S)
        elif code == kafka.RebalanceInProgressError.errno:
            # Joining can take as long as the slowest member, and we don't expire meanwhile.
            self._update(sure_until=sent + _REBALANCE_S + SESSION_S)

    async def _join(self) -> None:
        topic = self._cluster.names[Topic.FILLS]
        owned = _PARTITIONS.encode(sorted(self._tenure.partitions))
        subscription = ConsumerProtocolMemberMetadata(0, [topic], owned)
        request = JoinGroupRequest(
            self._group,
            SESSION_S * 1000,
            _REBALANCE_S * 1000,
            self._tenure.member_id,
            None,
            "consumer",
            [(_PROTOCOL, subscription.encode())],
        )
        joined = await self._ask(request, _REBALANCE_S)
        if joined.error_code == kafka.MemberIdRequired.errno:
            return self._update(member_id=joined.member_id)
        if not self._accepted(joined.error_code):
            return
        self._update(member_id=joined.member_id)

        shares = self._lead(topic, joined.members) if joined.leader_id == joined.member_id else []
        sent = time.monotonic()
        request = SyncGroupRequest(
            self._group, joined.generation_id, joined.member_id, None, shares
        )
        synced = await self._ask(request, _REBALANCE_S)
        if self._accepted(synced.error_code):
            share = ConsumerProtocolMemberAssignment.decode(synced.member_assignment)
            self._joined = True
            self._update(
                partitions=frozenset(dict(share.assignment).get(topic, ())),
                sure_until=sent + SESSION_S,
                generation=joined.generation_id,
            )

    def _lead(self, topic: str, members: list[Any]) -> list[tuple[str, bytes]]:
        owned = {}
        for member_id, *_, metadata in members:
            subscription = ConsumerProtocolMemberMetadata.decode(metadata)
            owned[member_id] = _PARTITIONS.decode(BytesIO(subscription.user_data))
        shares = []
        for member_id, partitions in share_out(self._partitions, owned).items():
            share = ConsumerProtocolMemberAssignment(0, [(topic, partitions)], b"")
            shares.append((member_id, share.encode()))
        return shares

    async def _leave(self) -> None:
        member_id = self._tenure.member_id
        self._forget()
        if member_id:
            self._channel.close()  # a join may still be waiting on that connection
            with suppress(LogError, TimeoutError):
                async with asyncio.timeout(_LEAVE_S):
                    await self._ask(LeaveGroupRequest(self._group, member_id))

    def _accepted(self, code: int) -> bool:
        if code == kafka.UnknownMemberIdError.errno:
            self._forget()
        elif code in _REJOIN:
            self._joined = False
        else:
            check(code, self._doing)
        return not code

    def _forget(self) -> None:
        self._joined = False
        self._update(**Tenure()._asdict())

    def _update(self, **changes: Any) -> None:
        self._tenure = self._tenure._replace(**changes)
        self._report(self._tenure)

    async def _ask(self, request: Any, wait_s: float = 0) -> Any:
        coordinator = await self._cluster.coordinator(Coordinating.GROUP, self._group)
        return await self._channel.send(coordinator, request, self._doing, wait_s)
