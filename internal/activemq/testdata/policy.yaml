usage:
  store: 10GiB
  temp: 1GiB
queues:
  ">":
    full_timeout: 3s
  "notify.>":
    memory_limit: 1MiB
    cursor: memory
    producer_flow_control: true
    prefetch: 10
    dead_letter: notify.failed
    on_expiry: drop
  notify.bulk:
    memory_limit: 0B
    cursor: disk
    producer_flow_control: false
    prefetch: 1000
    dead_letter: ""
    on_expiry: dead_letter
  orders:
    dead_letter: DLQ.orders
  "prices.*":
    prefetch: 50
  refunds:
    dead_letter: DLQ.refunds

# Start each node with:
#   sluice serve --memory-limit 512MiB --producer-share 70

# Not carried over:
#   line 3: <broker brokerName>: name each node with --name
#   line 16: <policyEntry maxPageSize>: no setting of Sluice matches it
#   line 21: <policyEntry>: ">" would cover queues too, as topics share their patterns; name the topics
#   line 33: <simpleAuthenticationPlugin>: add users and their rights with `sluice user add`
