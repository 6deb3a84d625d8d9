"""Runs seeds. The product's batch sizes are made small, so that a short run crosses them."""

import asyncio
import traceback
from collections import Counter
from concurrent.futures import Executor, Future
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from unittest.mock import patch

from structlog.testing import capture_logs

from fillgate.runner import driver
from fillgate.runner.live import heartbeat_writer, input_reader, partition_runner
from fillgate.runner.state import packs
from fillgate_core.engine import costs
from fillgate_core.evidence import days, store
from fillgate_core.ledger import fold
from fillgate_core.market import marks
from fillgate_schemas.times import SECOND
from tests.faults.simulator.simulation import Simulation
from tests.faults.simulator.undecided import UndecidedError

_SIZES = (
    (fold, "RECENT_SPACING", (1, 2, 3)),
    (fold, "STORED_SPACING", (1, 4)),
    (days, "SEGMENT_ENTRIES", (1, 2, 1024)),
    (packs, "FULL_PACK_BYTES", (200, 5000)),
    (marks, "PAGE_MARKS", (2, 3, 1024)),
    (input_reader, "STEP_RECORDS", (4, 20_000, 20_000)),
    (input_reader, "STEP_CLAIMS", (2, 1000, 1000)),
    (input_reader, "STEP_COMMANDS", (1, 200, 200)),
    (partition_runner, "CHECKPOINT_RECORDS", (6, 20_000)),
    (heartbeat_writer, "STATE_INTERVAL", (10 * SECOND, 300 * SECOND)),
)
_TIGHT_BUDGETS = (
    (costs, "AGENT_STEP", (3, 10)),
    (costs, "WHOLE_STEP", (4, 25)),
    (costs, "SMALL", (1,)),
    (costs, "CHECKPOINT_GAP", (2,)),
    (costs, "DAY_COST", (1,)),
    (costs, "LIMIT_COST", (1,)),
    (costs, "LATE", (SECOND,)),
    (costs, "VERY_LATE", (2 * SECOND,)),
    (costs, "LONG_AGO", (3 * SECOND, 30 * SECOND)),
    (store, "DEEP_ENTRIES", (1, 4)),
)


def has_tight_budgets(seed):
    """Then verdicts come later than the model says, so fewer things can be checked."""
    return seed % 100 >= 90


@dataclass
class Failure:
    seed: int
    invariant: str
    """The check that failed, or the name of an unexpected exception."""
    trace: str

    def __str__(self):
        rerun = f"python -m tests.faults.simulator --seed {self.seed}"
        return f"{self.trace}seed {self.seed} failed: {self.invariant}\nrerun it with: {rerun}"


@dataclass
class Report:
    seen: Counter = field(default_factory=Counter)
    """How often each kind of fault, record and reason came up."""
    failures: list[Failure] = field(default_factory=list)
    last_simulation: Simulation | None = None


class _SameThread(Executor):
    """The owner awaits its worker, so a real thread would add cost and no interleaving."""

    def submit(self, work):
        future = Future()
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)
        return future


def run_seeds(seeds, *, stop_at_failure=False):
    report = Report()
    with (
        asyncio.Runner() as loop,
        patch.object(driver, "_THREAD", _SameThread()),
        patch("os.fsync"),
    ):
        for seed in seeds:
            with _small_sizes(seed), capture_logs(), TemporaryDirectory() as directory:
                try:
                    report.last_simulation = Simulation(
                        seed, Path(directory), report.seen, has_tight_budgets(seed)
                    )
                    loop.run(report.last_simulation.run())
                except UndecidedError:
                    report.seen["seeds that rules 1 leaves undecided"] += 1
                except Exception as error:
                    invariant = getattr(error, "invariant", type(error).__name__)
                    report.failures.append(Failure(seed, invariant, traceback.format_exc()))
            if report.failures and stop_at_failure:
                break
    return report


@contextmanager
def _small_sizes(seed):
    rng = Random(f"sizes {seed}")
    with ExitStack() as stack:
        for module, name, choices in _SIZES + _TIGHT_BUDGETS * has_tight_budgets(seed):
            stack.enter_context(patch.object(module, name, rng.choice(choices)))
        yield
