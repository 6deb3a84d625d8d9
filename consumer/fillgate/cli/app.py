"""The commands, in the order and groups in which `--help` lists them."""

from importlib.metadata import version
from typing import Annotated

import typer

from fillgate.cli import control
from fillgate.cli.audit import audit
from fillgate.cli.check import check
from fillgate.cli.demo import demo
from fillgate.cli.doctor import doctor
from fillgate.cli.explain import explain
from fillgate.cli.export import export
from fillgate.cli.feed import feed
from fillgate.cli.init import init
from fillgate.cli.keygen import keygen
from fillgate.cli.logs import LogFormat, LogLevel, configure_logs
from fillgate.cli.publish import publish
from fillgate.cli.reconcile import reconcile
from fillgate.cli.replay import replay
from fillgate.cli.run import run
from fillgate.cli.score import score
from fillgate.cli.skill import skill
from fillgate.cli.tail import tail

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
)

_GROUPS = {
    "Try it on files": (demo, score, reconcile, skill),
    "Run the gate": (init, doctor, keygen, publish, run, check),
    "Operate it": (control.halt, control.release, control.waive),
    "Audit it": (explain, audit, tail, replay, export),
}
for _group, _commands in _GROUPS.items():
    for _command in _commands:
        app.command(rich_help_panel=_group)(_command)
app.add_typer(feed, name="feed", rich_help_panel="Run the gate")
app.add_typer(control.policy, name="policy", rich_help_panel="Operate it")


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"fillgate {version('fillgate')}")
        raise typer.Exit


@app.callback()
def _options(
    log_format: Annotated[LogFormat, typer.Option(envvar="FILLGATE_LOG_FORMAT")] = LogFormat.AUTO,
    log_level: Annotated[LogLevel, typer.Option(envvar="FILLGATE_LOG_LEVEL")] = LogLevel.INFO,
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """A gate between trading agents and capital. Exit 0 is yes, 1 is no, 2 is could not check."""
    configure_logs(log_format, log_level)
