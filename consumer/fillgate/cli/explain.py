"""`fillgate explain`."""

import asyncio
from typing import Annotated

import typer

from fillgate.cli.folders import Folders
from fillgate.cli.options import (
    AgainstOption,
    LogOption,
    RowsOption,
    SnapshotDirOption,
    StateDirOption,
    name_option,
    time_option,
)
from fillgate.client.gates import GateClient
from fillgate.log import open_log
from fillgate.readmodel import open_read_model
from fillgate.reports.against import BotFile
from fillgate.reports.explain import explain_agent
from fillgate.reports.render.evidence import DEFAULT_ROWS
from fillgate.reports.render.explain import as_text


def explain(
    agent: str,
    location: LogOption,
    at: Annotated[
        str | None, typer.Option(metavar="TIME", help="As known then. A bare date is its start.")
    ] = None,
    against: AgainstOption = None,
    rows: RowsOption = DEFAULT_ROWS,
    state_dir: StateDirOption = None,
    snapshot_dir: SnapshotDirOption = None,
) -> None:
    """Say why an agent's gate is, or was, as it is: claim, policy, trades and likely causes."""
    name, moment = name_option("AGENT", agent), time_option("--at", at) if at else None
    bot_file = BotFile.read(against) if against else None

    async def run() -> str:
        folders, answer = Folders.of(location, state_dir, snapshot_dir), None
        async with (
            open_log(location) as log,
            open_read_model(log, folders.index, folders.snapshots) as model,
        ):
            explanation = await explain_agent(model, name, moment, bot_file)
        if moment is None:
            async with GateClient(location) as gates:
                answer = gates.check(name)
        return as_text(explanation, rows, answer)

    typer.echo(asyncio.run(run()))
