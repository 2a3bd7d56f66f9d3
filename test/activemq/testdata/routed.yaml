# What the destinationInterceptors of activemq.xml say, and a limit for Routed.java.
queues:
  "Sub.>": {selector_aware: true}
topics:
  routed.narrow: {store_limit: 4KiB, when_full: fail}
routes:
  all: {from: "queue://routed.in", to: ["queue://routed.all", "topic://routed.audit.eu"]}
  large: {from: "queue://routed.in", to: ["queue://routed.large"], where: "amount > 10"}
  paints: {from: "topic://Paints.>", to: ["queue://Sub.*.{topic}"]}
