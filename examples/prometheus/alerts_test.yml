# promtool test rules alerts_test.yml
rule_files: [alerts.yml]

tests:
  - name: a healthy cluster raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="sluice", instance="n1"}', values: 1x20}
      - {series: 'sluice_node_ready{job="sluice", instance="n1"}', values: 1x20}
      - {series: 'sluice_node_has_leader{job="sluice", instance="n1"}', values: 1x20}
      - {series: 'sluice_node_blocked_producers{job="sluice", instance="n1"}', values: 0x20}
      - {series: 'sluice_node_condition{job="sluice", instance="n1", condition="sound"}', values: 1x20}
      - {series: 'sluice_node_condition{job="sluice", instance="n1", condition="unsure"}', values: 0x20}
      - {series: 'sluice_node_condition{job="sluice", instance="n1", condition="damaged"}', values: 0x20}
      - {series: 'sluice_node_condition{job="sluice", instance="n1", condition="rebuilding"}', values: 0x20}
      - {series: 'sluice_node_condition{job="sluice", instance="n1", condition="stalled"}', values: 0x20}
      - {series: 'sluice_node_condition{job="sluice", instance="n1", condition="disputed"}', values: 0x20}
      - {series: 'sluice_node_repairs_total{job="sluice", instance="n1"}', values: 4x20}
      - {series: 'sluice_node_scrub_age_seconds{job="sluice", instance="n1"}', values: 80000+60x20}
      - {series: 'sluice_usage_bytes{job="sluice", instance="n1", meter="store"}', values: 10x20}
      - {series: 'sluice_usage_limit_bytes{job="sluice", instance="n1", meter="store"}', values: 100x20}
      - {series: 'sluice_metadata_bytes{job="sluice", instance="n1", kind="quota_keys"}', values: 10x20}
      - {series: 'sluice_metadata_limit_bytes{job="sluice", instance="n1", kind="quota_keys"}', values: 100x20}
      - {series: 'sluice_queue_messages{job="sluice", instance="n1", queue="jobs", state="ready"}', values: 50x20}
      - {series: 'sluice_queue_acked_total{job="sluice", instance="n1", queue="jobs"}', values: 0+600x20}
      - {series: 'sluice_queue_oldest_message_seconds{job="sluice", instance="n1", queue="jobs"}', values: 5x20}
      - {series: 'sluice_queue_oldest_message_seconds{job="sluice", instance="n1", queue="jobs.dead"}', values: 9000+60x20}
      - {series: 'sluice_queue_open_breakers{job="sluice", instance="n1", queue="jobs"}', values: 0x20}
      - {series: 'sluice_node_waiting_seconds_bucket{job="sluice", instance="n1", queue="jobs", le="300"}', values: 0+600x20}
      - {series: 'sluice_node_waiting_seconds_bucket{job="sluice", instance="n1", queue="jobs", le="+Inf"}', values: 0+600x20}
      - {series: 'sluice_queue_dead_total{job="sluice", instance="n1", queue="jobs"}', values: 3x20}
      - {series: 'sluice_queue_messages{job="sluice", instance="n1", queue="jobs.dead", state="ready"}', values: 3x20}
      - {series: 'sluice_queue_acked_total{job="sluice", instance="n1", queue="jobs.dead"}', values: 0x20}
      - {series: 'sluice_quota_admitted_total{job="sluice", instance="n1", quota="api"}', values: 0+100x20}
      - {series: 'sluice_node_quota_refused_total{job="sluice", instance="n1", quota="api"}', values: 0+60x20}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 20m, exp_samples: []}

  - name: each trouble raises its alert, once for the cluster
    interval: 1m
    input_series:
      - {series: 'up{job="sluice", instance="n3"}', values: 0x20}
      - {series: 'sluice_node_has_leader{job="sluice", instance="n1"}', values: 0x20}
      - {series: 'sluice_node_blocked_producers{job="sluice", instance="n1"}', values: 2x20}
      - {series: 'sluice_node_disk_free_bytes{job="sluice", instance="n1"}', values: 15x20}
      - {series: 'sluice_node_disk_reserve_bytes{job="sluice", instance="n1"}', values: 10x20}
      - {series: 'sluice_usage_bytes{job="sluice", instance="n1", meter="store"}', values: 90x20}
      - {series: 'sluice_usage_limit_bytes{job="sluice", instance="n1", meter="store"}', values: 100x20}
      - {series: 'sluice_metadata_bytes{job="sluice", instance="n1", kind="quota_keys"}', values: 90x20}
      - {series: 'sluice_metadata_limit_bytes{job="sluice", instance="n1", kind="quota_keys"}', values: 100x20}
      - {series: 'sluice_queue_messages{job="sluice", instance="n1", queue="stalled", state="ready"}', values: 5x20}
      - {series: 'sluice_queue_messages{job="sluice", instance="n2", queue="stalled", state="ready"}', values: 5x20}
      - {series: 'sluice_queue_acked_total{job="sluice", instance="n1", queue="stalled"}', values: 7x20}
      - {series: 'sluice_queue_messages{job="sluice", instance="n1", queue="slow", state="ready"}', values: 1000x20}
      - {series: 'sluice_queue_acked_total{job="sluice", instance="n1", queue="slow"}', values: 0+60x20}
      - {series: 'sluice_queue_oldest_message_seconds{job="sluice", instance="n1", queue="slow"}', values: 1800+60x20}
      - {series: 'sluice_queue_oldest_message_seconds{job="sluice", instance="n2", queue="slow"}', values: 1800+60x20}
      - {series: 'sluice_queue_open_breakers{job="sluice", instance="n1", queue="slow"}', values: 30x20}
      - {series: 'sluice_node_waiting_seconds_bucket{job="sluice", instance="n1", queue="slow", le="300"}', values: 0+30x20}
      - {series: 'sluice_node_waiting_seconds_bucket{job="sluice", instance="n1", queue="slow", le="1800"}', values: 0+60x20}
      - {series: 'sluice_node_waiting_seconds_bucket{job="sluice", instance="n1", queue="slow", le="+Inf"}', values: 0+60x20}
      - {series: 'sluice_queue_dead_total{job="sluice", instance="n1", queue="slow"}', values: 0+1x20}
      - {series: 'sluice_quota_admitted_total{job="sluice", instance="n1", quota="api"}', values: 0+100x20}
      - {series: 'sluice_quota_admitted_total{job="sluice", instance="n2", quota="api"}', values: 0+100x20}
      - {series: 'sluice_node_quota_refused_total{job="sluice", instance="n1", quota="api"}', values: 0+60x20}
      - {series: 'sluice_node_quota_refused_total{job="sluice", instance="n2", quota="api"}', values: 0+60x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="SluiceNodeDown"}', value: 1}
          - {labels: '{alertname="SluiceNoLeader"}', value: 1}
          - {labels: '{alertname="SluiceUsageNearLimit"}', value: 1}
          - {labels: '{alertname="SluiceMetadataNearLimit"}', value: 1}
          - {labels: '{alertname="SluiceDiskNearReserve"}', value: 1}
          - {labels: '{alertname="SluiceProducersBlocked"}', value: 1}
          - {labels: '{alertname="SluiceQueueStalled"}', value: 1}
          - {labels: '{alertname="SluiceQueueFallingBehind"}', value: 1}
          - {labels: '{alertname="SluiceOldMessage"}', value: 1}
          - {labels: '{alertname="SluiceSlowDelivery"}', value: 1}
          - {labels: '{alertname="SluiceBreakersOpen"}', value: 1}
          - {labels: '{alertname="SluiceDeadLetters"}', value: 1}
          - {labels: '{alertname="SluiceQuotaRefusing"}', value: 1}

  - name: a condition raises its alert only if it lasts
    interval: 1m
    input_series:
      - {series: 'sluice_node_condition{instance="n1", condition="unsure"}', values: 1x40}
      - {series: 'sluice_node_condition{instance="n2", condition="damaged"}', values: 1x40}
      - {series: 'sluice_node_condition{instance="n3", condition="stalled"}', values: 1x40}
      - {series: 'sluice_node_condition{instance="n4", condition="disputed"}', values: 1x40}
      - {series: 'sluice_node_condition{instance="n5", condition="rebuilding"}', values: 1x40}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 0m, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples:
          - {labels: '{alertname="SluiceNodeUnsound"}', value: 3}
      - {expr: 'ALERTS{alertstate="firing", instance="n5"}', eval_time: 29m, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 31m
        exp_samples:
          - {labels: '{alertname="SluiceNodeUnsure"}', value: 1}
          - {labels: '{alertname="SluiceNodeUnsound"}', value: 3}
          - {labels: '{alertname="SluiceRebuildSlow"}', value: 1}

  - name: a repair is told for a day, even after a night off, and a third in a week blames the disk
    interval: 10m
    input_series:
      - {series: 'sluice_node_repairs_total{instance="once"}', values: 5 _x60 6x240}
      - {series: 'sluice_node_repairs_total{instance="often"}', values: 0 1x30 2x160 3x110}
      - {series: 'sluice_node_repairs_total{instance="new-disk"}', values: 7x30 0x270}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 12h
        exp_samples:
          - {labels: '{alertname="SluiceNodeRepaired", instance="once"}', value: 1}
          - {labels: '{alertname="SluiceNodeRepaired", instance="often"}', value: 1}
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 48h
        exp_samples:
          - {labels: '{alertname="SluiceNodeRepaired", instance="often"}', value: 1}
          - {labels: '{alertname="SluiceRepairsRepeating", instance="often"}', value: 1}

  - name: a new disk, whose count starts again, is not taken for a failing one
    interval: 1m
    input_series:
      - {series: 'sluice_node_repairs_total{instance="n1"}', values: 7x5 0x20}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 8m, exp_samples: []}

  - name: a scrub is overdue after a day
    interval: 1m
    input_series:
      - {series: 'sluice_node_scrub_age_seconds{instance="n1"}', values: 86400+60x20}
    alert_rule_test:
      - alertname: SluiceScrubOverdue
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: n1, severity: warning}
            exp_annotations: {summary: "Node n1 has not checked all its files for 1d 0h 20m 0s, so damage may go unnoticed."}

  - name: an XA transaction is in doubt after ten minutes
    interval: 1m
    input_series:
      - {series: 'sluice_xa_oldest_prepared_seconds{job="sluice", instance="n1"}', values: 0+60x20}
    alert_rule_test:
      - {alertname: SluiceTransactionInDoubt, eval_time: 9m, exp_alerts: []}
      - alertname: SluiceTransactionInDoubt
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: sluice, severity: warning}
            exp_annotations: {summary: "An XA transaction has awaited its coordinator for 15m 0s. See `sluice xa list`."}
