"""Starts the HTTP server and the webhook with the gate, and stops them with it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from fillgate.log import LogSettings
from fillgate.readmodel.process import ReadModelProcess
from fillgate.runner.live.notifier import Notifier
from fillgate.runner.live.service import Observer
from fillgate.web.app import build_app
from fillgate.web.claim_limits import ClaimLimits
from fillgate.web.control_access import ControlAccess
from fillgate.web.dashboard.routes import add_dashboard
from fillgate.web.health import Readiness
from fillgate.web.listener import Listener
from fillgate.web.metrics import Metrics
from fillgate.web.server import serving
from fillgate.web.statuses import open_statuses
from fillgate.web.webhook import Target, Webhook


@dataclass
class WebServices:
    observers: list[Observer]
    tasks: list[asyncio.Task[None]]
    notifier: Notifier | None = None

    async def watch(self) -> None:
        """Fails if any task does. Cancelling it leaves the tasks running, to shut down in order."""
        if self.tasks:
            done, _ = await asyncio.wait(self.tasks, return_when=asyncio.FIRST_EXCEPTION)
            for task in done:
                task.result()


@asynccontextmanager
async def open_web_services(
    location: str,
    listener: Listener | None,
    state_dir: Path,
    target: Target | None = None,
    settings: LogSettings | None = None,
    snapshots: Path | None = None,
) -> AsyncIterator[WebServices]:
    async with AsyncExitStack() as stack:
        statuses = await stack.enter_async_context(open_statuses(location, settings))
        metrics, readiness = Metrics(statuses), Readiness(statuses)
        services = WebServices([], [])
        stack.push_async_callback(_cancel, services.tasks)
        if target is not None:
            webhook = services.notifier = Webhook(target, statuses.log, metrics)
            stack.push_async_callback(webhook.close)
        if listener is not None:
            control = ControlAccess(location, settings)
            stack.callback(control.close)
            limits = ClaimLimits(statuses, control)
            await limits.load_policy()
            read_model = ReadModelProcess(location, settings, state_dir / "http", snapshots)
            services.tasks.append(asyncio.create_task(read_model.run()))
            app = build_app(
                statuses, listener.tokens, metrics, readiness, control, limits, read_model
            )
            add_dashboard(app)
            services.observers.extend([metrics, readiness])
            services.tasks.append(asyncio.create_task(statuses.run()))
            services.tasks.append(asyncio.create_task(limits.follow_policy()))
            if (tokens := listener.tokens) is not None:
                metrics.tokens_broken.set_function(lambda: tokens.problem is not None)
                services.tasks.append(asyncio.create_task(tokens.keep_reloading()))
            services.tasks += await stack.enter_async_context(serving(app, listener, metrics))
        yield services


async def _cancel(tasks: list[asyncio.Task[None]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
