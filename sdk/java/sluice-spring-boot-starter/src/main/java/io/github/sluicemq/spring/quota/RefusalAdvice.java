package io.github.sluicemq.spring.quota;

import io.github.sluicemq.guard.RefusedException;
import java.lang.reflect.Method;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.core.Ordered;
import org.springframework.core.annotation.Order;
import org.springframework.util.ReflectionUtils;
import org.springframework.web.bind.annotation.ControllerAdvice;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.method.HandlerMethod;
import org.springframework.web.reactive.HandlerAdapter;
import org.springframework.web.reactive.HandlerMapping;
import org.springframework.web.reactive.HandlerResultHandler;
import org.springframework.web.server.ServerWebExchange;
import reactor.core.publisher.Mono;

/** Keeps a refusal in WebFlux from a catch-all, and hands it on to an exception handler that is meant for it. */
@ControllerAdvice
@Order(Ordered.HIGHEST_PRECEDENCE)
final class RefusalAdvice {
    private static final String HANDED_ON = RefusalAdvice.class.getName();
    private static final Method RAISE = ReflectionUtils.findMethod(Raiser.class, "raise");

    private final ExceptionHandlers handlers;
    private final ReactiveRefusals refusals;
    /** Taken late, since the adapter makes all advice as it is made itself. */
    private final ObjectProvider<? extends HandlerAdapter> standard;
    private final ObjectProvider<HandlerResultHandler> writers;

    /** Only a handler's failure makes WebFlux call an exception handler, with all the arguments that it may take. */
    private record Raiser(Throwable failure) {
        void raise() throws Throwable {
            throw failure;
        }
    }

    RefusalAdvice(ExceptionHandlers handlers, ReactiveRefusals refusals,
            ObjectProvider<? extends HandlerAdapter> standard, ObjectProvider<HandlerResultHandler> writers) {
        this.handlers = handlers;
        this.refusals = refusals;
        this.standard = standard;
        this.writers = writers;
    }

    /** The failure is the outermost one, of which the refusal may be a cause. */
    @ExceptionHandler(RefusedException.class)
    Mono<Void> answer(ServerWebExchange exchange, Throwable failure) {
        HandlerMethod handler = exchange.getAttributes().get(HandlerMapping.BEST_MATCHING_HANDLER_ATTRIBUTE)
                instanceof HandlerMethod mapped ? mapped.createWithResolvedBean() : null;
        ExceptionHandlers.Match first = handlers.first(failure, handler).orElse(null);
        if (first == null) {
            return Mono.error(failure);
        }
        RefusedException refusal = FailureRules.refusalIn(failure).orElseThrow();
        // It comes back if that handler has thrown, or produces nothing that the client accepts.
        if (exchange.getAttributes().put(HANDED_ON, true) != null) {
            return refusals.handle(exchange, refusal);
        }
        return first.isCatchAll()
                ? handlers.naming(refusal, handler).map(own -> handOn(exchange, refusal, own))
                        .orElseGet(() -> refusals.handle(exchange, refusal))
                : handOn(exchange, failure, first);
    }

    private Mono<Void> handOn(ServerWebExchange exchange, Throwable failure, ExceptionHandlers.Match own) {
        HandlerMethod raiser = new DivertedHandler(new HandlerMethod(new Raiser(failure), RAISE), own.bean());
        return standard.getObject().handle(exchange, raiser)
                .flatMap(result -> writers.orderedStream().filter(writer -> writer.supports(result)).findFirst()
                        .orElseThrow().handleResult(exchange, result));
    }
}
