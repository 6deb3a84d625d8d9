"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

LogOption = Annotated[
    str,
    typer.Option(
        "--log",
        envvar="FILLGATE_LOG",
        metavar="LOG",
        help="kafka://HOST:PORT[,HOST:PORT], or a file path for the embedded log.",
    ),
]
PolicyOption = Annotated[
    Path | None,
    typer.Option("--policy", envvar="FILLGATE_POLICY", metavar="TOML", help="A policy file."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
