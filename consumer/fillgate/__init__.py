"""A streaming gate between trading agents and capital.

What this package exports, with `fillgate.skill`, is its public Python surface.
"""

from fillgate.client.gates import GateClient, GateClosedError
from fillgate.client.view import Answer
from fillgate.errors import FillgateError, InputError, LogError
from fillgate.log import LogSettings
from fillgate_schemas.gates import AuditRef, GateEvent, Heartbeat, Reason

__all__ = [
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
    "Reason",
]
