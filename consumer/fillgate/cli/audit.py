"""`fillgate audit`."""

import asyncio
import sys
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Annotated

import typer

from fillgate.audit.index import is_indexed
from fillgate.audit.listing import RECORD_TYPES, ListedRecord, matching_records
from fillgate.audit.reader import DamagedRecordError
from fillgate.cli.folders import Folders
from fillgate.cli.options import LogOption, StateDirOption, time_option
from fillgate.cli.prompts import warn
from fillgate.control.names import name_warnings
from fillgate.errors import InputError
from fillgate.log import Log, open_log
from fillgate.readmodel import open_read_model
from fillgate.reports.render.audit import csv_writer, json_writer, table_writer


def audit(
    location: LogOption,
    agent: Annotated[str | None, typer.Option(help="Only the records that name it.")] = None,
    since: Annotated[str | None, typer.Option(metavar="TIME", help="From this time.")] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Before this time.")] = None,
    types: Annotated[
        list[str] | None,
        typer.Option(
            "--type", help=f"{', '.join(RECORD_TYPES)}; repeats. By default, all but the last two."
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Each record's exact bytes.")] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="For a spreadsheet.")] = False,
    state_dir: StateDirOption = None,
) -> None:
    """List audit records in time order. It does not verify them: replay does."""
    wanted = [name.lower() for name in types or ()]
    if unknown := set(wanted).difference(RECORD_TYPES):
        raise InputError(f"--type must be one of {', '.join(RECORD_TYPES)} (got {min(unknown)!r})")
    if as_json and as_csv:
        raise InputError("choose --json or --csv, not both")
    first = time_option("--since", since) if since else 0
    end = time_option("--until", until) if until else None

    async def records(log: Log) -> AsyncGenerator[ListedRecord, None]:
        if is_indexed(agent, wanted):
            async with open_read_model(log, Folders.of(location, state_dir).index) as model:
                try:
                    await model.index.catch_up()
                except DamagedRecordError:
                    pass  # A scan lists what it can, and then names the damage.
                else:
                    for record in model.records(agent, wanted, first, end):
                        yield record
                    return
        async with aclosing(matching_records(log, agent, wanted, first, end)) as scanned:
            async for record in scanned:
                yield record

    async def run() -> None:
        async with open_log(location) as log, aclosing(records(log)) as found:
            await log.partitions()  # A missing log must fail before the header is printed.
            write = (json_writer if as_json else csv_writer if as_csv else table_writer)(sys.stdout)
            async for record in found:
                write(record)
            warn(await name_warnings(log, [agent] if agent else [], may_be_new=True))

    asyncio.run(run())
