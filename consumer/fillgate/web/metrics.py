"""Prometheus metrics. No label takes its value from an agent or a feed, so the series are few."""

import collections
import time
from collections.abc import Mapping
from typing import get_args

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
    generate_latest,
)

from fillgate.audit.reader import Outcome, entries_among
from fillgate.client.view import NO_LIVE_GATE
from fillgate.runner.live.partition_runner import CommittedStep
from fillgate.web.statuses import GateStatuses
from fillgate_core.engine.state import Source
from fillgate_schemas.audit import FaultCode, Verdict
from fillgate_schemas.gates import Reason
from fillgate_schemas.times import SECOND
from fillgate_schemas.topics import INPUTS, Topic

_REMEMBERED_CLAIMS = 100_000
_LATENCY_BUCKETS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2, 2.5, 3, 5, 10, 30, 60, 300)
_RESULTS = ("reconciled", "divergent", "unsupported", "bad_claim", "restated", "unjudged")
_REASONS = (*Reason, NO_LIVE_GATE)
_REFUSALS = (401, 408, 413, 429)


def _result(verdict: Outcome) -> str:
    verdicts = {metric.verdict for metric in verdict.metrics}
    if verdict.problem is not None:
        return "bad_claim"
    if Verdict.DIVERGENT in verdicts:
        return "divergent"
    return "unsupported" if Verdict.UNSUPPORTED in verdicts else "reconciled"


class Metrics:
    """Counters cover this instance's work. Gate and heartbeat gauges cover the whole log."""

    def __init__(self, statuses: GateStatuses) -> None:
        self._statuses = statuses
        self._registry = CollectorRegistry()
        self._lags: dict[int, dict[Topic, int]] = {}
        self._sources: dict[int, Mapping[str, Source]] = {}
        self._receipts_ms: collections.OrderedDict[int, int] = collections.OrderedDict()
        disable_created_metrics()  # type: ignore[no-untyped-call]
        ProcessCollector(registry=self._registry)

        self._records = self._counter("records", "Input records read.", "topic")
        self._verdicts = self._counter("verdicts", "Claims, by what came of them.", "result")
        self._faults = self._counter("faults", "Records that could not be used.", "topic", "code")
        self.webhook_failures = self._counter(
            "webhook_failures", "Attempts that failed, and notices given up.", "outcome"
        )
        self.webhook_delay = self._gauge(
            "webhook_delay_seconds", "Age of the oldest notice that is being sent."
        )
        self.tokens_broken = self._gauge("tokens_file_broken", "1 while the file can't be used.")
        self.http_connections = self._gauge("http_connections", "Open connections.")
        self.http_closed = self._counter("http_closed", "Connections that we cut.", "cause")
        self._http_refused = self._counter("http_refused", "Requests turned away.", "status")
        self._latency = Histogram(
            "fillgate_claim_to_gate_seconds",
            "From a claim's receipt to the commit of its verdict, with the wait for evidence.",
            buckets=_LATENCY_BUCKETS,
            registry=self._registry,
        )
        self._owned = self._gauge("partitions_owned", "Partitions assigned to this instance.")
        self._lag = self._gauge("lag_records", "Offsets yet to read.", "topic", "partition")
        self._silence = self._gauge(
            "feed_silence_seconds", "Age of the oldest live source's watermark.", "partition"
        )
        self._heartbeat_age = self._gauge(
            "heartbeat_age_seconds", "Age of the last heartbeat in the log.", "partition"
        )
        self._gates = self._gauge("gates", "Agents of all partitions, by their gate.", "state")
        self._blocked = self._gauge("blocked", "Agents of all partitions, by reason.", "reason")
        self._start_at_zero()

    def on_assignment(self, partitions: frozenset[int]) -> None:
        self._owned.set(len(partitions))
        for lost in self._lags.keys() - partitions:
            del self._lags[lost], self._sources[lost]

    def on_step(self, step: CommittedStep) -> None:
        self._lags[step.partition] = dict(step.lag)
        self._sources[step.partition] = step.sources
        for topic, records in step.inputs.items():
            if records:
                self._records.labels(topic).inc(len(records))
        for claim in step.inputs.get(Topic.CLAIMS, ()):
            self._receipts_ms[claim.offset] = claim.received_ms
        for entry in entries_among(step.written):
            if entry.is_a("verdict", "restatement", "unjudged", "fault"):
                self._count(entry.outcome())
        # Other instances judge some of the claims that we read, so old receipts must be dropped.
        while len(self._receipts_ms) > _REMEMBERED_CLAIMS:
            self._receipts_ms.popitem(last=False)

    def count_answer(self, status: int) -> None:
        if status in _REFUSALS:
            self._http_refused.labels(status).inc()

    async def render(self) -> bytes:
        states, reasons = collections.Counter[str](), collections.Counter[str]()
        async for answer in self._statuses.answers():
            states[answer.state] += 1
            reasons.update(() if answer.is_open else answer.reasons)
        for state in ("OPEN", "BLOCKED"):
            self._gates.labels(state).set(states[state])
        for reason in _REASONS:
            self._blocked.labels(reason).set(reasons[reason])
        status = self._statuses.status()
        for each in status.partitions:
            age = float("inf") if each.heartbeat_age is None else each.heartbeat_age
            self._heartbeat_age.labels(each.partition).set(age)
        self._lag.clear()
        self._silence.clear()
        for partition, lags in self._lags.items():
            for topic, lag in lags.items():
                self._lag.labels(topic, partition).set(lag)
            sources = list(self._sources[partition].values())  # a step may be adding one
            watermarks = (source.watermark for source in sources if not source.retired)
            if (watermark := min(watermarks, default=None)) is not None:
                self._silence.labels(partition).set(max(0, status.at - watermark) / SECOND)
        return generate_latest(self._registry)

    def _count(self, outcome: Outcome) -> None:
        if outcome.type == "fault":
            self._faults.labels(outcome.topic, outcome.code).inc()
        elif outcome.type == "unjudged":
            self._verdicts.labels("unjudged").inc(len(outcome.offsets))
        elif outcome.type == "restatement":
            self._verdicts.labels("restated").inc()
        else:
            self._verdicts.labels(_result(outcome)).inc()
            if outcome.offset in self._receipts_ms:
                received = self._receipts_ms.pop(outcome.offset) / 1000
                self._latency.observe(max(0.0, time.time() - received))

    def _start_at_zero(self) -> None:
        """Creates every series at zero, or `increase()` would miss its first event."""
        for result in _RESULTS:
            self._verdicts.labels(result)
        for outcome in ("retried", "dropped"):
            self.webhook_failures.labels(outcome)
        for cause in ("stalled", "evicted"):
            self.http_closed.labels(cause)
        for status in _REFUSALS:
            self._http_refused.labels(status)
        for topic in INPUTS:
            self._records.labels(topic)
            for code in get_args(FaultCode):
                self._faults.labels(topic, code)

    def _counter(self, name: str, text: str, *labels: str) -> Counter:
        return Counter(f"fillgate_{name}", text, labels, registry=self._registry)

    def _gauge(self, name: str, text: str, *labels: str) -> Gauge:
        return Gauge(f"fillgate_{name}", text, labels, registry=self._registry)
