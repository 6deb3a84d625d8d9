"""`python -m fillgate_allocator`. Kafka's credentials come from the FILLGATE_* variables."""

import asyncio
import sys
from decimal import Decimal
from typing import Annotated

import typer
import uvicorn

from fillgate import FillgateError, GateClient
from fillgate_allocator.allocator import Allocator
from fillgate_allocator.api import create_app


def main(
    log: Annotated[str, typer.Option(envvar="FILLGATE_LOG", help="The gate's log.")],
    capital: Annotated[int, typer.Option(min=0, help="How much there is to hand out.")] = 1_000_000,
    host: str = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8090,
) -> None:
    """Serve POST /allocations, which funds an agent only while its gate is open."""

    async def serve() -> None:
        async with GateClient(log) as gates:
            app = create_app(Allocator(gates, Decimal(capital)))
            await uvicorn.Server(uvicorn.Config(app, host=host, port=port)).serve()

    try:
        asyncio.run(serve())
    except FillgateError as error:
        print(f"allocator: {error}", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    typer.run(main)
