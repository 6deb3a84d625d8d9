# Prometheus rules for one deployment. Every instance reports every gate, so a sum would count twice.
groups:
  - name: fillgate
    rules:
      - alert: FillgateAbsent
        expr: absent(fillgate_heartbeat_age_seconds)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No instance of the gate is being scraped. If none is running, every agent is refused."
          runbook: docs/runbook.md#no_live_gate

      - alert: FillgateNoLiveGate
        expr: min by (partition) (fillgate_heartbeat_age_seconds) >= 15
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "Partition {{ $labels.partition }} has no fresh heartbeat, so its agents are refused."
          runbook: docs/runbook.md#no_live_gate

      - alert: FillgateUnsafeLog
        expr: max(fillgate_blocked{reason="UNSAFE_LOG"}) > 0
        labels: {severity: critical}
        annotations:
          summary: "The log's ACLs or settings are unsafe, so every gate is closed."
          runbook: docs/runbook.md#unsafe_log

      - alert: FillgateLimitPassed
        expr: max(fillgate_blocked{reason="LIMIT"}) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} agent(s) passed a limit, and may still hold positions."
          runbook: docs/runbook.md#limit

      - alert: FillgateBadEvidence
        expr: max(fillgate_blocked{reason="BAD_EVIDENCE"}) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} agent(s) are blocked until an operator deals with a fault."
          runbook: docs/runbook.md#bad_evidence

      - alert: FillgateUnbalanced
        expr: max(fillgate_blocked{reason="UNBALANCED"}) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} agent(s) have books that differ from the venue's balance."
          runbook: docs/runbook.md#unbalanced

      - alert: FillgateStaleFeed
        expr: max(fillgate_blocked{reason="STALE_FEED"}) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} agent(s) are blocked because their feed is silent."
          runbook: docs/runbook.md#stale_feed

      - alert: FillgateFeedSlow
        expr: max(fillgate_feed_silence_seconds) > 45
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "A feed's watermark is close to the default max_feed_silence, or past it."
          runbook: docs/runbook.md#stale_feed

      - alert: FillgateLagging
        expr: max by (topic, partition) (fillgate_lag_records) > 10000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The gate is behind on {{ $labels.topic }} for partition {{ $labels.partition }}."
          runbook: docs/runbook.md#no_live_gate

      - alert: FillgateSlowVerdicts
        expr: histogram_quantile(0.99, sum by (le) (rate(fillgate_claim_to_gate_seconds_bucket[10m]))) > 60
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Claims wait over a minute for their evidence."
          runbook: docs/runbook.md#stale_feed

      - alert: FillgateClaimsDiverge
        expr: sum(increase(fillgate_verdicts_total{result="divergent"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "An agent claimed figures that its fills contradict."
          runbook: docs/runbook.md#divergent

      - alert: FillgateBadSignatures
        expr: sum(increase(fillgate_faults_total{code="bad_signature"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Claims were forged, replayed or signed with the wrong key."
          runbook: docs/runbook.md#no_claim

      - alert: FillgateTokensFileBroken
        expr: max(fillgate_tokens_file_broken) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The tokens file can't be used, so tokens that were removed from it still work."
          runbook: docs/http.md#tokens

      - alert: FillgateWebhookLate
        expr: max(fillgate_webhook_delay_seconds) > 300
        labels: {severity: warning}
        annotations:
          summary: "The webhook's receiver is failing, so notices of blocks are waiting."
          runbook: docs/monitoring.md#delivery

      - alert: FillgateWebhookDropped
        expr: sum(increase(fillgate_webhook_failures_total{outcome="dropped"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "A notice of a block or a reopening was never delivered."
          runbook: docs/monitoring.md#delivery
