"""What setting a policy would do: to its keys, and to each gate as things stand."""

import asyncio
from pathlib import Path
from typing import NamedTuple

from fillgate.control.policies import Revision, as_read_by, policy_command
from fillgate.control.policy_changes import Effect, KeyChange, last_changed_in, policy_changes
from fillgate.control.topic import encode_commands
from fillgate.errors import DeniedError, DifferenceError, LogError
from fillgate.log.port import Log
from fillgate.reports.preview import GateChange, preview_command
from fillgate_schemas.gates import GateEvent
from fillgate_schemas.policy import Policy


class PolicyDiff(NamedTuple):
    keys: list[KeyChange]
    origins: dict[str, Revision]
    """By path, the revision that gave a key the value that it would lose."""
    added: list[str]
    removed: list[str]
    """The agents that would lose their tables."""
    gates: list[GateChange]
    why_no_gates: str | None

    @property
    def loosens(self) -> bool:
        opens = any(lets_through(g.would_be) and not lets_through(g.was) for g in self.gates)
        return opens or any(key.effect is not Effect.TIGHTENS for key in self.keys)


def lets_through(event: GateEvent | None) -> bool:
    return event is not None and not (event.enforced if event.shadow else event.reasons)


async def diff_policy(
    log: Log, history: list[Revision], new: Policy, snapshots: Path, within_s: float | None = None
) -> PolicyDiff:
    """The gates may take as long as a replay, so they are given up after `within_s`."""
    old, command = history[-1].policy, policy_command(history[-1], new, "preview", "preview")
    await encode_commands(log, [command])  # refuses a key that needs an upgrade
    keys = policy_changes(old, as_read_by(old, new))
    gates, why_no_gates = [], None
    try:
        async with asyncio.timeout(within_s):
            preview = await preview_command(
                log, command | {"policy": new.model_dump(mode="json")}, snapshots
            )
        gates = sorted(preview.gates, key=lambda change: change.would_be.agent)
    except TimeoutError:
        why_no_gates = f"that takes over {within_s:g} s on this log; `fillgate policy diff` waits"
    except DeniedError as error:
        why_no_gates = f"that reads the evidence, with the rights of `init --auditor`: {error}"
    except (LogError, DifferenceError) as error:
        why_no_gates = str(error)
    added = sorted(new.agents.keys() - old.agents.keys())
    removed = sorted(old.agents.keys() - new.agents.keys())
    return PolicyDiff(keys, last_changed_in(history, keys), added, removed, gates, why_no_gates)
