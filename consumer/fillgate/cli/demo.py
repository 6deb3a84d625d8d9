"""`fillgate demo`."""

import asyncio
from typing import Annotated

import typer

from fillgate.cli.logs import LogLevel, configure_logs


def demo(
    kafka: Annotated[
        bool, typer.Option("--kafka", help="On a local Apache Kafka, with SASL and ACLs.")
    ] = False,
) -> None:
    """Show the whole job on made-up agents."""
    from rich.console import Console

    from fillgate.demo.stages import embedded_stage, kafka_stage
    from fillgate.demo.story import play

    configure_logs(level=LogLevel.WARNING)
    if kafka:
        typer.echo("Starting Apache Kafka on loopback (the first run downloads it)...", err=True)
    with kafka_stage() if kafka else embedded_stage() as stage:
        asyncio.run(play(stage, Console(highlight=False, soft_wrap=True)))
