"""Keeps a read model in a process of its own, so that no question slows the gate."""

import asyncio
import multiprocessing
import os
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Concatenate, NoReturn, ParamSpec, TypeVar

import structlog

from fillgate.audit.cache_files import CacheError
from fillgate.errors import FillgateError, LogError
from fillgate.log import LogSettings, open_log
from fillgate.processes import end_with_parent
from fillgate.readmodel.model import ReadModel, open_read_model

P = ParamSpec("P")
T = TypeVar("T")

START_DELAY_S = 5.0
"""The gate has the processor to itself as it starts, unless a question comes sooner."""
_RESTART_DELAY_S = 30.0
_FOLLOW_INTERVAL_S = 2.0
_MAX_WAITING = 64
_NICENESS = 10
"""On a busy core it gets a tenth of the time, so that it yields to the gate but never starves."""
logger = structlog.get_logger()


class ReadModelProcess:
    def __init__(
        self, location: str, settings: LogSettings | None, folder: Path, snapshots: Path | None
    ) -> None:
        self._arguments = location, settings, folder, snapshots
        self._is_wanted = asyncio.Event()
        self._questions = asyncio.Queue[tuple[int, object]]()
        self._answers: dict[int, asyncio.Future[Any]] = {}
        self._numbers = count()

    async def ask(
        self,
        question: Callable[Concatenate[ReadModel, P], Awaitable[T]],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        """Calls `question` there. It must be a module's own function, and all must pickle."""
        if len(self._answers) >= _MAX_WAITING:
            raise LogError("the read model is busy with earlier questions. Try again")
        number = next(self._numbers)
        answer = self._answers[number] = asyncio.get_running_loop().create_future()
        self._questions.put_nowait((number, (question, args, kwargs)))
        self._is_wanted.set()
        outcome: T | FillgateError = await answer
        if isinstance(outcome, FillgateError):
            raise outcome
        return outcome

    async def run(self) -> NoReturn:
        delay_s = START_DELAY_S
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(delay_s):
                    await self._is_wanted.wait()
            cause = await self._run_once()
            logger.warning("the read model stopped", cause=cause)
            for number in list(self._answers):
                self._settle(number, LogError(f"the read model stopped: {cause}"))
            self._questions, delay_s = asyncio.Queue(), _RESTART_DELAY_S
            self._is_wanted.clear()

    async def _run_once(self) -> str:
        """Returns why it ended."""
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(theirs, *self._arguments), daemon=True)
        loop, threads = asyncio.get_running_loop(), ThreadPoolExecutor(2)
        with theirs:
            process.start()
        sending = asyncio.create_task(self._send(ours, threads))
        try:
            while True:
                number, outcome = await loop.run_in_executor(threads, ours.recv)
                if number is None:
                    return str(outcome)
                self._settle(number, outcome)
        except (EOFError, OSError):
            return "its process ended"
        finally:
            sending.cancel()
            process.kill()  # Its files are caches, which are checked when they are next opened.
            threads.shutdown()
            process.join()
            ours.close()

    async def _send(self, pipe: Connection, threads: ThreadPoolExecutor) -> None:
        with suppress(OSError):
            while True:
                question = await self._questions.get()
                await asyncio.get_running_loop().run_in_executor(threads, pipe.send, question)

    def _settle(self, number: int, outcome: object) -> None:
        if not (answer := self._answers.pop(number)).cancelled():
            answer.set_result(outcome)


def _serve(
    pipe: Connection,
    location: str,
    settings: LogSettings | None,
    folder: Path,
    snapshots: Path | None,
) -> None:
    end_with_parent()
    os.nice(_NICENESS)
    structlog.configure(logger_factory=structlog.ReturnLoggerFactory())  # failures are answers

    async def serve() -> None:
        async with (
            open_log(location, settings) as log,
            open_read_model(log, folder, snapshots) as model,
        ):
            try:
                async with asyncio.TaskGroup() as tasks:
                    tasks.create_task(_keep_doing(model.index.catch_up))
                    for number in range(model.partitions):
                        tasks.create_task(_keep_doing(model.replica(number).catch_up))
                    while True:
                        tasks.create_task(_answer(model, pipe, *await _receive(pipe)))
            except* CacheError as failures:
                raise failures.exceptions[0] from None

    try:
        asyncio.run(serve())
    except FillgateError as error:
        pipe.send((None, error))


async def _receive(pipe: Connection) -> Any:
    """Waits without a thread, which would keep a failed process from ending."""
    loop, is_ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(pipe, is_ready.set)
    try:
        await is_ready.wait()
    finally:
        loop.remove_reader(pipe)
    return pipe.recv()


async def _answer(model: ReadModel, pipe: Connection, number: int, call: Any) -> None:
    question, args, kwargs = call
    try:
        outcome = await question(model, *args, **kwargs)
    except FillgateError as error:
        outcome = error
    pipe.send((number, outcome))


async def _keep_doing(catch_up: Callable[[], Awaitable[None]]) -> NoReturn:
    while True:
        with suppress(FillgateError):  # Whoever asks will meet the same error, and be told.
            await catch_up()
        await asyncio.sleep(_FOLLOW_INTERVAL_S)
