"""Puts together what runs beside the gate, for as long as the gate does."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from fillgate.log import LogSettings
from fillgate.runner.service import Observer
from fillgate.web.app import build_app, serving
from fillgate.web.board import open_board
from fillgate.web.dashboard.books import Bookshelves
from fillgate.web.dashboard.routes import add_dashboard
from fillgate.web.health import Readiness
from fillgate.web.listener import Listener
from fillgate.web.metrics import Metrics
from fillgate.web.webhook import Target, Webhook


@dataclass(frozen=True)
class Station:
    observers: list[Observer]
    tasks: list[asyncio.Task[None]]

    async def watch(self) -> None:
        """The service's companion: it fails if any part does. The parts outlive it, to finish."""
        done, _ = await asyncio.wait(self.tasks, return_when=asyncio.FIRST_EXCEPTION)
        for task in done:
            task.result()


@asynccontextmanager
async def open_station(
    location: str,
    listener: Listener | None,
    target: Target | None = None,
    settings: LogSettings | None = None,
) -> AsyncIterator[Station]:
    async with AsyncExitStack() as stack:
        board = await stack.enter_async_context(open_board(location, settings))
        metrics, readiness = Metrics(board), Readiness(board)
        station = Station([], [])
        stack.push_async_callback(_cancel, station.tasks)
        if target is not None:
            webhook = Webhook(target, board.gates, metrics.webhook_failures)
            station.observers.append(webhook)
            station.tasks.append(asyncio.create_task(webhook.run()))
            stack.push_async_callback(webhook.drain)
        if listener is not None:
            app = build_app(board, listener.tokens, metrics, readiness)
            shelves = Bookshelves(board.log)
            stack.push_async_callback(shelves.close)
            add_dashboard(app, shelves)
            station.observers.extend([metrics, readiness])
            station.tasks.append(asyncio.create_task(board.run()))
            station.tasks.append(await stack.enter_async_context(serving(app, listener)))
        yield station


async def _cancel(tasks: list[asyncio.Task[None]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
