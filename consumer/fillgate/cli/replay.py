"""`fillgate replay`."""

import asyncio

import typer

from fillgate.cli.options import LogOption
from fillgate.log import open_log
from fillgate.runner.follow import DifferenceError
from fillgate.runner.replay import Replayed, replay_partition


def replay(location: LogOption) -> None:
    """Recompute everything from offset zero, writing nothing. Exit 0 if identical, 1 if not."""

    async def replay_all() -> list[Replayed]:
        async with open_log(location) as log:
            return [await replay_partition(log, n) for n in range(await log.partitions())]

    try:
        results = asyncio.run(replay_all())
    except DifferenceError as difference:
        typer.echo(f"DIFFERENT: {difference}")
        raise typer.Exit(1) from None
    typer.echo(summarize(results))


def summarize(results: list[Replayed]) -> str:
    lines = [
        f"IDENTICAL: {sum(r.audit_records for r in results)} audit records and "
        f"{sum(r.gate_events for r in results)} gate events, from offset zero"
    ]
    for result in results:
        line = f"  partition {result.partition}: {result.inputs} inputs, head {result.head}"
        unread = f"; {result.unread_inputs} later inputs are not yet audited"
        lines.append(line + (unread if result.unread_inputs else ""))
    return "\n".join(lines)
