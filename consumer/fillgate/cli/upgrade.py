"""`fillgate upgrade`."""

import asyncio
from typing import Annotated

import typer

from fillgate.audit.rules import steps_awaiting_upgrade
from fillgate.cli.folders import Folders
from fillgate.cli.options import NO_REASON, By, LogOption, SnapshotDirOption, StateDirOption, Why
from fillgate.control.topic import rules_ahead
from fillgate.control.upgrades import require_policy_can_upgrade, send_upgrade, upgrade_command
from fillgate.log import open_log
from fillgate.reports.preview import preview_command
from fillgate.reports.render.upgrade import as_text
from fillgate_schemas.rule_sets import NEWEST


def upgrade(
    location: LogOption,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List what would change, and write nothing.")
    ] = False,
    by: By = None,
    why: Why = NO_REASON,
    state_dir: StateDirOption = None,
    snapshot_dir: SnapshotDirOption = None,
) -> None:
    """Move a log to the newest rules. Its history is folded again, and claims are restated."""

    async def run() -> str:
        async with open_log(location) as log:
            if not await steps_awaiting_upgrade(log):
                return f"The log runs under rules {NEWEST.version} already."
            if not (await rules_ahead(log)).can_upgrade:
                return "An upgrade was sent already. It takes effect when the gate reads it."
            if dry_run:
                await require_policy_can_upgrade(log)
                snapshots = Folders.of(location, state_dir, snapshot_dir).snapshots
                preview = await preview_command(
                    log, upgrade_command("dry run", "dry run"), snapshots
                )
                return as_text(preview, NEWEST.version)
            await send_upgrade(log, by, why)
            return f"Sent. The log runs under rules {NEWEST.version} once the gate reads it."

    typer.echo(asyncio.run(run()))
