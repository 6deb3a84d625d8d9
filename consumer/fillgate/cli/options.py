"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from fillgate.errors import InputError, reading_field
from fillgate_schemas.times import parse_moment
from fillgate_schemas.values import to_name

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
StateDirOption = Annotated[
    Path | None,
    typer.Option(
        envvar="FILLGATE_STATE_DIR",
        help="Where to keep snapshots and the index; by default, the user's cache. Safe to delete.",
    ),
]
SnapshotDirOption = Annotated[
    Path | None,
    typer.Option(
        envvar="FILLGATE_SNAPSHOT_DIR",
        help="A folder for this log's snapshots that every instance shares, so that any can take "
        "over at once. By default they are under --state-dir.",
    ),
]
AgainstOption = Annotated[
    str | None,
    typer.Option(
        metavar="FILE",
        help="The bot's own trades: freqtrade's database, Nautilus's positions, or our JSON.",
    ),
]
RowsOption = Annotated[int, typer.Option(min=0, help="The most rows in each table; 0 for all.")]
By = Annotated[
    str | None, typer.Option(envvar="FILLGATE_BY", help="Who is acting; by default, your login.")
]
Why = Annotated[str, typer.Option(help="The reason, for the audit.")]
Yes = Annotated[bool, typer.Option("--yes", help="Go ahead without asking.")]
NO_REASON = "no reason given"
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def time_option(option: str, text: str) -> int:
    with reading_field("the command line", option, text):
        return parse_moment(text).ns


def name_option(option: str, text: str) -> str:
    with reading_field("the command line", option, text):
        return to_name(text)


def agent_name(option: str, text: str) -> str:
    """For a table of the policy, where `*` would not mean what it does to `halt`."""
    if text == "*":
        raise InputError(f"{option} must name one agent: keys for every agent go under [default]")
    return name_option(option, text)
