# Envoy asks Sluice before each request: per address and per user together, all charged or none.
# Under /chat it also charges each user the tokens that the application reports in x-tokens.
#
#   sluice quota set edge.remote_address --rate 100/s --per key
#   sluice quota set edge.user --rate 600/m --per key
#   sluice quota set edge.tokens.user --rate 100000/h --per key --overdraft
#   envoy -c envoy.yaml
#
# x-user stands for a header that an authentication filter has set. A request without it has no
# descriptor for the user, and is limited only by its address.

static_resources:
  listeners:
    - address: {socket_address: {address: 127.0.0.1, port_value: 8080}}
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: edge
                # Without this, a client names its own address in X-Forwarded-For. Behind a CDN, add xff_num_trusted_hops.
                use_remote_address: true
                http_filters:
                  - name: envoy.filters.http.ratelimit
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimit
                      domain: edge
                      timeout: 2s
                      # With no node to ask, requests get 500. Remove this to let them through instead.
                      failure_mode_deny: true
                      rate_limit_service:
                        transport_api_version: V3
                        grpc_service:
                          envoy_grpc: {cluster_name: sluice}
                          # Once the cluster has users, log in as one with the acquire right:
                          # initial_metadata: [{key: authorization, value: "Basic <base64 of user:password>"}]
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
                route_config:
                  virtual_hosts:
                    - name: app
                      domains: ["*"]
                      routes:
                        - match: {prefix: /chat}
                          route: {cluster: app}
                          typed_per_filter_config:
                            envoy.filters.http.ratelimit:
                              "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimitPerRoute
                              rate_limits:
                                - actions: [{remote_address: {}}]
                                # Before the request: has this user any tokens left?
                                - actions:
                                    - generic_key: {descriptor_value: tokens}
                                    - request_headers: {header_name: x-user, descriptor_key: user}
                                  hits_addend: {number: 0}
                                # After the response: charge what it took.
                                - actions:
                                    - generic_key: {descriptor_value: tokens}
                                    - request_headers: {header_name: x-user, descriptor_key: user}
                                  hits_addend: {format: "%RESP(x-tokens)%"}
                                  apply_on_stream_done: true
                        - match: {prefix: /}
                          route:
                            cluster: app
                            rate_limits:
                              - actions: [{remote_address: {}}]
                              - actions: [{request_headers: {header_name: x-user, descriptor_key: user}}]

  clusters:
    - name: app
      load_assignment:
        cluster_name: app
        endpoints:
          - lb_endpoints:
              - endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: 8081}}}

    - name: sluice
      connect_timeout: 0.25s
      typed_extension_protocol_options:
        envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
          "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
          explicit_http_config:
            http2_protocol_options:
              connection_keepalive: {interval: 10s, timeout: 5s}
      load_assignment:
        cluster_name: sluice
        endpoints:
          - lb_endpoints: # a line for each node
              - endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: 7404}}}
