# Three nodes, reachable from this machine only.
#
#        client  HTTP  OpenWire  STOMP
#   n1   7400    7401  61616     61613
#   n2   7410    7411  61617     61614
#   n3   7420    7421  61618     61615
#
# A JMS client on this machine connects to
#
#   failover:(tcp://127.0.0.1:61616,tcp://127.0.0.1:61617,tcp://127.0.0.1:61618)
#
# The first node to start writes the cluster's secret into the volume that they share.

x-node: &node
  build:
    context: .
    args:
      GO_IMAGE: ${GO_IMAGE:-golang:1.26}
  environment:
    SLUICE_JOIN: n1,n2,n3
    SLUICE_EXPECT: "3"
    SLUICE_CLUSTER_SECRET_FILE: /secret/cluster
    # Safe only while the ports below are published on 127.0.0.1.
    SLUICE_ALLOW_ANONYMOUS: "true"
  restart: unless-stopped
  stop_grace_period: 20s

services:
  n1:
    <<: *node
    command: serve --name n1 --advertise n1 --client-address n1:7400,127.0.0.1:${N1_CLIENT_PORT:-7400}
    ports:
      - "127.0.0.1:${N1_CLIENT_PORT:-7400}:7400"
      - "127.0.0.1:${N1_HTTP_PORT:-7401}:7401"
      - "127.0.0.1:${N1_OPENWIRE_PORT:-61616}:61616"
      - "127.0.0.1:${N1_STOMP_PORT:-61613}:61613"
    volumes: ["n1:/data", "secret:/secret"]
  n2:
    <<: *node
    command: serve --name n2 --advertise n2 --client-address n2:7400,127.0.0.1:${N2_CLIENT_PORT:-7410}
    ports:
      - "127.0.0.1:${N2_CLIENT_PORT:-7410}:7400"
      - "127.0.0.1:${N2_HTTP_PORT:-7411}:7401"
      - "127.0.0.1:${N2_OPENWIRE_PORT:-61617}:61616"
      - "127.0.0.1:${N2_STOMP_PORT:-61614}:61613"
    volumes: ["n2:/data", "secret:/secret"]
  n3:
    <<: *node
    command: serve --name n3 --advertise n3 --client-address n3:7400,127.0.0.1:${N3_CLIENT_PORT:-7420}
    ports:
      - "127.0.0.1:${N3_CLIENT_PORT:-7420}:7400"
      - "127.0.0.1:${N3_HTTP_PORT:-7421}:7401"
      - "127.0.0.1:${N3_OPENWIRE_PORT:-61618}:61616"
      - "127.0.0.1:${N3_STOMP_PORT:-61615}:61613"
    volumes: ["n3:/data", "secret:/secret"]

volumes:
  n1:
  n2:
  n3:
  secret:
