"""The trust boundary: who may write which topic, and whether the log will still replay."""

from fillgate.trust.findings import Finding, Severity
from fillgate.trust.inspection import inspect

__all__ = ["Finding", "Severity", "inspect"]
