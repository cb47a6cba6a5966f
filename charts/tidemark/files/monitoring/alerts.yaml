# Prometheus rules. docs/runbook.md has an entry for each alert.
groups:
  - name: tidemark-pipelines
    rules:
      - alert: TidemarkStalled
        expr: max by (namespace, kind, pipeline) (tidemark_pipeline_condition{type="Stalled", status="True"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.namespace }}/{{ $labels.pipeline }} has stopped, and only a person can resolve it.'
          runbook_url: docs/runbook.md#tidemarkstalled
      - alert: TidemarkNotReady
        expr: max by (namespace, kind, pipeline) (tidemark_pipeline_condition{type="Reconciling", status="True"})
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.namespace }}/{{ $labels.pipeline }} has not been ready for half an hour.'
          runbook_url: docs/runbook.md#tidemarknotready
      - alert: TidemarkWorkerDown
        expr: max by (namespace, kind, pipeline) (tidemark_pipeline_condition{type="WorkersAvailable", status="False"})
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'A worker of {{ $labels.namespace }}/{{ $labels.pipeline }} does not answer.'
          runbook_url: docs/runbook.md#tidemarkworkerdown
      - alert: TidemarkWatermarkLagging
        expr: max by (namespace, kind, pipeline) (tidemark_pipeline_condition{type="WatermarkCurrent", status="False"})
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: 'The watermark of {{ $labels.namespace }}/{{ $labels.pipeline }} is behind, so {{ if eq $labels.kind "FraudPipeline" }}its state does not expire, and swipes may be unread{{ else }}its results are overdue{{ end }}.'
          runbook_url: docs/runbook.md#tidemarkwatermarklagging
      - alert: TidemarkCheckpointsOverdue
        expr: max by (namespace, kind, pipeline) (tidemark_pipeline_condition{type="CheckpointsCurrent", status="False"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.namespace }}/{{ $labels.pipeline }} cannot checkpoint.'
          runbook_url: docs/runbook.md#tidemarkcheckpointsoverdue
      - alert: TidemarkSinkUnavailable
        expr: max by (namespace, kind, pipeline) (tidemark_pipeline_condition{type="SinksAvailable", status="False"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.namespace }}/{{ $labels.pipeline }} cannot write to a sink.'
          runbook_url: docs/runbook.md#tidemarksinkunavailable
      - alert: TidemarkStateTooLarge
        expr: max by (namespace, kind, pipeline) (tidemark_pipeline_condition{type="StateWithinLimit", status="False"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'The state of {{ $labels.namespace }}/{{ $labels.pipeline }} is above its threshold.'
          runbook_url: docs/runbook.md#tidemarkstatetoolarge
      - alert: TidemarkInvalidRecords
        expr: max by (namespace, kind, pipeline) (tidemark_pipeline_condition{type="RecordsValid", status="False"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.namespace }}/{{ $labels.pipeline }} cannot read too many of its records.'
          runbook_url: docs/runbook.md#tidemarkinvalidrecords
      - alert: TidemarkSavepointPending
        expr: max by (namespace, kind, pipeline) (tidemark_savepoint_pending_seconds) > 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'A Savepoint of {{ $labels.namespace }}/{{ $labels.pipeline }} has been incomplete for an hour.'
          runbook_url: docs/runbook.md#tidemarksavepointpending
      - alert: TidemarkOperatorAbsent
        expr: absent(tidemark_operator_leading)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: 'No Tidemark operator leads, or Prometheus cannot scrape it.'
          runbook_url: docs/runbook.md#tidemarkoperatorabsent
  - name: tidemark-workers
    rules:
      - alert: TidemarkWorkerFailing
        expr: sum by (namespace, kind, pipeline, component) (tidemark_worker_problems{component=~"Source|Exchange|State"})
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'Workers of {{ $labels.namespace }}/{{ $labels.pipeline }} keep failing on their {{ $labels.component }}.'
          runbook_url: docs/runbook.md#tidemarkworkerfailing
      - alert: TidemarkSourceLagGrowing
        expr: |-
          sum by (namespace, kind, pipeline) (tidemark_source_lag_records) > 10000
          and sum by (namespace, kind, pipeline) (deriv(tidemark_source_lag_records[10m])) > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.namespace }}/{{ $labels.pipeline }} reads more slowly than records arrive.'
          runbook_url: docs/runbook.md#tidemarksourcelaggrowing
      - alert: TidemarkExchangeLagging
        expr: max by (namespace, kind, pipeline) (min_over_time(tidemark_exchange_lag_frames[5m])) > 500
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'A task of {{ $labels.namespace }}/{{ $labels.pipeline }} is behind its readers.'
          runbook_url: docs/runbook.md#tidemarkexchangelagging
      - alert: TidemarkEventsTooLate
        expr: |-
          sum by (namespace, kind, pipeline) (increase(tidemark_records_total{verdict=~"too_late"}[1h])) > 10
          and sum by (namespace, kind, pipeline) (increase(tidemark_records_total{verdict=~"too_late"}[1h]))
            > 0.001 * sum by (namespace, kind, pipeline) (increase(tidemark_records_total{verdict=~"counted|too_late"}[1h]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'More than 0.1% of the events of {{ $labels.namespace }}/{{ $labels.pipeline }} come too late to be counted.'
          runbook_url: docs/runbook.md#tidemarkeventstoolate
      - alert: TidemarkConflicts
        expr: |-
          sum by (namespace, kind, pipeline) (increase(tidemark_records_total{verdict=~"conflict"}[1h])) > 10
          and sum by (namespace, kind, pipeline) (increase(tidemark_records_total{verdict=~"conflict"}[1h]))
            > 0.001 * sum by (namespace, kind, pipeline) (increase(tidemark_records_total{verdict=~"counted|conflict"}[1h]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'More than 0.1% of the events of {{ $labels.namespace }}/{{ $labels.pipeline }} reuse an ID with other content.'
          runbook_url: docs/runbook.md#tidemarkconflicts
      - alert: TidemarkTooManyGroups
        expr: sum by (namespace, kind, pipeline) (increase(tidemark_overflow_events_total[15m])) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.namespace }}/{{ $labels.pipeline }} has more groups than window.maxGroups, and sums the rest as one.'
          runbook_url: docs/runbook.md#tidemarktoomanygroups
      - alert: TidemarkRevisionsRejected
        expr: sum by (namespace, kind, pipeline) (increase(tidemark_rejected_revisions_total[15m])) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: 'A sink of {{ $labels.namespace }}/{{ $labels.pipeline }} holds newer revisions than those it is sent.'
          runbook_url: docs/runbook.md#tidemarkrevisionsrejected
  - name: tidemark-jobs
    rules:
      - alert: TidemarkRecountFailed
        expr: max by (namespace, pipeline) (tidemark_recount_failed) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'The newest recount of {{ $labels.namespace }}/{{ $labels.pipeline }} has failed.'
          runbook_url: docs/runbook.md#tidemarkrecountfailed
      - alert: TidemarkRecountAwaitsApproval
        expr: max by (namespace, pipeline) (tidemark_recount_awaiting_approval) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: 'A recount of {{ $labels.namespace }}/{{ $labels.pipeline }} disagrees with the stream, and waits for a decision.'
          runbook_url: docs/runbook.md#tidemarkrecountawaitsapproval
      - alert: TidemarkLedgerFailed
        expr: max by (namespace, name) (tidemark_ledger_stalled) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: 'A day of the ledger reconciliation {{ $labels.namespace }}/{{ $labels.name }} has failed.'
          runbook_url: docs/runbook.md#tidemarkledgerfailed
      - alert: TidemarkLedgerLate
        expr: max by (namespace, name) (tidemark_ledger_running_seconds) > 3 * 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'The ledger reconciliation {{ $labels.namespace }}/{{ $labels.name }} has been at one day for three hours.'
          runbook_url: docs/runbook.md#tidemarkledgerlate
