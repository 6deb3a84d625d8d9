"""One seed's run. The workload writes, owners take turns and fail, and each commit is checked."""

from contextlib import AsyncExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from random import Random

from fillgate.audit.cache_files import CacheError
from fillgate.errors import FencedError, LogError
from fillgate.runner.live import partition_runner
from fillgate.runner.replay.follow import DifferenceError
from fillgate.runner.replay.partition import replay_partition
from fillgate.runner.state.snapshots import SnapshotFolder
from fillgate_core.engine import Engine, StepContext
from fillgate_schemas.records import partition_for
from fillgate_schemas.rule_sets import RULES_1
from tests.faults.simulator.checker import Checker
from tests.faults.simulator.disk import CrashingStore, corrupt
from tests.faults.simulator.invariants import InvariantError, require
from tests.faults.simulator.log import Broker, Connection
from tests.faults.simulator.model.values import DAY, SECOND
from tests.faults.simulator.workload import Workload
from tests.faults.simulator.workload.operator import LONGEST_TTL
from tests.faults.simulator.workload.wire import TICK

_MIDNIGHT = 20_607 * DAY
_NAMES = ("alpha", "beta", "gamma", "delta", "omega")
_COMMIT_FAULTS = ("crash before commit", "crash inside commit", "reply to commit lost")
_IDLE_TURNS = 3
_MOST_TURNS = 200


@dataclass(eq=False)
class Process:
    partition: int
    path: Path
    connection: Connection
    resources: AsyncExitStack
    owner: partition_runner.PartitionRunner | None = None


