"""The output of `replay`."""

from collections.abc import Sequence
from pathlib import Path

from fillgate.errors import DifferenceError
from fillgate.reports.render.text import table
from fillgate.reports.verification import Request
from fillgate.reports.what_if import Change, VerdictChange
from fillgate.runner.replay.partition import Replayed
from fillgate_schemas.times import format_time

_VERDICTS = {True: "accepted", False: "refused", None: "unjudged"}


def different_text(difference: DifferenceError) -> str:
    return f"DIFFERENT: {difference}"


def identical_text(results: Sequence[Replayed]) -> str:
    skipped = sum(result.first_seq for result in results)
    lines = [
        f"IDENTICAL: {sum(r.audit_records for r in results) - skipped} audit records and "
        f"{sum(r.gate_events for r in results)} gate events, "
        + (f"leaving {skipped} earlier records unread" if skipped else "from offset zero")
    ]
    for result in results:
        line = f"  partition {result.partition}: {result.inputs} inputs, head {result.head}"
        if source := result.source:
            whose = "the gate's" if source.is_from_gate else "an earlier replay's"
            line += f"; from {whose} snapshot at seq {source.file.seq}"
        unread = f"; {result.unread_inputs} later inputs are not yet audited"
        lines.append(line + (unread if result.unread_inputs else ""))
    return "\n".join(lines)


def proof_lines(request: Request, kept_left_out: int) -> list[str]:
    """What a successful replay has proved with the request's keys and kept checkpoints."""
    lines = []
    if request.public_keys:
        which = " that was replayed" if request.starts else ""
        lines.append(f"SIGNED: the given key vouches for every audit record{which}")
    if kept_left_out:
        lines.append(
            f"WHOLE: it holds the newest {len(request.kept) - kept_left_out} kept checkpoints; "
            f"{kept_left_out} older ones were not looked for"
        )
    elif request.kept:
        lines.append(f"WHOLE: it holds every kept checkpoint ({len(request.kept)})")
    return lines


def what_if_text(policy_file: Path, changes: Sequence[Change]) -> str:
    if not changes:
        return f"UNCHANGED under {policy_file}: every verdict and gate is the same"
    described = sorted((change.at, change.agent, _describe(change)) for change in changes)
    rows = [(format_time(at), agent, text) for at, agent, text in described]
    return "\n".join([f"CHANGED under {policy_file}:", *table(rows, "<<<")])


def _describe(change: Change) -> str:
    if isinstance(change, VerdictChange):
        name = change.claim_id or f"at offset {change.offset}"
        return f"claim {name} was {_VERDICTS[change.was]}, would be {_VERDICTS[change.would_be]}"
    if bool(change.was) == bool(change.would_be):
        return f"gate is {'BLOCKED' if change.was else 'OPEN'} either way"
    return f"gate was {_gate(change.was)}, would be {_gate(change.would_be)}"


def _gate(reasons: Sequence[str]) -> str:
    return f"BLOCKED ({', '.join(reasons)})" if reasons else "OPEN"
