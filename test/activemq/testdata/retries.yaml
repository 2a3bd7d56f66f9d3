queues:
  # The notification service of docs/consumers.md, with shorter times.
  notify:
    key_header: merchant
    delivery_quota: merchant
    breaker: {per: key, min_calls: 4, open_for: 1s, probes: 1}
    retry_queue: notify.retry
    backoff: 200ms
    max_attempts: 10
  aPolicyRetriesWhatTheClientGivesUp: {max_attempts: 3, backoff: 200ms, retry_queue: aPolicyRetriesWhatTheClientGivesUp.retry}
  aContainerWithNoCacheKeepsTheBackoff: {backoff: 500ms}
  rollbacksKeepToADeliveryQuota: {delivery_quota: partner}
  rollbacksOpenABreaker: {breaker: {min_calls: 4, open_for: 2s, probes: 1}}
quotas:
  merchant: {algorithm: token-bucket, rate: 10/s, burst: 5, per: key}
  partner: {algorithm: token-bucket, rate: 2/s, burst: 1}
