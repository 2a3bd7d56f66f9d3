spring.cloud.gateway.server.webflux.routes:
  - id: orders
    uri: ${orders.url}
    predicates: [Path=/orders/**]
    filters:
      - name: RequestRateLimiter
        args:
          key-resolver: "#{@byUser}"
          rate-limiter: "#{@sluiceRateLimiter}"   # needed only beside another limiter
          sluice-rate-limiter.quota: [site, user]
          sluice-rate-limiter.cost: 2