class Simulation:
    def __init__(self, seed, directory, seen, has_tight_budgets):
        self.rng = rng = Random(seed)
        self.seen, self._directory = seen, directory
        partitions = rng.choice((1, 1, 1, 1, 2, 2, 3))
        self.broker = Broker(partitions, _MIDNIGHT - rng.randint(0, 80) * TICK)
        names = rng.sample(_NAMES, rng.choice((1, 1, 2)) if partitions == 1 else 2)
        homes = {name: partition_for(name, partitions) for name in names}
        self._rules = rng.choice((1, 1, 2))
        self.checker = Checker(self.broker, homes, seen, self._rules, has_tight_budgets)
        self._workload = Workload(rng, self.broker, homes, self.checker, self._rules)
        self.has_faults = True
        self._fault_chance = rng.choice((0.01, 0.04, 0.1))
        self._slow_chance = rng.choice((0, 0.15, 0.4))
        self._snapshot_records = rng.choice((60, 150, 10_000))
        self._owners, self._hosts = {}, [0] * partitions
        self._alive, self._paused = [], []
        self._corrupted, self._share_snapshots = set(), rng.random() < 0.5
        self.prunes = rng.random() < 0.5

    async def run(self):
        try:
            if self._rules == 1:
                await self._begin_as_the_first_release()
            for _ in range(self.rng.randint(10, 36) // (1 + (self.broker.partitions > 1))):
                await self._round()
            await self._drain()
            await self._replay()
            for partition in self.checker.partitions:
                partition.count_features()
        except DifferenceError as error:
            raise InvariantError("replay differs", str(error)) from error
        finally:
            for process in self._alive.copy():
                await self._end(process)

    async def _begin_as_the_first_release(self):
        self.has_faults = False
        for partition in range(self.broker.partitions):
            context = StepContext(self.broker.now * 10**6, rules=RULES_1)
            writer = await Connection(self).writer(f"gate-{partition}")
            await writer.commit(Engine(partition, self.broker.partitions).step(context, {}))
        self.has_faults = True

    # The log and the store call these to learn what goes wrong.

    def fetch(self, start, end):
        """How long until the reader's next fetch, and how far this one gets."""
        if self.rng.random() >= self._slow_chance:
            return 0, end
        return self.rng.choice((0, TICK, SECOND, 3 * SECOND)), self.rng.randint(start, end)

    def during_a_call(self):
        if self._happens(0.05):
            self._workload.act()
            self.broker.now += self.rng.choice((0, TICK))

    def maybe_crash(self, point):
        if self._happens(2 * self._fault_chance):
            self.seen[point] += 1
            raise LogError(point)

    async def commit_fault(self, connection, records):
        if not self._happens(self._fault_chance):
            return None
        partition = records[0].partition
        current = self._owners.get(partition)
        if self.rng.random() < 0.25 and current and current.connection is connection:
            self.seen["paused inside commit"] += 1
            self._move(partition)
            self._pass_time()
            await self._turn_owner(partition)
            return None
        fault = self.rng.choice(_COMMIT_FAULTS)
        self.seen[fault] += 1
        return fault

    # Each round

    async def _round(self):
        rng = self.rng
        market = self._workload.market
        if market.has_sessions and rng.random() < 0.2:
            self.broker.now = market.next_bell(self.broker.now)
        for _ in range(rng.choice((1, 1, 2, 3))):
            self._workload.act()
        self._pass_time()
        for partition in range(self.broker.partitions):
            if partition in self._owners and self._happens(self._fault_chance):
                await self._interrupt(partition)
            if rng.random() < 0.8:
                await self._turn_owner(partition)
        for process in self._paused.copy():
            if rng.random() < 0.5:
                await self._turn(process)
        self.checker.ask_as_allocator()

    def _pass_time(self):
        is_long = self.rng.random() < 0.03
        ticks = (24, 60, 70) if is_long else (0, 1, 1, 2, 2, 4, 4, 8)
        self.broker.now += self.rng.choice(ticks) * TICK

    async def _interrupt(self, partition):
        process = self._owners[partition]
        how = self.rng.choice(("killed", "stopped", "rebalanced", "paused", "paused"))
        self.seen[f"owner {how}"] += 1
        if how == "stopped":
            await self._attempt(process, process.owner.finish)
        if how in ("rebalanced", "paused"):
            self._move(partition)
        if how == "paused":
            self._paused.append(process)
        else:
            await self._end(process)

    def _move(self, partition):
        del self._owners[partition]
        self._hosts[partition] ^= 1

    async def _turn_owner(self, partition):
        if partition not in self._owners:
            path = self._directory / str(0 if self._share_snapshots else self._hosts[partition])
            process = Process(partition, path, Connection(self), AsyncExitStack())
            await self._attempt(process, lambda: self._take(process))
        if partition in self._owners:
            await self._turn(self._owners[partition])

    async def _take(self, process):
        folder, rng = SnapshotFolder(process.path, process.partition), self.rng
        if folder.path.exists() and self._happens(0.3):
            self.seen[corrupt(folder, rng)] += 1
            self._corrupted.add(process.path)
        self._alive.append(process)
        store = CrashingStore(folder, rng.choice((1, 1, 6)), self)
        process.resources.enter_context(closing(store))
        env = partition_runner.Environment(
            process.connection,
            self.broker.partitions,
            clock=lambda: self.broker.now * 1_000_000,
            snapshot_records=self._snapshot_records,
            snapshot_interval=0,
        )
        taking = partition_runner.take_partition(env, process.partition, store)
        process.owner = await process.resources.enter_async_context(taking)
        self._owners[process.partition] = process

    async def _turn(self, process):
        await self._attempt(process, process.owner.take_step)

    async def _attempt(self, process, work):
        try:
            await work()
            return
        except FencedError:
            is_current = self._owners.get(process.partition) is process
            require(not is_current, "the rightful owner was fenced", process.partition)
            self.seen["old owner fenced"] += 1
        except CacheError as error:
            require(process.path in self._corrupted, "a sound store failed", error)
            self.seen["damaged page noticed"] += 1
        except LogError as error:
            # The simulation raises only the base class, so a subclass is a real failure.
            if type(error) is not LogError:
                raise
        await self._end(process)

    async def _end(self, process):
        for processes in (self._alive, self._paused):
            if process in processes:
                processes.remove(process)
        if self._owners.get(process.partition) is process:
            del self._owners[process.partition]
        await process.resources.aclose()

    def _happens(self, chance):
        return self.has_faults and self.rng.random() < chance

    # The end of the run

    async def _drain(self):
        self.has_faults = False
        self._workload.fills.deliver(everything=True)
        # The second call ends the transactions that the first one began.
        self._workload.fills.deliver(everything=True)
        self._workload.fills.watermarks()
        await self._catch_up(4 * SECOND)
        # An old owner that is far behind takes many turns before it tries to commit.
        for _ in range(_MOST_TURNS):
            for process in self._paused.copy():
                await self._turn(process)
        require(not self._paused, "an old owner was not fenced", self._paused)
        await self._catch_up(LONGEST_TTL * SECOND)
        self.checker.check_claims_settled_once()

    async def _catch_up(self, pause):
        self.broker.now += pause
        for partition in range(self.broker.partitions):
            idle_turns = 0
            for _ in range(_MOST_TURNS):
                await self._turn_owner(partition)
                process = self._owners.get(partition)
                input_reader = process and process.owner.input_reader
                is_idle = (
                    input_reader
                    and input_reader.is_idle
                    and not process.owner.engine.has_work
                    and input_reader.drained_at == self.broker.now * 10**6
                )
                idle_turns = idle_turns + 1 if is_idle else 0
                if idle_turns == _IDLE_TURNS:
                    break
        self.checker.check_caught_up()

    async def _replay(self):
        for partition, process in list(self._owners.items()):
            await self._attempt(process, process.owner.finish)
            replayed = await replay_partition(Connection(self), partition)
            head = self.checker.partitions[partition].head
            require(replayed.head == head, "replay differs", "it ends at", replayed.head)
            self.seen["audit records replayed"] += replayed.audit_records
