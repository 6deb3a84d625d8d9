"""`fillgate policy`."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from fillgate.cli.folders import Folders
from fillgate.cli.options import (
    NO_REASON,
    By,
    LogOption,
    SnapshotDirOption,
    StateDirOption,
    Why,
    Yes,
    agent_name,
)
from fillgate.cli.policy_review import review
from fillgate.cli.prompts import confirm, is_at_a_terminal, warn
from fillgate.control.boot import was_overridden
from fillgate.control.names import known_agents
from fillgate.control.policies import (
    Revision,
    are_same,
    change_policy,
    load_policy,
    policy_history,
    with_table,
)
from fillgate.control.policy_changes import unseen_changes
from fillgate.control.policy_files import (
    load_table,
    revision_comment,
    revision_copied,
    table_to_toml,
    to_toml,
)
from fillgate.control.topic import operator_name
from fillgate.errors import ConflictError, InputError, did_you_mean
from fillgate.log import kafka_servers, open_log
from fillgate.reports.policy_diff import PolicyDiff
from fillgate.reports.render.text import printable
from fillgate_schemas.policy import Policy
from fillgate_schemas.wire import quote

policy = typer.Typer(no_args_is_help=True, help="Set, compare or show the policy.")

FileArgument = Annotated[Path, typer.Argument(help="A TOML policy.")]
AgentOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="Only this agent's table; the rest stays.")
]


@policy.command("set")
def set_policy(
    file: FileArgument,
    location: LogOption,
    agent: AgentOption = None,
    if_changed: Annotated[
        bool,
        typer.Option(
            "--if-changed",
            help="For a deployment job: do nothing if this file was last set with this --why.",
        ),
    ] = False,
    yes: Yes = False,
    by: By = None,
    why: Why = NO_REASON,
    state_dir: StateDirOption = None,
    snapshot_dir: SnapshotDirOption = None,
) -> None:
    """Replace the policy, or one agent's table. At a terminal, ask before loosening anything."""
    if if_changed and agent is not None:
        raise InputError("--if-changed is for a whole policy, so it takes no --agent")
    edit, copied, operator = _read_edit(file, agent), revision_copied(file), operator_name(by)
    asks = is_at_a_terminal() and not yes
    if asks and agent is None and not kafka_servers(location) and not Path(location).exists():
        confirm(f"There is no log at {Path(location).absolute()}. Start a new one?")

    async def look() -> tuple[list[Revision], Policy, PolicyDiff]:
        async with open_log(location, create=agent is None) as log:
            history = await policy_history(log)
            new = edit(history[-1].policy)
            if are_same(history[-1].policy, new):
                typer.echo("That is the policy already.")
            elif if_changed and was_overridden(history, new, why):
                later = printable(history[-1].origin)
                typer.echo(f"The file has not changed, so the policy {later} stays.")
            else:
                folders = Folders.of(location, state_dir, snapshot_dir)
                return history, new, await review(log, history, new, folders, to_set=True)
        raise typer.Exit

    history, new, diff = asyncio.run(look())
    unseen = unseen_changes(history, diff.keys, copied, operator)
    if unseen:
        undone = "; ".join(f"{path}, {revision.origin}" for path, revision in unseen.items())
        outdated = f"{file} is a copy from before these changes, and would undo them: {undone}"
        if not (asks or yes):
            raise ConflictError(f"{outdated}. Edit a new `fillgate policy show`, or pass --yes")
        warn([outdated])
    if asks and (unseen or diff.loosens):
        confirm(f"This {'undoes those' if unseen else 'may loosen the gate'}. Set it?")

    async def send() -> None:
        async with open_log(location) as log:
            await change_policy(log, history[-1], new, agent, operator, why)

    asyncio.run(send())
    typer.echo("Policy set.")


@policy.command("diff")
def diff_policy(
    file: FileArgument,
    location: LogOption,
    agent: AgentOption = None,
    state_dir: StateDirOption = None,
    snapshot_dir: SnapshotDirOption = None,
) -> None:
    """Show the keys that a file would change, and the gates that would open or close."""
    edit, folders = _read_edit(file, agent), Folders.of(location, state_dir, snapshot_dir)

    async def look() -> PolicyDiff:
        async with open_log(location) as log:
            history = await policy_history(log)
            return await review(log, history, edit(history[-1].policy), folders, to_set=False)

    raise typer.Exit(2 if asyncio.run(look()).why_no_gates else 0)


@policy.command("show")
def show_policy(location: LogOption, agent: AgentOption = None) -> None:
    """Print the policy in force as TOML, with the defaults spelled out."""

    async def read() -> str:
        async with open_log(location) as log:
            revision = (await policy_history(log))[-1]
            if agent is None:
                return revision_comment(revision.id) + to_toml(revision.policy)
            if agent not in revision.policy.agents:
                hint = did_you_mean(agent, await known_agents(log) - {agent})
                raise InputError(f"the policy has no table for {quote(agent)}{hint}")
            table = revision.policy.agents[agent]
            return revision_comment(revision.id) + table_to_toml(agent, table)

    typer.echo(asyncio.run(read()), nl=False)


def _read_edit(file: Path, agent: str | None) -> Callable[[Policy], Policy]:
    """What the file makes of the policy in force. It is checked before any log is opened."""
    if agent is None:
        whole = load_policy(file)
        return lambda _: whole
    table = load_table(file, agent_name("--agent", agent))
    return lambda current: with_table(current, agent, table)
