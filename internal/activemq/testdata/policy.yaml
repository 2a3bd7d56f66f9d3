usage:
  store: 10GiB
  temp: 1GiB
queues:
  ">":
    full_timeout: 3s
    priorities: false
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
  refunds:
    dead_letter: DLQ.refunds
topics:
  ">":
    memory_limit: 0B
    cursor: disk
    producer_flow_control: true
    prefetch: 32766
    dead_letter: ""
    on_expiry: dead_letter
  "prices.*":
    prefetch: 50

# Start each node with:
#   sluice serve --memory-limit 512MiB --producer-share 70

# Add the users with these commands, or with their passwords by `sluice import --add-users`.
# A durable subscriber also needs --consume over CLIENT-ID.NAME.
#   sluice user add shop --publish '>' --consume '>' --view '>'

# Not carried over:
#   line 3: <broker brokerName>: name each node with --name
#   line 16: <policyEntry maxPageSize>: no setting of Sluice matches it
