# Every node reports the same queues and quotas, so these rules take the max over the nodes.
# Only sluice_node_* series are summed. One job is one cluster.
groups:
  - name: sluice
    rules:
      - alert: SluiceNodeDown
        expr: up{job="sluice"} == 0 or sluice_node_ready == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Node {{ $labels.instance }} is down or not ready. See `sluice cluster status`."

      - alert: SluiceNoLeader
        expr: max by (job) (sluice_node_has_leader) == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "No node knows of a leader, so nothing is published or delivered. See `sluice cluster status`."

      - alert: SluiceNodeUnsure
        expr: sluice_node_condition{condition="unsure"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Node {{ $labels.instance }} does not vote, as no leader has refilled its log. See `sluice cluster status`."

      - alert: SluiceNodeUnsound
        expr: sluice_node_condition{condition=~"damaged|stalled|disputed"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Node {{ $labels.instance }} is {{ $labels.condition }}. See `sluice cluster status`."

      - alert: SluiceRebuildSlow
        expr: sluice_node_condition{condition="rebuilding"} == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Node {{ $labels.instance }} has been rebuilding for half an hour. See `sluice cluster status`."

      # The count outlasts restarts, so these subtract: increase() would extrapolate over the gaps.
      # A day's window also catches the repair of a node that was off for the night.
      - alert: SluiceNodeRepaired
        expr: last_over_time(sluice_node_repairs_total[15m]) - min_over_time(sluice_node_repairs_total[1d]) > 0
        labels: {severity: info}
        annotations:
          summary: "Node {{ $labels.instance }} has repaired itself within a day. `sluice cluster status` gives the cause."

      - alert: SluiceRepairsRepeating
        expr: last_over_time(sluice_node_repairs_total[15m]) - min_over_time(sluice_node_repairs_total[7d]) >= 3
        labels: {severity: warning}
        annotations:
          summary: "Node {{ $labels.instance }} has repaired itself {{ $value }} times in a week. Its disk may be failing."

      - alert: SluiceScrubOverdue
        expr: sluice_node_scrub_age_seconds > 86400
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Node {{ $labels.instance }} has not checked all its files for {{ $value | humanizeDuration }}, so damage may go unnoticed."

      - alert: SluiceUsageNearLimit
        expr: max by (job, meter) (sluice_usage_bytes{meter=~"store|temp"} / sluice_usage_limit_bytes) > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.meter }} is {{ $value | humanizePercentage }} full. See `sluice queue list`."

      # Each kind is kept a part of the limit, so one can be full while the whole is not.
      - alert: SluiceMetadataNearLimit
        expr: max by (job, kind) (sluice_metadata_bytes / sluice_metadata_limit_bytes) > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The metadata of kind {{ $labels.kind }} is {{ $value | humanizePercentage }} full; at its limit new keys are refused. See `sluice usage`."

      - alert: SluiceTransactionInDoubt
        expr: max by (job) (sluice_xa_oldest_prepared_seconds) > 600
        labels: {severity: warning}
        annotations:
          summary: "An XA transaction has awaited its coordinator for {{ $value | humanizeDuration }}. See `sluice xa list`."

      - alert: SluiceDiskNearReserve
        expr: sluice_node_disk_free_bytes < 2 * sluice_node_disk_reserve_bytes
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The disk of {{ $labels.instance }} is nearly full; at its reserve the whole cluster refuses publishes."

      - alert: SluiceProducersBlocked
        expr: sum by (job) (sluice_node_blocked_producers) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Producers are waiting for a limit or a quota. The console's overview says which."

      - alert: SluiceQueueStalled
        expr: >-
          max by (job, queue) (sluice_queue_messages{state="ready", queue!~".*\\.dead"}) > 0
          and max by (job, queue) (rate(sluice_queue_acked_total[5m])) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Queue {{ $labels.queue }} has messages and acks none. See `sluice explain`."

      - alert: SluiceQueueFallingBehind
        expr: >-
          max by (job, queue) (sluice_queue_messages{state="ready"})
          > 600 * (max by (job, queue) (rate(sluice_queue_acked_total[5m])) > 0)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Queue {{ $labels.queue }} holds more than ten minutes of work. See `sluice explain`."

      # This also catches one key that stands while the others flow. Raise it for queues that may wait longer.
      - alert: SluiceOldMessage
        expr: max by (job, queue) (sluice_queue_oldest_message_seconds{queue!~".*\\.dead|ActiveMQ\\.DLQ|DLQ\\..*"}) > 1800
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Queue {{ $labels.queue }} has a message that is {{ $value | humanizeDuration }} old. See `sluice explain`."

      - alert: SluiceSlowDelivery
        expr: histogram_quantile(0.9, sum by (job, queue, le) (rate(sluice_node_waiting_seconds_bucket[5m]))) > 300
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "A tenth of the messages of queue {{ $labels.queue }} wait over five minutes for a consumer. See `sluice explain`."

      - alert: SluiceBreakersOpen
        expr: max by (job, queue) (sluice_queue_open_breakers) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Queue {{ $labels.queue }} has {{ $value }} open breakers. `sluice explain` names a key to pause."

      - alert: SluiceDeadLetters
        expr: max by (job, queue) (increase(sluice_queue_dead_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Queue {{ $labels.queue }} is giving up on messages. Peek at its dead-letter queue."

      - alert: SluiceQuotaRefusing
        expr: >-
          sum by (job, quota) (rate(sluice_node_quota_refused_total[5m]))
          > max by (job, quota) (rate(sluice_quota_admitted_total[5m]))
        for: 10m
        labels: {severity: info}
        annotations:
          summary: "Quota {{ $labels.quota }} refuses more than it admits. See `sluice quota show`."
