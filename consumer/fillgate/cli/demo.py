"""`fillgate demo`."""

import asyncio
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from fillgate.cli.logs import LogLevel, configure_logs
from fillgate.errors import InputError
from fillgate.web import web_extra
from fillgate.web.listener import listen


def demo(
    kafka: Annotated[
        bool, typer.Option("--kafka", help="On a local Apache Kafka, with SASL and ACLs.")
    ] = False,
    serve: Annotated[
        bool, typer.Option("--serve", help="Keep agents trading, and serve the dashboard.")
    ] = False,
    http: Annotated[str, typer.Option(help="Where --serve listens.")] = "127.0.0.1:8080",
) -> None:
    """Show the whole job on made-up agents."""
    from rich.console import Console

    from fillgate.demo.stages import embedded_stage, kafka_stage
    from fillgate.demo.story import play

    configure_logs(level=LogLevel.WARNING)
    if serve and kafka:
        raise InputError("--serve runs on the embedded log, so it can't be given with --kafka")
    if serve:
        with web_extra("--serve"):
            from fillgate.demo import live
        listener = listen(http)
        announce = partial(typer.echo, f"The dashboard is at {listener.url} (Ctrl-C stops it)")
        with embedded_stage() as stage:
            asyncio.run(live.serve(Path(stage.location), listener, announce))
        return
    if kafka:
        typer.echo("Starting Apache Kafka on loopback (the first run downloads it)...", err=True)
    with kafka_stage() if kafka else embedded_stage() as stage:
        asyncio.run(play(stage, Console(highlight=False, soft_wrap=True)))
