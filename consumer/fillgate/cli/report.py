"""`fillgate report`."""

import asyncio
import sys
import time
from typing import Annotated

import typer

from fillgate.cli.folders import Folders
from fillgate.cli.options import (
    JsonOption,
    LogOption,
    SnapshotDirOption,
    StateDirOption,
    name_option,
    time_option,
)
from fillgate.errors import InputError
from fillgate.log import open_log
from fillgate.readmodel import open_read_model
from fillgate.reports.compliance import Report, compliance_report
from fillgate.reports.render import compliance


def report(
    location: LogOption,
    agent: Annotated[str, typer.Option(help="The agent's name.")],
    since: Annotated[str | None, typer.Option(metavar="TIME", help="From this time.")] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Before this time.")] = None,
    as_json: JsonOption = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="For a spreadsheet.")] = False,
    state_dir: StateDirOption = None,
    snapshot_dir: SnapshotDirOption = None,
) -> None:
    """Print one agent's record for compliance, as an HTML page: its gate, verdicts, who acted, its
    returns, and any capital that it got while blocked."""
    name, first = name_option("--agent", agent), time_option("--since", since) if since else 0
    end = min(time_option("--until", until), time.time_ns()) if until else time.time_ns()
    if first >= end:
        raise InputError("--since must be before --until, and before now")
    if as_json and as_csv:
        raise InputError("choose --json or --csv, not both")

    async def run() -> Report:
        folders = Folders.of(location, state_dir, snapshot_dir)
        async with (
            open_log(location) as log,
            open_read_model(log, folders.index, folders.snapshots) as model,
        ):
            return await compliance_report(model, name, first, end)

    render = compliance.as_json if as_json else compliance.as_csv if as_csv else compliance.as_html
    sys.stdout.buffer.write(render(asyncio.run(run())).encode())
