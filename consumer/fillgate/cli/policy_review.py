"""Shows an operator what a new policy would do, before it is set."""

import typer

from fillgate.cli.folders import Folders
from fillgate.cli.prompts import warn
from fillgate.control.names import name_warnings
from fillgate.control.policies import Revision
from fillgate.log.port import Log
from fillgate.reports.policy_diff import PolicyDiff, diff_policy
from fillgate.reports.render.policy_diff import as_text
from fillgate_schemas.policy import Policy
from fillgate_schemas.wire import quote

PREVIEW_S = 5
"""A limit that is being tightened must not wait for a long history to be replayed."""


async def review(
    log: Log, history: list[Revision], new: Policy, folders: Folders, *, to_set: bool
) -> PolicyDiff:
    diff = await diff_policy(log, history, new, folders.snapshots, PREVIEW_S if to_set else None)
    typer.echo(as_text(diff), err=to_set)
    warn(
        f"agent {quote(agent)} loses its table, and follows [default] alone; --agent NAME changes "
        "one table and keeps the rest"
        for agent in diff.removed
    )
    warn(await name_warnings(log, diff.added, may_be_new=True))
    return diff
