package io.github.sluicemq.spring.gateway;

import io.github.sluicemq.Permit.Outcome;
import org.springframework.cloud.gateway.filter.GatewayFilterChain;
import org.springframework.cloud.gateway.filter.GlobalFilter;
import org.springframework.core.Ordered;
import org.springframework.http.HttpStatus;
import org.springframework.http.HttpStatusCode;
import org.springframework.http.server.reactive.ServerHttpResponse;
import org.springframework.web.ErrorResponse;
import org.springframework.web.server.ServerWebExchange;
import reactor.core.publisher.Mono;

/** Gives back an exchange's permits when it ends, of which the gateway does not tell a limiter. */
final class PermitFilter implements GlobalFilter, Ordered {
    private final SluiceRateLimiter limiter;

    PermitFilter(SluiceRateLimiter limiter) {
        this.limiter = limiter;
    }

    /** Outside the filter that writes the response's body. */
    @Override
    public int getOrder() {
        return HIGHEST_PRECEDENCE;
    }

    @Override
    public Mono<Void> filter(ServerWebExchange exchange, GatewayFilterChain chain) {
        if (limiter.getConfig().isEmpty()) {
            return chain.filter(exchange);
        }
        ServerHttpResponse response = exchange.getResponse();
        ExchangePasses passes = new ExchangePasses(response);
        return chain.filter(exchange)
                .doOnSuccess(nothing -> passes.end(outcomeOf(response.getStatusCode())))
                .doOnError(error -> passes.end(
                        error instanceof ErrorResponse answer ? outcomeOf(answer.getStatusCode()) : Outcome.FAILED))
                // A client that has its whole answer may hang up before the exchange completes.
                .doOnCancel(() -> passes.end(
                        response.isCommitted() ? outcomeOf(response.getStatusCode()) : Outcome.ABANDONED))
                .contextWrite(context -> context.put(ExchangePasses.class, passes));
    }

    private static Outcome outcomeOf(HttpStatusCode status) {
        if (status == null) {
            return Outcome.OK;
        }
        if (status.isSameCodeAs(HttpStatus.TOO_MANY_REQUESTS)) {
            return Outcome.ABANDONED;
        }
        return status.is5xxServerError() ? Outcome.FAILED : Outcome.OK;
    }
}
