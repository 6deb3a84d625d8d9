"""`fillgate run`."""

import asyncio
import os
import signal
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Annotated

import typer
from platformdirs import user_cache_path

from fillgate.cli.control import set_policy_if_changed
from fillgate.cli.options import LogOption, PolicyOption
from fillgate.errors import FillgateError
from fillgate.keys import load_private_key
from fillgate.log import LogSettings, kafka_servers, open_log
from fillgate.policies import load_policy
from fillgate.runner.owner import Environment
from fillgate.runner.safety import check_safety, keep_checking_safety
from fillgate.runner.service import Service
from fillgate_core.signing import seal
from fillgate_schemas.topics import Topic


def run(
    location: LogOption,
    policy_file: PolicyOption = None,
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
    state_dir: Annotated[
        Path | None,
        typer.Option(
            envvar="FILLGATE_STATE_DIR",
            help="Where to keep snapshots; by default, the user's cache. Safe to delete.",
        ),
    ] = None,
) -> None:
    """Run the gate: fold fills, judge claims, and write gate events and the audit chain."""
    policy = load_policy(policy_file) if policy_file else None
    sealer = partial(seal, load_private_key(signing_key)) if signing_key else None

    async def serve() -> None:
        async with open_log(location, create=True) as log:
            env = Environment(log, await log.partitions(), sealer=sealer)
            service = Service(env, state_dir=_state_dir(state_dir, location), until_idle=until_idle)
            for signum in (signal.SIGTERM, signal.SIGINT):
                asyncio.get_running_loop().add_signal_handler(signum, service.stop)
            if policy is not None:
                await set_policy_if_changed(log, policy, None, "run --policy")
            await check_safety(env, allow_unsafe)
            await service.run(keep_checking_safety(env, allow_unsafe))
            if until_idle and env.safety.findings and not allow_unsafe:
                raise FillgateError(
                    "the log is unsafe, so every gate is closed: `fillgate doctor` gives the "
                    "fixes, or pass --allow-unsafe"
                )

    asyncio.run(serve())


def _state_dir(chosen: Path | None, location: str) -> Path:
    """A folder for each log. A clash would cost only time, as the audit vouches for snapshots."""
    if kafka_servers(location):
        identity = f"{location} {LogSettings().topic_name(Topic.AUDIT)}"
    else:
        identity = str(Path(location).resolve())
    base = chosen or user_cache_path("fillgate") / "state"
    return base / sha256(os.fsencode(identity)).hexdigest()[:16]
