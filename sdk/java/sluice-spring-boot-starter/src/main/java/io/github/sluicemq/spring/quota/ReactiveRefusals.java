package io.github.sluicemq.spring.quota;

import static java.nio.charset.StandardCharsets.US_ASCII;

import io.github.sluicemq.guard.RefusedException;
import org.springframework.core.Ordered;
import org.springframework.http.server.reactive.ServerHttpResponse;
import org.springframework.web.server.ServerWebExchange;
import org.springframework.web.server.WebExceptionHandler;
import reactor.core.publisher.Mono;

/** Answers a refusal in WebFlux. */
final class ReactiveRefusals implements WebExceptionHandler, Ordered {
    /**
     * That of Boot's handler, which answers everything. Among equals the first to be defined goes first, which is the
     * service's own, then this one, then Boot's.
     */
    private static final int ORDER = -1;

    @Override
    public int getOrder() {
        return ORDER;
    }

    @Override
    public Mono<Void> handle(ServerWebExchange exchange, Throwable failure) {
        ServerHttpResponse response = exchange.getResponse();
        RefusedException refusal = FailureRules.refusalIn(failure).orElse(null);
        if (refusal == null || response.isCommitted()) {
            return Mono.error(failure);
        }
        response.setRawStatusCode(refusal.httpStatus());
        ReactiveExchange.of(exchange).refused(refusal);
        WebExchange.writeRefusalHeaders(refusal, response.getHeaders()::set);
        byte[] body = refusal.toJson().getBytes(US_ASCII);
        response.getHeaders().setContentLength(body.length);
        return response.writeWith(Mono.fromSupplier(() -> response.bufferFactory().wrap(body)));
    }
}
