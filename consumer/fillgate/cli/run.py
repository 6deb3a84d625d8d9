"""`fillgate run`."""

import asyncio
import os
import signal
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from fillgate.cli.folders import Folders
from fillgate.cli.options import LogOption, PolicyOption, SnapshotDirOption, StateDirOption
from fillgate.control.boot import set_boot_policy
from fillgate.control.policies import load_policy
from fillgate.errors import FillgateError
from fillgate.log import kafka_servers, open_log
from fillgate.log.companions import refuse_if_emptied
from fillgate.runner.live.partition_runner import Environment
from fillgate.runner.live.safety import check_safety, keep_checking_safety
from fillgate.runner.live.service import Observer, Service
from fillgate.runner.state.snapshots import SnapshotFolder
from fillgate.security.keys import load_private_key
from fillgate.web import web_extra
from fillgate.web.listener import listen
from fillgate_core.claims.signatures import seal


def run(
    location: LogOption,
    policy_file: PolicyOption = None,
    http: Annotated[
        str | None,
        typer.Option(
            envvar="FILLGATE_HTTP",
            metavar="HOST:PORT",
            help="Serve the API, the dashboard and the metrics. Off loopback it needs tokens.",
        ),
    ] = None,
    http_tokens_file: Annotated[
        Path | None,
        typer.Option(
            envvar="FILLGATE_HTTP_TOKENS_FILE",
            metavar="TOML",
            help="The bearer tokens of readers, operators and agents. Reloaded as it changes.",
        ),
    ] = None,
    webhook: Annotated[
        str | None,
        typer.Option(
            envvar="FILLGATE_WEBHOOK",
            metavar="URL",
            help="POST here when a gate blocks or opens, signed with FILLGATE_WEBHOOK_SECRET.",
        ),
    ] = None,
    until_idle: Annotated[
        bool,
        typer.Option(
            "--until-idle",
            envvar="FILLGATE_UNTIL_IDLE",
            help="Exit once the inputs are read and no claim is waiting on `settle`.",
        ),
    ] = False,
    allow_unsafe: Annotated[
        bool,
        typer.Option(
            "--allow-unsafe",
            envvar="FILLGATE_ALLOW_UNSAFE",
            help="Let gates open on a log that `doctor` finds unsafe. This is audited.",
        ),
    ] = False,
    signing_key: Annotated[
        Path | None,
        typer.Option(envvar="FILLGATE_SIGNING_KEY", help="A key file to sign checkpoints with."),
    ] = None,
    state_dir: StateDirOption = None,
    snapshot_dir: SnapshotDirOption = None,
) -> None:
    """Run the gate: fold fills, judge claims, and write gate events and the audit chain."""
    policy = load_policy(policy_file) if policy_file else None
    folders = Folders.of(location, state_dir, snapshot_dir)
    if not kafka_servers(location):
        refuse_if_emptied(Path(location), folders.state, SnapshotFolder(folders.snapshots, 0).path)
    sealer = partial(seal, load_private_key(signing_key)) if signing_key else None
    if http or webhook:
        with web_extra("--http" if http else "--webhook"):
            from fillgate.web.services import open_web_services
            from fillgate.web.webhook import Target
    target = Target(webhook, os.environ.get("FILLGATE_WEBHOOK_SECRET")) if webhook else None
    listener = listen(http, http_tokens_file) if http else None

    async def serve() -> None:
        async with open_log(location, create=True) as log, AsyncExitStack() as stack:
            env = Environment(log, await log.partitions(), sealer=sealer)
            observers: list[Observer] = []
            service = Service(
                env, snapshots=folders.snapshots, until_idle=until_idle, observers=observers
            )
            for signum in (signal.SIGTERM, signal.SIGINT):
                asyncio.get_running_loop().add_signal_handler(signum, service.stop)
            if policy is not None:
                await set_boot_policy(log, policy)
            await check_safety(env, allow_unsafe)
            companions = []
            if listener or target:
                if not kafka_servers(location):
                    await log.create(env.partitions)  # A new file must exist before it is read.
                services = await stack.enter_async_context(
                    open_web_services(
                        location, listener, folders.state, target, snapshots=folders.snapshots
                    )
                )
                observers += services.observers
                env.notifier = services.notifier
                companions.append(services.watch())
            await service.run(keep_checking_safety(env, allow_unsafe), *companions)
            if until_idle and env.safety.findings and not allow_unsafe:
                raise FillgateError(
                    "the log is unsafe, so every gate is closed: `fillgate doctor` gives the "
                    "fixes, or pass --allow-unsafe"
                )

    asyncio.run(serve())
