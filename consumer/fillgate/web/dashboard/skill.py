"""One agent's decisions as the dashboard shows them."""

from datetime import date

from fillgate_core import skill
from fillgate_core.engine.agent import Agent
from fillgate_core.engine.partition import Partition
from fillgate_core.market.sessions import Hours
from fillgate_schemas.values import Date, Figure, Model

MAX_READINGS = 600


class EdgeAt(Model):
    horizon: int
    acting: int
    agent_mean: Figure | None
    null_mean: Figure | None
    edge_a: Figure | None
    degenerate: bool


class SkillPanel(Model):
    horizon: int
    """The horizon that the skill test and `by_confidence` use."""
    edges: list[EdgeAt]
    threshold: Figure
    e_values: list[tuple[Date, Figure]]
    by_confidence: dict[str, Figure | None]


def read_skill(partition: Partition, agent: Agent) -> SkillPanel | None:
    if agent.state.skill is None:
        return None
    track, policy = partition.track(agent), agent.policy
    rows, readings = track.rows(), track.readings()
    horizon = (
        policy.skill_horizon if policy.skill_horizon in policy.horizons else policy.horizons[0]
    )
    stride = len(readings) // MAX_READINGS + 1
    statuses = [
        (day, skill.skill_status(reading, policy, Hours.of(policy).closes(day)))
        for reading in readings[::-stride][::-1]
        if isinstance(day := reading.day, date)
    ]
    return SkillPanel(
        horizon=horizon,
        edges=[_edge(skill.edge_a(rows, each), each) for each in policy.horizons],
        threshold=skill.skill_status(skill.Reading(), policy, 0).threshold,
        e_values=[(day, status.e_value) for day, status in statuses],
        by_confidence=skill.returns_by_confidence(rows, horizon, skill.confidence_cuts(rows)),
    )


def _edge(edge: skill.Edge, horizon: int) -> EdgeAt:
    return EdgeAt(
        horizon=horizon,
        acting=edge.acting,
        agent_mean=edge.agent_mean,
        null_mean=edge.null_mean,
        edge_a=edge.value,
        degenerate=edge.degenerate,
    )
