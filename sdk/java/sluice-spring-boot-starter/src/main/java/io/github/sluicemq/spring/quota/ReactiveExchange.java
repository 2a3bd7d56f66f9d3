package io.github.sluicemq.spring.quota;

import org.springframework.http.HttpStatus;
import org.springframework.http.HttpStatusCode;
import org.springframework.http.server.reactive.ServerHttpResponse;
import org.springframework.web.method.HandlerMethod;
import org.springframework.web.reactive.HandlerMapping;
import org.springframework.web.server.ServerWebExchange;
import org.springframework.web.server.WebFilterChain;
import reactor.core.publisher.Mono;

/** A request to WebFlux. Calls find it in their Reactor context. */
final class ReactiveExchange extends WebExchange {
    private static final String ATTRIBUTE = ReactiveExchange.class.getName();

    private final ServerWebExchange exchange;

    private ReactiveExchange(ServerWebExchange exchange) {
        this.exchange = exchange;
    }

    /** The exchange of a request, whose fields are written as its response is committed. */
    static ReactiveExchange of(ServerWebExchange exchange) {
        return (ReactiveExchange) exchange.getAttributes().computeIfAbsent(ATTRIBUTE, name -> {
            ReactiveExchange created = new ReactiveExchange(exchange);
            ServerHttpResponse response = exchange.getResponse();
            response.beforeCommit(() -> Mono.fromRunnable(() -> created.writeFields(response.getHeaders()::add)));
            return created;
        });
    }

    static Mono<Void> filter(ServerWebExchange exchange, WebFilterChain chain) {
        ReactiveExchange current = of(exchange);
        return chain.filter(exchange)
                .doOnSuccess(nothing -> current.end(null))
                .doOnError(current::end)
                .doOnCancel(current::abandon)
                .contextWrite(context -> context.put(Exchange.class, current));
    }

    @Override
    HandlerMethod handler() {
        return exchange.getAttributes().get(HandlerMapping.BEST_MATCHING_HANDLER_ATTRIBUTE)
                instanceof HandlerMethod method ? method : null;
    }

    @Override
    int status() {
        HttpStatusCode status = exchange.getResponse().getStatusCode();
        return (status == null ? HttpStatus.OK : status).value();
    }
}
