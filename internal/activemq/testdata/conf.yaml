usage:
  store: 10GiB
queues:
  ">":
    memory_limit: 1MiB
    priorities: false
    max_attempts: 5
    backoff: 4s
    max_backoff: 10s
    dead_letter: DLQ.{queue}
    on_expiry: drop
  "alerts.>":
    memory_limit: 0B
    priorities: true
    dead_letter: DLQ.{queue}
    on_expiry: drop
    delete_after_idle: 1m
  calls.eu:
    memory_limit: 0B
    priorities: true
    dead_letter: DLQ.calls.eu
    on_expiry: drop
    delete_after_idle: 1m
topics:
  ">":
    memory_limit: 0B
    priorities: false
    max_attempts: 5
    backoff: 4s
    max_backoff: 10s
    dead_letter: ""
    on_expiry: dead_letter
    delete_after_idle: 0s
  "prices.>":
    memory_limit: 64MiB
routes:
  Orders.any:
    from: "topic://Orders.*"
    to: ["queue://Sub.*.{topic}"]
  news:
    from: topic://news
    to: ['queue://news%20archive']
    keep: true
  pay.in:
    from: queue://pay.in
    to: ['topic://audit']
    where: "amount > 100"
    unmatched: drop
  pay.in-2:
    from: queue://pay.in
    to: ['queue://pay.eu']
    where: "region = 'eu'                                          AND amount > 0"
    unmatched: drop

# Start each node with:
#   sluice serve --openwire-port 61617

# Add the users with these commands, or with their passwords by `sluice import --add-users`.
# A durable subscriber also needs --consume over CLIENT-ID.NAME.
#   sluice user add ledger --publish '$temp.>,pay,pay.>' --consume '$temp.>,ActiveMQ.Advisory.>,pay,pay.>' --view 'pay,pay.>'
#   sluice user add root --admin '>'
#   sluice user add till --publish '$temp.>,pay,pay.>' --consume '$temp.>,ActiveMQ.Advisory.>' --view 'pay,pay.>'

# Not carried over:
#   line 31: <transportConnector uri>: its host and options are not read; see --bind, --max-connections and --max-message
#   line 40: <authorizationPlugin>: ActiveMQ's admin makes and deletes destinations, while Sluice's also changes their settings; so only a user with all rights over all queues and topics has it
