"""A streaming gate between trading agents and capital.

What this package exports, with `fillgate.skill`, is its public Python surface.
"""

from fillgate.client.agent import AgentClient, UnjudgedError
from fillgate.client.gates import GateClient, GateClosedError
from fillgate.client.view import Answer
from fillgate.errors import FillgateError, InputError, LogError
from fillgate.log import LogSettings
from fillgate_schemas.audit import MetricVerdict, Verdict, VerdictRecord
from fillgate_schemas.gates import AuditRef, GateEvent, Heartbeat, Reason

__all__ = [
    "AgentClient",
    "Answer",
    "AuditRef",
    "FillgateError",
    "GateClient",
    "GateClosedError",
    "GateEvent",
    "Heartbeat",
    "InputError",
    "LogError",
    "LogSettings",
    "MetricVerdict",
    "Reason",
    "UnjudgedError",
    "Verdict",
    "VerdictRecord",
]
