"""`fillgate replay`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from fillgate.cli.folders import Folders
from fillgate.cli.options import LogOption, SnapshotDirOption, StateDirOption
from fillgate.control.policies import load_policy
from fillgate.errors import DifferenceError, FillgateError, InputError, reading_field
from fillgate.reports.checkpoints import load_checkpoints, newest_of_each_partition, without_repeats
from fillgate.reports.render.replay import different_text, identical_text, proof_lines, what_if_text
from fillgate.reports.verification import Request, verify
from fillgate.runner.replay.partition import Start
from fillgate_schemas.keys import to_public_key


def replay(
    location: LogOption,
    public_key: Annotated[
        list[str] | None,
        typer.Option(help="The gate's key, which must have signed the whole chain. Repeats."),
    ] = None,
    checkpoint: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Checkpoints kept elsewhere, which the log must hold."),
    ] = None,
    start: Annotated[
        str | None,
        typer.Option(
            "--from", metavar="FILE", help="Kept checkpoints. It starts just before the newest."
        ),
    ] = None,
    what_if: Annotated[
        Path | None,
        typer.Option(metavar="TOML", help="List the decisions that this policy would change."),
    ] = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, help="Partitions at a time; by default, one for each core.")
    ] = None,
    state_dir: StateDirOption = None,
    snapshot_dir: SnapshotDirOption = None,
) -> None:
    """Recompute everything, writing nothing to the log. Exit 0 if identical, 1 if not."""
    with reading_field("the command line", "--public-key", public_key):
        keys = [to_public_key(key) for key in public_key or ()]
    if start and what_if:
        raise InputError("--what-if needs all of history, so it can't be used with --from")
    kept, starts = load_checkpoints(checkpoint) if checkpoint else [], {}
    if start:
        folders = Folders.of(location, state_dir, snapshot_dir)
        anchors = load_checkpoints(start)
        for anchor in newest_of_each_partition(anchors):
            seq = min(each.seq for each in (anchor, *kept) if each.partition == anchor.partition)
            starts[anchor.partition] = Start(anchor.step.n, seq, folders.replay, folders.snapshots)
        kept = without_repeats(kept + anchors)
    request = Request(location, keys, kept, load_policy(what_if) if what_if else None, starts)
    try:
        results = verify(request, jobs or os.cpu_count() or 1)
    except DifferenceError as difference:
        typer.echo(different_text(difference))
        raise typer.Exit(1) from None
    typer.echo(identical_text([result.replayed for result in results]))
    if unsigned := sum(result.unsigned for result in results):
        raise FillgateError(
            f"the last {unsigned} audit records are not signed. If a gate is running, replay an "
            "export, which ends at a checkpoint"
        )
    for line in proof_lines(request, sum(result.kept_left_out for result in results)):
        typer.echo(line)
    if what_if:
        changes = [change for result in results for change in result.changes]
        typer.echo(what_if_text(what_if, changes))
        raise typer.Exit(1 if changes else 0)
