"""`fillgate agent`."""

import asyncio
import json
from pathlib import Path
from typing import Annotated
from urllib.parse import quote as as_file_name

import typer

from fillgate.cli.folders import Folders
from fillgate.cli.options import (
    NO_REASON,
    By,
    JsonOption,
    LogOption,
    SnapshotDirOption,
    StateDirOption,
    Why,
    Yes,
    agent_name,
)
from fillgate.cli.policy_review import review
from fillgate.cli.prompts import confirm, is_at_a_terminal, warn
from fillgate.control.agents import NewAgent, add_table, plan_agent
from fillgate.control.policies import Revision, policy_command, policy_history
from fillgate.control.policy_files import load_table
from fillgate.control.tokens import add_token, require_can_add_token
from fillgate.control.topic import encode_commands
from fillgate.errors import InputError
from fillgate.log import LogSettings, kafka_servers, open_log
from fillgate.reports.preview import GateChange
from fillgate.reports.render.agent import Handover, as_text
from fillgate.security.roles import Names, agent_acls
from fillgate.web.tokens import load_tokens
from fillgate_schemas.topics import Topic

agent = typer.Typer(no_args_is_help=True, help="Add an agent.")

_PRESETS_THAT_CANNOT_SIGN = ("freqtrade",)


@agent.command()
def add(
    name: Annotated[str, typer.Argument(help="As its feed and its claims will spell it.")],
    location: LogOption,
    shadow: Annotated[
        bool, typer.Option("--shadow", help="Let it through, and say what would have blocked it.")
    ] = False,
    preset: Annotated[str | None, typer.Option(help="Its bot's definitions.")] = None,
    table_file: Annotated[
        Path | None, typer.Option("--table", metavar="TOML", help="More keys for its table.")
    ] = None,
    key_file: Annotated[
        Path | None, typer.Option(show_default="NAME.key", help="Where to write its private key.")
    ] = None,
    public_key: Annotated[
        str | None, typer.Option(help="Instead: the public half of a key that it made itself.")
    ] = None,
    no_key: Annotated[
        bool, typer.Option("--no-key", help="Instead: its claims are not signed.")
    ] = False,
    http_tokens_file: Annotated[
        Path | None,
        typer.Option(
            envvar="FILLGATE_HTTP_TOKENS_FILE", metavar="TOML", help="Add a token to this file."
        ),
    ] = None,
    principal: Annotated[
        str | None, typer.Option(show_default="User:NAME", help="Its login on Kafka.")
    ] = None,
    acls: Annotated[bool, typer.Option(help="On Kafka, create its ACLs, or print them.")] = True,
    as_json: JsonOption = False,
    yes: Yes = False,
    by: By = None,
    why: Why = NO_REASON,
    state_dir: StateDirOption = None,
    snapshot_dir: SnapshotDirOption = None,
) -> None:
    """Give an agent its table, key, token and ACLs, and print what to hand it. Safe to repeat."""
    name = agent_name("NAME", name)
    table = load_table(table_file, name) if table_file else {}
    given = {"preset": preset, "shadow": shadow or None, "public_key": public_key}
    table |= {key: value for key, value in given.items() if value is not None}
    if sum([key_file is not None, "public_key" in table, no_key]) > 1:
        raise InputError("give only one of --key-file, a public key and --no-key")
    if not (no_key or "public_key" in table or table.get("preset") in _PRESETS_THAT_CANNOT_SIGN):
        key_file = key_file or Path(f"{as_file_name(name, safe='')}.key")
    if http_tokens_file:
        if http_tokens_file.is_file() and http_tokens_file.stat().st_size:
            load_tokens(http_tokens_file)
        require_can_add_token(http_tokens_file)
    settings = LogSettings() if kafka_servers(location) else None
    rights = agent_acls(settings, principal or f"User:{name}") if settings else []

    async def look() -> tuple[Revision, NewAgent, list[GateChange]]:
        async with open_log(location) as log:
            history = await policy_history(log)
            base = history[-1]
            new = plan_agent(base.policy, name, table, key_file)
            if name in base.policy.agents:
                return base, new, []
            await encode_commands(log, [policy_command(base, new.policy, by, why)])
            folders = Folders.of(location, state_dir, snapshot_dir)
            return base, new, (await review(log, history, new.policy, folders, to_set=True)).gates

    base, new, gates = asyncio.run(look())
    is_new, policy = name not in base.policy.agents, new.policy
    if any(gate.was for gate in gates) and is_at_a_terminal() and not yes:
        confirm(f"{name} has a gate already, and this changes it. Go ahead?")

    async def write() -> None:
        async with open_log(location) as log:
            if settings and acls:
                from fillgate.security.granting import grant_agent  # slow to import

                warn(await grant_agent(log, rights, [Names(settings).topic(t) for t in Topic]))
            if is_new:
                await add_table(log, base, new, by, why)

    asyncio.run(write())
    if rights and not acls:
        commands = "\n".join(acl.command("add") for acl in rights)
        typer.echo(f"To claim on Kafka, and not only over HTTP, it needs:\n{commands}", err=True)
    handover = Handover(
        agent=name,
        is_new=is_new,
        deployment=policy.deployment,
        shadow=policy.for_agent(name).shadow,
        public_key=policy.for_agent(name).public_key,
        key_file=str(new.key_file.absolute()) if new.key_file else None,
        token=add_token(http_tokens_file, name) if http_tokens_file else None,
        log=location if settings else None,
        topic_prefix=settings.topic_prefix if settings else None,
        principal=rights[0].principal if rights else None,
    )
    typer.echo(json.dumps(handover._asdict()) if as_json else as_text(handover))
