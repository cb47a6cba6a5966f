# Each alert fires for the pipeline "bad" and only then, and never for the pipeline "good".
rule_files: [../../../charts/tidemark/files/monitoring/alerts.yaml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'tidemark_pipeline_condition{namespace="shop",kind="RevenuePipeline",pipeline="bad",type="Stalled",status="True",reason="A"}', values: 1 stale}
      - {series: 'tidemark_pipeline_condition{namespace="shop",kind="RevenuePipeline",pipeline="bad",type="Stalled",status="True",reason="B"}', values: _ 1x40 stale}
      - {series: 'tidemark_pipeline_condition{namespace="shop",kind="RevenuePipeline",pipeline="good",type="Stalled",status="False"}', values: 1x50}
    alert_rule_test:
      - {alertname: TidemarkStalled, eval_time: 1m}
      - {alertname: TidemarkStalled, eval_time: 43m}
      - alertname: TidemarkStalled
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop, kind: RevenuePipeline, pipeline: bad}
            exp_annotations: {summary: 'shop/bad has stopped, and only a person can resolve it.', runbook_url: 'docs/runbook.md#tidemarkstalled'}
  - interval: 1m
    input_series:
      - {series: 'tidemark_pipeline_condition{namespace="shop",kind="RevenuePipeline",pipeline="bad",type="Reconciling",status="True",reason="A"}', values: 1 stale}
      - {series: 'tidemark_pipeline_condition{namespace="shop",kind="RevenuePipeline",pipeline="bad",type="Reconciling",status="True",reason="B"}', values: _ 1x40 stale}
      - {series: 'tidemark_pipeline_condition{namespace="shop",kind="RevenuePipeline",pipeline="good",type="Reconciling",status="False"}', values: 1x50}
    alert_rule_test:
      - {alertname: TidemarkNotReady, eval_time: 29m}
      - {alertname: TidemarkNotReady, eval_time: 43m}
      - alertname: TidemarkNotReady
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, kind: RevenuePipeline, pipeline: bad}
            exp_annotations: {summary: 'shop/bad has not been ready for half an hour.', runbook_url: 'docs/runbook.md#tidemarknotready'}
  - interval: 1m
    input_series:
      - {series: 'tidemark_pipeline_condition{namespace="shop",kind="RevenuePipeline",pipeline="bad",type="WorkersAvailable",status="False",reason="A"}', values: 1 stale}
      - {series: 'tidemark_pipeline_condition{namespace="shop",kind="RevenuePipeline",pipeline="bad",type="WorkersAvailable",status="False",reason="B"}', values: _ 1x40 stale}
      - {series: 'tidemark_pipeline_condition{namespace="shop",kind="RevenuePipeline",pipeline="good",type="WorkersAvailable",status="True"}', values: 1x50}
    alert_rule_test:
      - {alertname: TidemarkWorkerDown, eval_time: 9m}
      - {alertname: TidemarkWorkerDown, eval_time: 43m}
      - alertname: TidemarkWorkerDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, kind: RevenuePipeline, pipeline: bad}
            exp_annotations: {summary: 'A worker of shop/bad does not answer.', runbook_url: 'docs/runbook.md#tidemarkworkerdown'}
  - interval: 1m
    input_series:
      - {series: 'tidemark_pipeline_condition{namespace="shop",kind="RevenuePipeline",pipeline="bad",type="WatermarkCurrent",status="False",reason="A"}', values: 1 stale}
      - {series: 'tidemark_pipeline_condition{namespace="shop",kind="RevenuePipeline",pipeline="bad",type="WatermarkCurrent",status="False",reason="B"}', values: _ 1x40 stale}
      - {series: 'tidemark_pipeline_condition{namespace="shop",kind="RevenuePipeline",pipeline="good",type="WatermarkCurrent",status="True"}', values: 1x50}
    alert_rule_test:
      - {alertname: TidemarkWatermarkLagging, eval_time: 9m}
      - {alertname: TidemarkWatermarkLagging, eval_time: 43m}
      - alertname: TidemarkWatermarkLagging
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop, kind: RevenuePipeline, pipeline: bad}
            exp_annotations: {summary: 'The watermark of shop/bad is behind, so its results are overdue.', runbook_url: 'docs/runbook.md#tidemarkwatermarklagging'}
  - interval: 1m
    input_series:
      - {series: 'tidemark_pipeline_condition{namespace="shop",kind="RevenuePipeline",pipeline="bad",type="CheckpointsCurrent",status="False",reason="A"}', values: 1 stale}
      - {series: 'tidemark_pipeline_condition{namespace="shop",kind="RevenuePipeline",pipeline="bad",type="CheckpointsCurrent",status="False",reason="B"}', values: _ 1x40 stale}
      - {series: 'tidemark_pipeline_condition{namespace="shop",kind="RevenuePipeline",pipeline="good",type="CheckpointsCurrent",status="True"}', values: 1x50}
    alert_rule_test:
      - {alertname: TidemarkCheckpointsOverdue, eval_time: 4m}
      - {alertname: TidemarkCheckpointsOverdue, eval_time: 43m}
      - alertname: TidemarkCheckpointsOverdue
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop, kind: RevenuePipeline, pipeline: bad}
            exp_annotations: {summary: 'shop/bad cannot checkpoint.', runbook_url: 'docs/runbook.md#tidemarkcheckpointsoverdue'}
  - interval: 1m
    input_series:
      - {series: 'tidemark_pipeline_condition{namespace="shop",kind="RevenuePipeline",pipeline="bad",type="SinksAvailable",status="False",reason="A"}', values: 1 stale}
      - {series: 'tidemark_pipeline_condition{namespace="shop",kind="RevenuePipeline",pipeline="bad",type="SinksAvailable",status="False",reason="B"}', values: _ 1x40 stale}
      - {series: 'tidemark_pipeline_condition{namespace="shop",kind="RevenuePipeline",pipeline="good",type="SinksAvailable",status="True"}', values: 1x50}
    alert_rule_test:
      - {alertname: TidemarkSinkUnavailable, eval_time: 4m}
      - {alertname: TidemarkSinkUnavailable, eval_time: 43m}
      - alertname: TidemarkSinkUnavailable
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop, kind: RevenuePipeline, pipeline: bad}
            exp_annotations: {summary: 'shop/bad cannot write to a sink.', runbook_url: 'docs/runbook.md#tidemarksinkunavailable'}
  - interval: 1m
    input_series:
      - {series: 'tidemark_pipeline_condition{namespace="shop",kind="RevenuePipeline",pipeline="bad",type="StateWithinLimit",status="False",reason="A"}', values: 1 stale}
      - {series: 'tidemark_pipeline_condition{namespace="shop",kind="RevenuePipeline",pipeline="bad",type="StateWithinLimit",status="False",reason="B"}', values: _ 1x40 stale}
      - {series: 'tidemark_pipeline_condition{namespace="shop",kind="RevenuePipeline",pipeline="good",type="StateWithinLimit",status="True"}', values: 1x50}
    alert_rule_test:
      - {alertname: TidemarkStateTooLarge, eval_time: 14m}
      - {alertname: TidemarkStateTooLarge, eval_time: 43m}
      - alertname: TidemarkStateTooLarge
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, kind: RevenuePipeline, pipeline: bad}
            exp_annotations: {summary: 'The state of shop/bad is above its threshold.', runbook_url: 'docs/runbook.md#tidemarkstatetoolarge'}
  - interval: 1m
    input_series:
      - {series: 'tidemark_pipeline_condition{namespace="shop",kind="RevenuePipeline",pipeline="bad",type="RecordsValid",status="False",reason="A"}', values: 1 stale}
      - {series: 'tidemark_pipeline_condition{namespace="shop",kind="RevenuePipeline",pipeline="bad",type="RecordsValid",status="False",reason="B"}', values: _ 1x40 stale}
      - {series: 'tidemark_pipeline_condition{namespace="shop",kind="RevenuePipeline",pipeline="good",type="RecordsValid",status="True"}', values: 1x50}
    alert_rule_test:
      - {alertname: TidemarkInvalidRecords, eval_time: 14m}
      - {alertname: TidemarkInvalidRecords, eval_time: 43m}
      - alertname: TidemarkInvalidRecords
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, kind: RevenuePipeline, pipeline: bad}
            exp_annotations: {summary: 'shop/bad cannot read too many of its records.', runbook_url: 'docs/runbook.md#tidemarkinvalidrecords'}
  - interval: 1m
    input_series:
      - {series: 'tidemark_savepoint_pending_seconds{namespace="shop",kind="RevenuePipeline",pipeline="bad"}', values: 0+60x80}
      - {series: 'tidemark_savepoint_pending_seconds{namespace="shop",kind="RevenuePipeline",pipeline="good"}', values: 0+60x50 0x30}
    alert_rule_test:
      - {alertname: TidemarkSavepointPending, eval_time: 60m}
      - alertname: TidemarkSavepointPending
        eval_time: 70m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, kind: RevenuePipeline, pipeline: bad}
            exp_annotations: {summary: 'A Savepoint of shop/bad has been incomplete for an hour.', runbook_url: 'docs/runbook.md#tidemarksavepointpending'}
  - interval: 1m
    input_series:
      - {series: 'tidemark_operator_leading{pod="a"}', values: 1x5 stale}
      - {series: 'tidemark_operator_leading{pod="b"}', values: _x8 1x10 stale}
    alert_rule_test:
      - {alertname: TidemarkOperatorAbsent, eval_time: 15m}
      - {alertname: TidemarkOperatorAbsent, eval_time: 25m}
      - alertname: TidemarkOperatorAbsent
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: 'No Tidemark operator leads, or Prometheus cannot scrape it.', runbook_url: 'docs/runbook.md#tidemarkoperatorabsent'}
  - interval: 1m
    input_series:
      - {series: 'tidemark_worker_problems{namespace="shop",kind="RevenuePipeline",pipeline="bad",component="Source",reason="SourceUnavailable"}', values: 1x20}
      - {series: 'tidemark_worker_problems{namespace="shop",kind="RevenuePipeline",pipeline="good",component="Source",reason="SourceUnavailable"}', values: 1x5 stale}
    alert_rule_test:
      - {alertname: TidemarkWorkerFailing, eval_time: 9m}
      - alertname: TidemarkWorkerFailing
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, kind: RevenuePipeline, pipeline: bad, component: Source}
            exp_annotations: {summary: 'Workers of shop/bad keep failing on their Source.', runbook_url: 'docs/runbook.md#tidemarkworkerfailing'}
  - interval: 1m
    input_series:
      - {series: 'tidemark_source_lag_records{namespace="shop",kind="RevenuePipeline",pipeline="bad"}', values: 0+2000x40}
      - {series: 'tidemark_source_lag_records{namespace="shop",kind="RevenuePipeline",pipeline="good"}', values: 9000000-2000x40}
    alert_rule_test:
      - {alertname: TidemarkSourceLagGrowing, eval_time: 20m}
      - alertname: TidemarkSourceLagGrowing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, kind: RevenuePipeline, pipeline: bad}
            exp_annotations: {summary: 'shop/bad reads more slowly than records arrive.', runbook_url: 'docs/runbook.md#tidemarksourcelaggrowing'}
  - interval: 1m
    input_series:
      - {series: 'tidemark_exchange_lag_frames{namespace="shop",kind="RevenuePipeline",pipeline="bad"}', values: 900x20}
      - {series: 'tidemark_exchange_lag_frames{namespace="shop",kind="RevenuePipeline",pipeline="good"}', values: 900 900 900 0 900 900 900 0 900 900 900 0 900 900 900 0 900 900 900 0}
    alert_rule_test:
      - {alertname: TidemarkExchangeLagging, eval_time: 9m}
      - alertname: TidemarkExchangeLagging
        eval_time: 14m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, kind: RevenuePipeline, pipeline: bad}
            exp_annotations: {summary: 'A task of shop/bad is behind its readers.', runbook_url: 'docs/runbook.md#tidemarkexchangelagging'}
  - interval: 1m
    input_series:
      - {series: 'tidemark_records_total{namespace="shop",kind="RevenuePipeline",pipeline="bad",verdict="counted"}', values: 0+1000x60}
      - {series: 'tidemark_records_total{namespace="shop",kind="RevenuePipeline",pipeline="bad",verdict="too_late"}', values: 0+5x60}
      - {series: 'tidemark_records_total{namespace="shop",kind="RevenuePipeline",pipeline="good",verdict="counted"}', values: 0+100000x60}
      - {series: 'tidemark_records_total{namespace="shop",kind="RevenuePipeline",pipeline="good",verdict="too_late"}', values: 0+5x60}
    alert_rule_test:
      - {alertname: TidemarkEventsTooLate, eval_time: 10m}
      - alertname: TidemarkEventsTooLate
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, kind: RevenuePipeline, pipeline: bad}
            exp_annotations: {summary: 'More than 0.1% of the events of shop/bad come too late to be counted.', runbook_url: 'docs/runbook.md#tidemarkeventstoolate'}
  - interval: 1m
    input_series:
      - {series: 'tidemark_records_total{namespace="shop",kind="RevenuePipeline",pipeline="bad",verdict="counted"}', values: 0+1000x60}
      - {series: 'tidemark_records_total{namespace="shop",kind="RevenuePipeline",pipeline="bad",verdict="conflict"}', values: 0+5x60}
      - {series: 'tidemark_records_total{namespace="shop",kind="RevenuePipeline",pipeline="good",verdict="counted"}', values: 0+100000x60}
      - {series: 'tidemark_records_total{namespace="shop",kind="RevenuePipeline",pipeline="good",verdict="conflict"}', values: 0+5x60}
    alert_rule_test:
      - {alertname: TidemarkConflicts, eval_time: 10m}
      - alertname: TidemarkConflicts
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, kind: RevenuePipeline, pipeline: bad}
            exp_annotations: {summary: 'More than 0.1% of the events of shop/bad reuse an ID with other content.', runbook_url: 'docs/runbook.md#tidemarkconflicts'}
  - interval: 1m
    input_series:
      - {series: 'tidemark_rejected_revisions_total{namespace="shop",kind="RevenuePipeline",pipeline="bad"}', values: 0x10 3x30}
      - {series: 'tidemark_rejected_revisions_total{namespace="shop",kind="RevenuePipeline",pipeline="good"}', values: 7x10 0x30}
    alert_rule_test:
      - {alertname: TidemarkRevisionsRejected, eval_time: 10m}
      - {alertname: TidemarkRevisionsRejected, eval_time: 30m}
      - alertname: TidemarkRevisionsRejected
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, kind: RevenuePipeline, pipeline: bad}
            exp_annotations: {summary: 'A sink of shop/bad holds newer revisions than those it is sent.', runbook_url: 'docs/runbook.md#tidemarkrevisionsrejected'}
  - interval: 1m
    input_series:
      - {series: 'tidemark_overflow_events_total{namespace="shop",kind="RevenuePipeline",pipeline="bad"}', values: 0x10 3x30}
      - {series: 'tidemark_overflow_events_total{namespace="shop",kind="RevenuePipeline",pipeline="good"}', values: 7x40}
    alert_rule_test:
      - {alertname: TidemarkTooManyGroups, eval_time: 10m}
      - {alertname: TidemarkTooManyGroups, eval_time: 30m}
      - alertname: TidemarkTooManyGroups
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, kind: RevenuePipeline, pipeline: bad}
            exp_annotations: {summary: 'shop/bad has more groups than window.maxGroups, and sums the rest as one.', runbook_url: 'docs/runbook.md#tidemarktoomanygroups'}
  - interval: 1m
    input_series:
      - {series: 'tidemark_recount_failed{namespace="shop",pipeline="bad"}', values: 1x20}
      - {series: 'tidemark_recount_failed{namespace="shop",pipeline="good"}', values: 0x20}
    alert_rule_test:
      - {alertname: TidemarkRecountFailed, eval_time: 14m}
      - alertname: TidemarkRecountFailed
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, pipeline: bad}
            exp_annotations: {summary: 'The newest recount of shop/bad has failed.', runbook_url: 'docs/runbook.md#tidemarkrecountfailed'}
  - interval: 1m
    input_series:
      - {series: 'tidemark_recount_awaiting_approval{namespace="shop",pipeline="bad"}', values: 2x70}
      - {series: 'tidemark_recount_awaiting_approval{namespace="shop",pipeline="good"}', values: 1x30 0x40}
    alert_rule_test:
      - {alertname: TidemarkRecountAwaitsApproval, eval_time: 59m}
      - alertname: TidemarkRecountAwaitsApproval
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, pipeline: bad}
            exp_annotations: {summary: 'A recount of shop/bad disagrees with the stream, and waits for a decision.', runbook_url: 'docs/runbook.md#tidemarkrecountawaitsapproval'}
  - interval: 1m
    input_series:
      - {series: 'tidemark_ledger_stalled{namespace="shop",name="bad"}', values: 1x10}
      - {series: 'tidemark_ledger_stalled{namespace="shop",name="good"}', values: 0x10}
    alert_rule_test:
      - {alertname: TidemarkLedgerFailed, eval_time: 4m}
      - alertname: TidemarkLedgerFailed
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop, name: bad}
            exp_annotations: {summary: 'A day of the ledger reconciliation shop/bad has failed.', runbook_url: 'docs/runbook.md#tidemarkledgerfailed'}
  - interval: 1m
    input_series:
      - {series: 'tidemark_ledger_running_seconds{namespace="shop",name="bad"}', values: 10500+60x20}
      - {series: 'tidemark_ledger_running_seconds{namespace="shop",name="good"}', values: 0+60x20}
    alert_rule_test:
      - {alertname: TidemarkLedgerLate, eval_time: 10m}
      - alertname: TidemarkLedgerLate
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, name: bad}
            exp_annotations: {summary: 'The ledger reconciliation shop/bad has been at one day for three hours.', runbook_url: 'docs/runbook.md#tidemarkledgerlate'}
