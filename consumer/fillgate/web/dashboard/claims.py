"""The claims that decide an agent's gate, and its past ones beside what was recomputed."""

from decimal import Decimal
from itertools import islice

from fillgate.audit.listing import listed
from fillgate.readmodel import ReadModel
from fillgate.reports.evidence import likely_causes
from fillgate.reports.render.evidence import cause_text
from fillgate.web.dashboard.documents import FOLDED_ON_REQUEST, Row, amount, moment
from fillgate.web.dashboard.missing import why_missing
from fillgate_core.engine.agent import Agent
from fillgate_core.engine.figures import acceptance_for, books_for
from fillgate_core.engine.partition import Partition
from fillgate_core.engine.state import JudgedClaim
from fillgate_core.ledger.scorecard import Value
from fillgate_core.rules.arithmetic import exact
from fillgate_schemas.audit import VerdictRecord
from fillgate_schemas.values import format_decimal

_VERDICTS = ("verdict", "restatement")
_CHARTED = 500
_SEARCHED = 5_000


def that_count(partition: Partition, agent: Agent) -> Row:
    """Those that block come first. `forgotten` says whether the engine has dropped such a one."""
    state = agent.state
    judged = sorted(agent.restatable(), key=lambda each: (not each.reasons, -each.claim.offset))
    accepted = state.acceptance and {
        "id": state.acceptance.id,
        "differences": {name: amount(n) for name, n in state.acceptance.differences.items()},
    }
    has_failed = any(each.reasons for each in judged)
    return {
        "claims": [_claim(partition, agent, each) for each in judged],
        "forgotten": not has_failed and bool(state.latch or state.older_failures),
        "waiting": len(state.waiting),
        "acceptance": accepted,
    }


def metrics_of(agent: Agent) -> list[str]:
    return [name for j in agent.restatable() for name in j.claim.claimed.metrics(agent.policy)]


@exact
def last_failure(model: ReadModel, name: str) -> list[Row]:
    """From the audit, for a block that outlasts its claim, as a latch does."""
    entries = islice(model.index.find(name, _VERDICTS, newest_first=True), _SEARCHED)
    for verdict in (entry.parse(VerdictRecord) for entry in entries):
        if not verdict.reconciled:
            metrics = [
                {"name": m.name, "metric": m.name, "verdict": m.verdict}
                | {"claimed": amount(m.claimed), "recomputed": amount(m.recomputed)}
                | {"difference": _difference(m.claimed, m.recomputed)}
                for m in verdict.metrics
            ]
            shown = verdict.model_dump(
                mode="json", include={"claim_id", "offset", "as_of", "since", "problem"}
            )
            return [shown | {"blocks": True, "is_standing": False, "metrics": metrics}]
    return []


def causes_of(partition: Partition, agent: Agent, offset: int) -> Row:
    """Null if they were not looked for."""
    claim = next((j.claim for j in agent.restatable() if j.claim.offset == offset), None)
    if claim is None or agent.evidence.count() > FOLDED_ON_REQUEST:
        return {"causes": None}
    books = books_for(partition, agent, claim, acceptance_for(agent, claim))
    return {"causes": [cause_text(cause) for cause in likely_causes(books, claim.claimed) or ()]}


def over_time(model: ReadModel, name: str, metric: str) -> Row:
    """Each claim's last verdict on that metric, or on the first that it got wrong."""
    entries = islice(model.index.find(name, _VERDICTS, newest_first=True), _CHARTED)
    verdicts = {v["offset"]: v for v in reversed([listed(entry).fields for entry in entries])}
    judged = [(verdict, m) for verdict in verdicts.values() for m in verdict["metrics"]]
    names = list(dict.fromkeys(m["name"] for _, m in judged))
    wrong = [m["name"] for _, m in judged if m["verdict"] == "DIVERGENT"]
    choices = (metric, "realized_pnl" if "realized_pnl" in wrong else None, *wrong[-1:])
    chosen = next((n for n in (*choices, "realized_pnl", *names) if n in names), None)
    points = [{"as_of": verdict["as_of"], **m} for verdict, m in judged if m["name"] == chosen]
    return {"metrics": names, "metric": chosen, "points": points}


def _claim(partition: Partition, agent: Agent, judged: JudgedClaim) -> Row:
    claim = judged.claim
    problem = claim.flaw or claim.claimed.problem(agent.policy)
    return {
        "claim_id": claim.claim_id,
        "offset": claim.offset,
        "as_of": moment(judged.dated),
        "since": moment(claim.since),
        "blocks": bool(judged.reasons),
        "is_standing": judged is agent.state.standing,
        "problem": problem,
        "metrics": [] if problem else _metrics(partition, agent, judged),
    }


def _metrics(partition: Partition, agent: Agent, judged: JudgedClaim) -> list[Row]:
    books = books_for(partition, agent, judged.claim, acceptance_for(agent, judged.claim))
    comparisons = books.compare(judged.claim.claimed)
    card = {each.metric: each.recomputed for each in comparisons}
    missing = why_missing(card, agent, books.quotes.current(books.as_of), books.ledger)
    return [
        {
            "name": name,
            "metric": metric,
            "claimed": None if claimed is None else format_decimal(claimed),
            "recomputed": amount(recomputed),
            "missing": missing.get(metric),
            "difference": _difference(claimed, recomputed),
            "verdict": verdict,
        }
        for name, metric, claimed, recomputed, verdict in comparisons
    ]


def _difference(claimed: Value | None, recomputed: Value | None) -> str | None:
    if isinstance(claimed, int | Decimal) and isinstance(recomputed, int | Decimal):
        return amount(claimed - recomputed)
    return None
