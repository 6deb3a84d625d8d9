"""For each reason that blocks an agent, the command that an operator would run next."""

from shlex import join

from fillgate_schemas.gates import AgentFigures, Reason

_BY_REASON: dict[str, str] = {
    Reason.NO_CLAIM: "audit --agent",
    Reason.STALE_CLAIM: "audit --agent",
    Reason.STALE_FEED: "status",
    Reason.CATCHING_UP: "status",
    Reason.UNSAFE_LOG: "doctor",
    "NO_LIVE_GATE": "run",
}


def next_steps(agent: str, reason: str, figures: AgentFigures | None) -> list[str]:
    """Each is safe to paste into a shell, whatever the agent or the halt is called."""
    ids = ((figures and figures.releases) or {}).get(reason, ())
    faults = ((figures and figures.faults) or {}).get(reason, ())
    steps = [["release", *_positional(name)] for name in ids]
    steps += [
        [
            "waive",
            f"--topic={fault.topic}",
            f"--partition={fault.partition}",
            f"--offset={fault.offset}",
        ]
        for fault in faults
    ]
    match _BY_REASON.get(reason):
        case "audit --agent":
            steps.append(["audit", f"--agent={agent}"])
        case str(command):
            steps.append([command])
        case None if not steps or reason not in (Reason.HALTED, Reason.BAD_EVIDENCE):
            steps.insert(0, ["explain", *_positional(agent)])
    return [join(["fillgate", *step]) for step in steps]


def _positional(name: str) -> list[str]:
    return ["--", name] if name.startswith("-") else [name]
